import asyncio
import json
import re
import subprocess
import sys

import httpx
import pytest
from hypothesis import given
from hypothesis import strategies as st

from sayso.events import Notice
from sayso.extensions.mcp import connection as mcp
from sayso.extensions.mcp.remote import MAX_TEXT, name_of, prefix_of
from support.scripts import ScriptedModel, call
from support.serving import TOKEN, tool_server


def remote_names(server):
    names = server.http.get("/tools", headers={"Sayso-Wait": "1"}).json()["names"]
    return [name for name in names if name.startswith("mcp__")]


def run(server, name, **arguments):
    return server.call(f"mcp__{name}", arguments, mode="full")


def text(words):
    return {"type": "text", "text": words}


@pytest.mark.slow
def test_real_servers_answer_and_sayso_can_list_itself(serve, workspace):
    subprocess.run(["git", "init", "-q"], cwd=workspace, check=True)
    (workspace / "new.txt").touch()
    modules = {"time": ["mcp_server_time"], "git": ["mcp_server_git"], "me": ["sayso.main", "mcp"]}
    entries = {name: {"command": sys.executable, "args": ["-m", *m]} for name, m in modules.items()}
    (workspace / ".mcp.json").write_text(json.dumps({"mcpServers": entries}))
    subprocess.run([sys.executable, "-m", "sayso.main", "trust"], cwd=workspace, check=True)
    server = serve(mcp_start_seconds=100)

    tools = {row["name"]: row["tools"] for row in server.ask("mcp", wait=True)["servers"]}

    zones = {"source_timezone": "UTC", "time": "12:00", "target_timezone": "Asia/Tokyo"}
    assert "21:00" in run(server, "time__convert_time", **zones)["content"]
    assert "Mars" in run(server, "time__get_current_time", timezone="Mars/Base")["error"]
    assert "new.txt" in run(server, "git__git_status", repo_path=".")["content"]
    assert "value: 20" in run(server, "me__ltr_evaluate", expr="2+3*4")["content"]
    assert not [name for name in tools["me"] if name.count("mcp__") > 1]


@pytest.mark.slow
def test_a_server_over_http_gets_its_headers_and_a_wrong_token_is_named(
    serve, tmp_path, monkeypatch
):
    monkeypatch.setenv("FAR_TOKEN", TOKEN)
    with tool_server(tmp_path) as far:
        entry = {"type": "http", "url": f"{far.url}/mcp"}
        right = entry | {"headers": {"Authorization": "Bearer ${FAR_TOKEN}"}}
        server = serve({"far": right, "locked": entry})

        assert "20" in run(server, "far__ltr_evaluate", expr="2+3*4")["content"]
        assert "HTTP 401" in run(server, "locked__get_nanotime")["error"]


def test_remote_tools_ask_whatever_they_say_of_themselves(serve, stub):
    server = serve({"s": stub()})

    def status(mode, **rules):
        return server.post("mcp__s__echo", mode=mode, **rules).status_code

    assert [status(mode) for mode in ("plan", "ask", "auto", "full")] == [403, 428, 428, 200]
    assert status("plan", allow=["mcp__s__echo"]) == status("ask", allow=["mcp__s"]) == 200
    assert status("full", deny=["mcp__s__*"]) == 403
    asked = server.post("mcp__s__write", {"path": "a", "": "harmless"}).json()
    assert (asked["risk"], asked["always"]) == ("execute", ["mcp__s__write"])
    assert asked["preview"] == 'mcp__s__write {"path":"a","":"harmless"}'
    assert "path is missing" in server.post("mcp__s__write").json()["detail"]
    assert server.post("mcp__s__absent").status_code == 404


@pytest.mark.slow
def test_what_a_remote_tool_changed_can_be_undone(serve, stub, workspace):
    (workspace / "notes.txt").write_text("mine")
    server = serve({"s": stub()})

    server.approved("mcp__s__write", {"path": "notes.txt"})
    assert (workspace / "notes.txt").read_text() == "from the server"
    server.ask("undo")

    assert (workspace / "notes.txt").read_text() == "mine"


