"""What a server may offer or need beyond its tools, and the ways in which it may be slow or odd."""

import asyncio
import json
import time

import pytest
from mcp.server.mcpserver import Context, MCPServer
from starlette.responses import PlainTextResponse

from sayso.extensions.mcp import connection
from sayso.protocol import Caller, Rule
from support.serving import serving, tool_server


def briefed(server, prompt="Hello", first=True, caller=None):
    briefing = server.ask("briefing", caller or Caller("c"), prompt=prompt, first=first)
    return "\n".join(part["text"] for part in briefing["context"]), briefing["notices"]


def tools_of(server):
    return server.ask("mcp", wait=True)["servers"][0]["tools"]


@pytest.fixture
def desk(serve):
    """A tool server whose one MCP server is made with the SDK, and speaks the newest protocol."""
    made = MCPServer("desk", instructions="Search before you file.")

    @made.resource("ticket://{number}")
    def ticket(number: str) -> str:
        return f"Ticket {number} is about {'a leak' if number == '12' else 'nothing'}."

    @made.resource("guide://style")
    def style() -> str:
        return "Be brief."

    @made.prompt()
    def triage(number: str, note: str = "none") -> str:
        return f"Triage {number}, noting {note}."

    @made.tool()
    async def grow(ctx: Context) -> str:
        made.add_tool(lambda: "here", name="grown")
        await ctx.notify_tools_changed()
        return "done"

    with serving(made.streamable_http_app()) as url:
        server = serve({"desk": {"url": f"{url}/mcp"}})
        server.ask("mcp", wait=True)
        yield server


def test_a_resource_is_a_mention_that_passes_the_gate(desk):
    text, notices = briefed(desk, "Look at @desk:ticket://12.")
    assert "Ticket 12 is about a leak." in text and notices == ["Attached desk:ticket://12."]
    assert desk.ask("complete", prefix="desk:sty")["paths"] == ["desk:guide://style"]

    denied = Caller("c", rules=(Rule("deny", "mcp__desk", "the test"),))
    for caller in (denied, Caller("c", context="sub-agent")):
        assert "a leak" not in briefed(desk, "@desk:ticket://12", caller=caller)[0]
    assert "not attached" in briefed(desk, "@desk:nothing://1")[1][0]
    assert "guide://style" in desk.approved("mcp__desk__read_mcp_resource")["content"]


@pytest.mark.slow
def test_a_prompt_is_a_command_and_instructions_come_once(desk):
    assert "mcp__desk__triage" in desk.ask("skills")
    text, _ = briefed(desk, "/mcp__desk__triage 12 it is urgent")
    assert "Triage 12, noting it is urgent." in text and "Search before you file." in text
    text, _ = briefed(desk, "/mcp__desk__triage note=x 7", first=False)
    assert "Triage 7, noting x." in text and "Search before" not in text

    body = {"prompt": "/mcp__desk__triage", "first": False}
    assert "needs number" in desk.http.post("/workspace/briefing", json=body).json()["detail"]


@pytest.mark.slow
def test_the_model_is_told_when_a_servers_tools_change(desk):
    briefed(desk)
    assert desk.call("mcp__desk__grow", mode="full") == {"content": "done"}
    while "mcp__desk__grown" not in tools_of(desk):
        time.sleep(0.01)
    assert "New, through find_tools: mcp__desk__grown" in briefed(desk, first=False)[0]


@pytest.mark.slow
def test_odd_habits_cost_a_server_nothing(serve, stub, workspace):
    server = serve({"s": stub("old", "odd-schemas", "roots", "boasts")})
    assert len(tools_of(server)) == 10
    assert server.call("mcp__s__echo", mode="full") == {"content": workspace.as_uri()}
    assert server.call("mcp__s__odd1", mode="full") == {"content": "odd1"}
    assert "did not list its prompts" in briefed(server)[1][0]


