import asyncio
import sys
from contextlib import asynccontextmanager

import httpx
import httpx2
import psutil
import pytest
from mcp import Client, StdioServerParameters, types
from mcp.client.streamable_http import streamable_http_client

from sayso.protocol import Caller, Rule
from support.serving import TOKEN

both_protocols = pytest.mark.parametrize("protocol", ["legacy", "auto"])
NOTE = {"file_path": "note.txt", "content": "hello\x1b[2J\n"}


@asynccontextmanager
async def connected(server, protocol="auto", user=None, **caller):
    headers = {"Authorization": f"Bearer {TOKEN}"} | Caller(**caller).to_headers()
    async with httpx2.AsyncClient(headers=headers, trust_env=False, verify=False) as http:
        transport = streamable_http_client(f"{server.url}/mcp", http_client=http)
        async with Client(transport, mode=protocol, elicitation_callback=user) as client:
            assert client.protocol_version == ("2026-07-28" if protocol == "auto" else "2025-11-25")
            yield client


class User:
    def __init__(self, *actions):
        self.actions, self.questions = list(actions), []

    async def __call__(self, context, params):
        self.questions.append(params.message)
        return types.ElicitResult(action=self.actions.pop(0))


def decisions(server):
    return [entry["decision"] for entry in server.ask("audit")["entries"]]


@both_protocols
async def test_the_clients_user_decides_and_undo_takes_it_back(server, workspace, protocol):
    user, note = User("decline", "cancel", "accept"), workspace / "note.txt"
    async with connected(server, protocol, user) as client:
        for _ in range(2):
            assert (await client.call_tool("Write", NOTE)).is_error and not note.exists()
        assert not (await client.call_tool("Write", NOTE)).is_error

    assert note.read_text() == NOTE["content"]
    assert "+hello\\x1b[2J" in user.questions[0]
    assert decisions(server) == ["ask", "declined", "ask", "declined", "ask", "approved"]
    server.ask("undo")
    assert not note.exists()


@both_protocols
@pytest.mark.slow
async def test_a_client_that_cannot_ask_is_refused(server, workspace, protocol):
    async with connected(server, protocol) as client:
        result = await client.call_tool("Write", NOTE)

    assert result.is_error and "cannot ask" in result.content[0].text
    assert decisions(server) == ["ask", "declined"] and not list(workspace.iterdir())


@pytest.mark.slow
async def test_a_yes_with_no_ticket_runs_nothing(server, workspace):
    yes = {"approval": types.ElicitResult(action="accept")}
    async with connected(server) as client:
        result = await client.call_tool("Write", NOTE, input_responses=yes, request_state="guess")

    assert result.is_error and not list(workspace.iterdir())


@pytest.mark.slow
async def test_the_headers_give_the_mode_and_rules_under_the_servers_own(serve, workspace):
    rules = (Rule("deny", "Edit(b.txt)", "the client"),)
    async with connected(serve(deny=["Edit(a.txt)"]), mode="auto", rules=rules) as client:
        for name in ("a.txt", "b.txt", "c.txt"):
            await client.call_tool("Write", {"file_path": name, "content": ""})

    assert [path.name for path in workspace.iterdir()] == ["c.txt"]


@pytest.mark.slow
async def test_the_endpoint_needs_the_token_and_passes_on_no_other_server(serve, stub, workspace):
    server = serve({"s": stub("marks")})
    assert httpx.post(f"{server.url}/mcp", json={}, trust_env=False).status_code == 401

    async with connected(server, mode="full") as client:
        tools = {tool.name: tool for tool in (await client.list_tools()).tools}
        assert (await client.call_tool("mcp__s__echo")).is_error

    assert tools["Read"].annotations.read_only_hint and not tools["Bash"].annotations.read_only_hint
    assert "mcp__s__echo" not in tools and not (workspace / "started").exists()


@pytest.mark.slow
async def test_bad_calls_odd_bytes_and_images_come_back_as_results(server, workspace):
    (workspace / "latin.txt").write_bytes(b"caf\xe9\n")
    (workspace / "dot.png").write_bytes(b"\x89PNG\r\n\x1a\n" + bytes(30))
    async with connected(server) as client:
        unknown, bare = await client.call_tool("Nothing"), await client.call_tool("Read")
        latin = await client.call_tool("Read", {"file_path": "latin.txt"})
        image = await client.call_tool("Read", {"file_path": "dot.png"})

    assert unknown.is_error and bare.is_error and "file_path" in bare.content[0].text
    assert "caf" in latin.structured_content["content"]
    assert image.content[1].mime_type == "image/png"


@both_protocols
@pytest.mark.slow
async def test_output_comes_as_progress_and_a_cancel_ends_the_command(server, protocol):
    shown = asyncio.Queue()

    async def show(progress, total, message):
        shown.put_nowait(message)

    async with connected(server, protocol, mode="full") as client:
        arguments = {"command": "echo $$; exec sleep 60"}
        running = asyncio.create_task(client.call_tool("Bash", arguments, progress_callback=show))
        pid = int(await shown.get())
        running.cancel()
        async with asyncio.timeout(20):
            while psutil.pid_exists(pid) or not decisions(server):
                await asyncio.sleep(0.02)

    assert decisions(server) == ["allow"]


@pytest.mark.slow
async def test_sayso_mcp_serves_on_stdio_and_another_process_can_undo(server, workspace, home):
    arguments = ["-m", "sayso.main", "mcp", "--allowedTools", "Edit(free.txt)"]
    program = StdioServerParameters(
        command=sys.executable, args=arguments, cwd=workspace, env={"SAYSO_HOME": str(home)}
    )
    async with Client(program, mode="legacy", elicitation_callback=User("accept")) as client:
        await client.call_tool("Write", NOTE | {"file_path": "free.txt"})
        await client.call_tool("Write", NOTE)

    assert decisions(server) == ["allow", "ask", "approved"]
    server.ask("undo")
    assert [path.name for path in workspace.iterdir()] == ["free.txt"]