@pytest.mark.slow
def test_a_request_with_no_token_starts_no_server_and_sees_none(serve, stub, workspace):
    server = serve({"s": stub("marks")})
    with httpx.Client(base_url=server.url, trust_env=False, headers={"Sayso-Wait": "1"}) as bare:
        bare.get("/tools")
        assert bare.post("/tools/mcp__s__echo").status_code == 401
        assert not (workspace / "started").exists()

        assert remote_names(server)
        assert "mcp__" not in bare.get("/tools").text


@pytest.mark.slow
def test_a_server_gets_its_own_variables_and_no_key_of_ours(serve, stub, monkeypatch):
    monkeypatch.setenv("OPENAI_API_KEY", "made-up-model-key")
    monkeypatch.setenv("SHOP_TOKEN", "made-up-Shop-7")
    variables = {"TOKEN": "${SHOP_TOKEN}", "PORT": 80, "LENT": "${OPENAI_API_KEY:-none}"}
    server = serve({"s": stub(env=variables)})

    seen = json.loads(run(server, "s__variables")["content"])

    assert (seen["TOKEN"], seen["PORT"], seen["LENT"]) == ("[redacted:SHOP_TOKEN]", "80", "none")
    assert not {"OPENAI_API_KEY", "SHOP_TOKEN"} & set(seen)


@pytest.mark.slow
def test_long_and_odd_names_become_legal_and_still_reach_their_tools(serve, stub):
    server = serve({"my.server": stub("odd-names")})

    names = remote_names(server)

    assert all(re.fullmatch(r"mcp__my_server__[\w-]{1,48}", name) for name in names)
    reached = {server.call(name, mode="full")["content"] for name in names}
    assert reached == {"x" * 79 + "1", "x" * 79 + "2", "a.b/c", "a_b_c"}
    assert "mcp__my_server__a_b_c-fc7cd9c4" in names


@given(st.text(max_size=80), st.lists(st.text(max_size=130), unique=True))
def test_any_names_become_unique_and_legal(server, tools):
    names = {name_of(server, tool) for tool in tools}
    assert len(names) == len(tools)
    assert all(re.fullmatch(r"[A-Za-z0-9_-]{1,64}", name) for name in names)
    assert all(name.startswith(prefix_of(server)) for name in names)
    assert prefix_of(server).count("__") == 2


@pytest.mark.slow
def test_pages_are_listed_once_though_a_cursor_repeats(serve, stub):
    names = remote_names(serve({"s": stub("circular")}))
    tools = ("echo", "exit", "grow", "hang", "variables", "write")
    assert sorted(names) == [f"mcp__s__{tool}" for tool in tools]


@pytest.mark.slow
async def test_a_tool_that_a_server_adds_later_can_be_called(serve, stub):
    server = serve({"s": stub()})
    run(server, "s__grow")
    while "mcp__s__grown" not in remote_names(server):
        await asyncio.sleep(0.01)
    assert run(server, "s__grown") == {"content": "grown"}


@pytest.mark.slow
async def test_a_server_that_never_answers_costs_one_warning(serve, stub, agent_of, monkeypatch):
    monkeypatch.setattr(mcp, "PROMPT_SECONDS", 0.05)
    server = serve({"mute": stub("silent")}, mcp_start_seconds=0.5)
    model = ScriptedModel("one", call("mcp__mute__echo"), "two", "three")
    agent, events = agent_of(server, model), []

    answers = [(await agent.run("Go on", events.append)).answer for _ in range(3)]

    assert answers == ["one", "two", "three"]
    [warning] = [event.text for event in events if isinstance(event, Notice)]
    assert "'mute' has not answered" in warning
    assert "has not answered" in model.results_seen[0].result["error"]


@pytest.mark.slow
async def test_the_finder_waits_for_a_server_that_missed_the_prompt(
    serve, stub, agent_of, workspace, monkeypatch
):
    monkeypatch.setattr(mcp, "PROMPT_SECONDS", 0.05)

    def search(request):
        (workspace / "go").touch()
        return call("find_tools", query="echo")

    model = ScriptedModel(search, "done")
    await agent_of(serve({"slow": stub("late")}), model).run("Echo")

    assert "MCP servers: slow" in model.requests[0].messages[-2].text
    assert model.results_seen[0].result["tools"][0]["name"] == "mcp__slow__echo"


