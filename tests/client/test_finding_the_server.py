import json
import socket

import psutil
import pytest
from starlette.applications import Starlette
from starlette.responses import JSONResponse, StreamingResponse
from starlette.routing import Route

from sayso import Agent
from sayso.client.launcher import ToolServer
from sayso.http.identity import Address, leave_record, read_record
from sayso.protocol import NDJSON, SaysoError
from sayso.settings import load_settings
from support.scripts import ScriptedModel, call
from support.serving import TOKEN, serving, tool_server


def plain_server(handle):
    """A server that is not sayso's, with the first three routes alone."""
    schema = {"type": "function", "function": {"name": "double", "parameters": {"type": "object"}}}
    listing = JSONResponse({"names": ["double"], "schemas": [schema]})
    routes = [Route("/tools", lambda _: listing), Route("/tools/double", handle, methods=["POST"])]
    return serving(Starlette(routes=routes))


def test_any_server_with_the_first_three_routes_will_do(workspace):
    async def double(request):
        return JSONResponse({"name": "double", "result": 2 * (await request.json())["n"]})

    model = ScriptedModel(call("double", n=4), "Eight.")
    with plain_server(double) as url:
        assert (
            Agent(model, settings=load_settings(workspace, server_url=url)).chat("Go") == "Eight."
        )
    assert [tool.name for tool in model.requests[0].tools] == ["double"]
    assert model.results_seen[0].result == {"value": 8}


def test_a_call_whose_connection_drops_is_never_sent_again(workspace):
    received = []

    def drop(request):
        def lines():
            yield json.dumps({"output": "working"}) + "\n"
            raise ConnectionAbortedError

        received.append(request)
        return StreamingResponse(lines(), media_type=NDJSON)

    model = ScriptedModel(call("double"), "I do not know.")
    with plain_server(drop) as url:
        Agent(model, settings=load_settings(workspace, server_url=url)).chat("Go")
    assert (len(received), model.results_seen[0].status) == (1, "unknown")


def test_a_dead_server_gets_one_clear_line(workspace):
    with socket.socket() as unused:
        unused.bind(("127.0.0.1", 0))
        settings = load_settings(
            workspace, server_url=f"http://127.0.0.1:{unused.getsockname()[1]}"
        )
        with pytest.raises(SaysoError, match=r"^Cannot reach the tool server.*sayso serve.*$"):
            Agent(ScriptedModel(), settings=settings).chat("Hi")


def test_a_wrong_token_names_the_fix_before_the_model_is_asked(workspace, server):
    settings = load_settings(workspace, server_url=server.url, server_token="wrong")
    model = ScriptedModel(call("Glob", pattern="*"))
    with pytest.raises(SaysoError, match="AGENT_SERVER_TOKEN"):
        Agent(model, settings=settings).chat("Look")
    assert model.requests == []


def test_a_server_started_by_hand_is_used_once_it_proves_itself(workspace, server):
    leave_record(server.settings, Address(server.url, TOKEN))
    assert ToolServer(load_settings(workspace)).address == Address(server.url, TOKEN)


@pytest.mark.parametrize("left", ["", '{"format": 1, "url": "htt', '{"format": 1}', "[]"])
def test_a_record_that_a_dead_server_left_unfinished_is_ignored(workspace, left):
    settings = load_settings(workspace)
    settings.workspace_state.mkdir(parents=True)
    (settings.workspace_state / "server.json").write_text(left)
    assert read_record(settings) is None


def test_a_server_of_another_workspace_on_the_recorded_port_is_not_used(workspace, tmp_path):
    settings = load_settings(workspace)
    with tool_server(tmp_path) as other:
        leave_record(settings, Address(other.url, TOKEN))
        own = ToolServer(settings)
    own.close()
    assert own.address.url != other.url


def test_a_child_that_dies_in_mid_turn_is_replaced(workspace):
    def kill_the_server(request):
        for child in set(psutil.Process().children()) - others:
            child.kill()
            child.wait()
        return call("get_nanotime")

    others = set(psutil.Process().children())
    model = ScriptedModel(kill_the_server, "Still here.")
    with Agent(model, workspace=workspace) as agent:
        assert agent.chat("Go") == "Still here."
    assert model.results_seen[0].status == "ok"