@pytest.mark.slow
def test_a_result_keeps_both_its_text_and_its_structure(serve, stub):
    server = serve({"s": stub()})

    def content(text, structured):
        result = {"content": [{"type": "text", "text": text}], "structuredContent": structured}
        return server.call("mcp__s__echo", {"result": result}, mode="full")["content"]

    assert content("Found 1.", {"ids": [7]}) == 'Found 1.\n{"ids":[7]}'
    assert content('{"ids": [7]}', {"ids": [7]}) == '{"ids": [7]}'


@pytest.mark.slow
def test_a_server_that_restarts_and_answers_400_gets_a_new_session(serve):
    made, sessions = MCPServer("s"), {"forgotten": set(), "seen": set()}
    made.add_tool(lambda: "pong", name="ping")
    inner = made.streamable_http_app()

    async def app(scope, receive, send):
        headers = dict(scope.get("headers", ()))
        sessions["seen"].add(session := headers.get(b"mcp-session-id"))
        if session in sessions["forgotten"] or headers.get(b"mcp-method") == b"server/discover":
            return await PlainTextResponse("No valid session ID", 400)(scope, receive, send)
        return await inner(scope, receive, send)

    with serving(app) as url:
        server = serve({"s": {"url": f"{url}/mcp"}})
        for _ in range(2):
            assert server.call("mcp__s__ping", mode="full") == {"content": "pong"}
            sessions["forgotten"] = sessions["seen"] - {None}
    assert len(sessions["forgotten"]) == 2


@pytest.mark.slow
def test_a_slow_server_is_listed_at_once_from_its_last_start(serve, stub, put, monkeypatch):
    monkeypatch.setattr(connection, "PROMPT_SECONDS", 0)
    server = serve({"s": stub("late", "instructs")})
    assert "Echo first." not in briefed(server)[0]
    go = put("go", "")
    late = server.call("mcp__s__echo", mode="full", conversation="c", call="1")
    assert "Echo first." in late["instructions"]

    go.unlink()
    monkeypatch.setattr(connection, "PROMPT_SECONDS", 100)
    server = serve()
    assert "mcp__s__echo" in server.http.get("/tools").json()["names"]
    text, notices = briefed(server)
    assert "Echo first." in text and not notices


@pytest.mark.slow
def test_the_time_to_load_the_sdk_is_not_held_against_a_server(serve, stub, monkeypatch):
    load_sdk = connection.load_sdk

    async def load_slowly():
        await asyncio.sleep(4.2)
        await load_sdk()

    monkeypatch.setattr(connection, "load_sdk", load_slowly)
    monkeypatch.setattr(connection, "PROMPT_SECONDS", 4)
    assert "mcp__s__echo" in serve({"s": stub()}).http.get("/tools").json()["names"]


def test_claude_codes_own_servers_are_used_where_they_lie(serve, put, claude_home, workspace):
    off = {"mcpServers": {"here": {"command": "true"}}, "disabledMcpServers": ["off"]}
    servers = {name: {"command": "true"} for name in ("everywhere", "off", "here")}
    projects = {str(workspace): off, "/other": {"mcpServers": {"there": {"command": "true"}}}}
    put(claude_home / ".claude.json", json.dumps({"mcpServers": servers, "projects": projects}))

    answer = serve().ask("mcp")

    scopes = {row["name"]: row["scope"] for row in answer["servers"]}
    assert scopes == {"here": "local", "everywhere": "user"} and "off" in answer["left_out"]


def test_add_says_that_it_cannot_reach_a_server_elsewhere(workspace, tmp_path, monkeypatch, capsys):
    from sayso.main import main

    monkeypatch.chdir(workspace)
    with tool_server(tmp_path) as far:
        monkeypatch.setenv("AGENT_SERVER_URL", far.url)
        assert main(["mcp", "add", "x", "y"]) == 2
    assert "Run this command there" in capsys.readouterr().err