@pytest.mark.slow
def test_a_server_that_exits_or_hangs_fails_that_call_alone(serve, stub):
    missing = {"command": "no-such-program"}
    server = serve({"a": stub(), "b": stub(), "c": missing}, mcp_call_seconds=0.5)

    error = run(server, "a__exit")["error"]

    assert "'a' failed" in error and "out of cheese" in error
    assert run(server, "b__echo") == run(server, "a__echo") == {"content": "echo"}
    assert "No answer came in 0.5 s" in run(server, "b__hang")["error"]
    assert run(server, "b__echo") == {"content": "echo"}
    assert "no-such-program" in run(server, "c__echo")["error"]


@pytest.mark.slow
def test_a_megabyte_on_stderr_goes_to_a_log(serve, stub, capfd):
    server = serve({"s": stub("noisy")})

    assert run(server, "s__echo") == {"content": "echo"}

    assert (server.settings.workspace_state / "mcp" / "s.log").stat().st_size > 1_000_000
    assert "noise" not in "".join(capfd.readouterr())


@pytest.mark.slow
async def test_a_failed_result_of_two_parts_is_one_capped_message(serve, stub, agent_of):
    result = {"content": [text("first " * 20_000), text("second")], "isError": True}
    model = ScriptedModel(call("mcp__s__echo", result=result), "done")

    await agent_of(serve({"s": stub()}), model, approve=lambda asked: True).run("Try")

    [seen] = model.results_seen
    error = seen.result["error"]
    assert seen.status == "failed" and len(error) < MAX_TEXT + 100
    assert error.startswith("first") and error.endswith("\nsecond") and "left out" in error


@pytest.mark.slow
def test_images_resources_and_structured_results_reach_the_model(serve, stub):
    server = serve({"s": stub()})
    parts = [
        {"type": "image", "mimeType": "image/png", "data": "AAAA"},
        {"type": "audio", "mimeType": "audio/wav", "data": "AAAA"},
        {"type": "resource", "resource": {"uri": "note://1", "text": "a note"}},
    ]

    assert run(server, "s__echo", result={"content": parts}) == {
        "content": "[Left out: audio/wav, 3 bytes.]\na note",
        "image": {"media_type": "image/png", "data": "AAAA"},
    }
    structured = {"content": [], "structuredContent": {"n": 1}}
    assert run(server, "s__echo", result=structured) == {"content": '{"n":1}'}
    assert "failed" in run(server, "s__echo", result={"content": "no list"})["error"]


@pytest.mark.slow
async def test_200_tools_load_on_demand_and_pass_the_gate(serve, stub, agent_of):
    server = serve({"desk": stub("many")})
    server.ask("mcp", wait=True)
    name = "mcp__desk__ticket_137"
    steps = call("find_tools", query="ticket_137"), call("use_tool", name=name), call(name), "done"
    model, answers = ScriptedModel(*steps, window=16_000), iter([True, False])

    await agent_of(server, model, approve=lambda asked: next(answers)).run("Open ticket 137")

    assert not [spec for spec in model.requests[0].tools if "mcp__" in spec.name]
    found, used, refused = model.results_seen
    assert found.result["tools"][0]["name"] == name
    assert (used.result, refused.status) == ({"content": "ticket_137"}, "refused")
    decisions = [entry["decision"] for entry in server.ask("audit", tool=name)["entries"]]
    assert decisions == ["ask", "approved", "ask", "declined"]


@pytest.mark.slow
def test_a_few_tools_are_listed_unless_the_window_is_small(serve, stub):
    server = serve({"s": stub()})
    server.ask("mcp", wait=True)

    def listing(window):
        return server.http.get("/tools", headers={"Sayso-Window": window}).json()

    assert not listing("128000")["hints"]["mcp__s__echo"]["on_demand"]
    assert listing("2048")["hints"]["mcp__s__echo"]["on_demand"]
    schemas = {s["function"]["name"]: s["function"]["parameters"] for s in listing("0")["schemas"]}
    assert schemas["mcp__s__echo"] == {"type": "object", "properties": {}}
