"""Runs the official MCP conformance suite on both of our sides, and tries server-everything.

It needs Node 22 or later, and these programs on PATH:

    npm install -g @modelcontextprotocol/conformance@0.1.16 @modelcontextprotocol/server-everything
    python benchmarks/mcp_conformance.py
"""

import asyncio
import json
import os
import shlex
import subprocess
import sys
import tempfile
import threading
from pathlib import Path

import httpx

from sayso.extensions.mcp.operations import begin_login, finish_login
from sayso.gate.attempt import Attempt
from sayso.gate.gate import Gate
from sayso.http.listening import http_server, listen, url_of
from sayso.protocol import Caller, Json
from sayso.protocol.operations.mcp import BeginMcpLogin, FinishMcpLogin
from sayso.server import create_app
from sayso.settings import load_settings
from sayso.workspace.workspace import Workspace

TOKEN = "made-up-token"
SERVER_SCENARIOS = [
    *("server-initialize", "ping", "tools-list", "tools-call-simple-text", "tools-call-image"),
    *("tools-call-error", "tools-call-with-progress", "tools-call-elicitation"),
    *("server-sse-multiple-streams", "dns-rebinding-protection"),
]
# Each with the tool that its server offers.
CLIENT_SCENARIOS: dict[str, tuple[str, Json]] = {
    "initialize": ("", {}),
    "tools_call": ("add_numbers", {"a": 2, "b": 3}),
    "sse-retry": ("test_reconnection", {}),
}
LOGIN_SCENARIOS = [
    *("metadata-default", "metadata-var1", "metadata-var2", "metadata-var3", "pre-registration"),
    *("scope-from-www-authenticate", "scope-from-scopes-supported", "scope-omitted-when-undefined"),
    *("token-endpoint-auth-basic", "token-endpoint-auth-post", "token-endpoint-auth-none"),
    *(
        "scope-step-up",
        "2025-03-26-oauth-endpoint-fallback",
    ),
]
CLIENT_SCENARIOS |= {f"auth/{name}": ("test-tool", {}) for name in LOGIN_SCENARIOS}
# The suite calls tools by fixed names. They join as a user's own tools do, behind the gate.
FIXTURES = """
import sayso
from sayso.workspace.call import Call, ToolError

@sayso.tool(risk="read")
def test_simple_text() -> str:
    "Give text."
    return "Some text."

@sayso.tool(risk="read")
def test_image_content() -> dict:
    "Give an image."
    return {"image": {"media_type": "image/png", "data": "iVBORw0KGgo="}}

@sayso.tool(risk="read")
def test_error_handling() -> str:
    "Fail."
    raise ToolError("It failed.")

@sayso.tool(risk="read")
async def test_tool_with_progress(call: Call) -> str:
    "Give live output."
    for line in ("one", "two", "three"):
        await call.output(line + "\\n")
    return "Done."

@sayso.tool(risk="execute")
def test_elicitation(message: str) -> str:
    "Need approval."
    return message
"""


def passes(side: str, scenario: str, *options: str) -> bool:
    command = ["conformance", side, "--scenario", scenario, *options]
    run = subprocess.run(command, stdout=subprocess.PIPE, stderr=subprocess.STDOUT, text=True)
    counts = [line for line in run.stdout.splitlines() if line.startswith("Passed:")]
    print(f"{side} {scenario:<42} {counts[-1] if counts and not run.returncode else run.stdout}")
    return run.returncode == 0


def check_server(home: Path) -> bool:
    (home / "tools").mkdir()
    (home / "tools" / "fixtures.py").write_text(FIXTURES)
    settings = load_settings()
    app = create_app(settings, TOKEN)

    async def with_token(scope, receive, send):  # the suite cannot send a header
        scope["headers"] = [
            *scope.get("headers", ()),
            (b"authorization", b"Bearer " + TOKEN.encode()),
        ]
        await app(scope, receive, send)

    listener = listen("127.0.0.1", 0)
    url, server = f"{url_of(listener)}/mcp", http_server(with_token, quiet=True)
    threading.Thread(target=server.run, args=([listener],)).start()
    try:
        passed = [passes("server", scenario, "--url", url) for scenario in SERVER_SCENARIOS]
    finally:
        server.should_exit = True
    # The suite would take "there is no such tool" for a text result, or for an error.
    log = (settings.workspace_state / "audit.jsonl").read_text().splitlines()
    ran = {e["tool"] for e in map(json.loads, log) if e["decision"] in ("allow", "approved")}
    print(f"By the audit log, {len(ran)} of {FIXTURES.count('@sayso.tool')} fixture tools ran.")
    return all(passed) and len(ran) == FIXTURES.count("@sayso.tool")


async def call_through_gate(entry: Json, calls: list[tuple[str, Json]]) -> list[Json]:
    with tempfile.TemporaryDirectory() as home:
        os.environ["SAYSO_HOME"] = os.environ["CLAUDE_CONFIG_DIR"] = home
        Path(home, "mcp.json").write_text(json.dumps({"mcpServers": {"s": entry}}))
        workspace = Workspace(load_settings())
        gate, caller = Gate({}, workspace), Caller(mode="full")
        try:
            await gate.catalog.servers.start(30)
            return [await call_as_a_user(gate, caller, *call) for call in calls if call[0]]
        finally:
            await workspace.close()


async def call_as_a_user(gate: Gate, caller: Caller, name: str, arguments: Json) -> Json:
    """Log in when a result says to, and call again."""
    for _ in range(3):
        result = await gate.call(Attempt(f"mcp__s__{name}", arguments, caller))
        if "sayso mcp login" not in result.get("error", ""):
            break
        begin = BeginMcpLogin("s", "http://localhost:3000/callback")
        page = await begin_login(begin, gate.workspace, caller)
        redirect = httpx.get(page["url"], trust_env=False).headers["Location"]
        query = dict(httpx.URL(redirect).params)
        await finish_login(FinishMcpLogin("s", query), gate.workspace, caller)
    return result


def check_everything() -> bool:
    wanted = [
        ("echo", {"message": "héllo"}, "héllo"),
        ("get-sum", {"a": 2, "b": 3}, "is 5"),
        ("get-sum", {"a": "two", "b": 3}, "'error'"),
        ("get-tiny-image", {}, "image/png"),
        ("get-resource-links", {"count": 2}, "resource_link"),
        ("get-resource-reference", {}, "Resource 1"),
        ("get-structured-content", {"location": "Chicago"}, "temperature"),
        ("trigger-long-running-operation", {"duration": 1, "steps": 2}, "completed"),
    ]
    calls = [(name, arguments) for name, arguments, _ in wanted]
    results = asyncio.run(call_through_gate({"command": "mcp-server-everything"}, calls))
    wrong = [got for (*_, text), got in zip(wanted, results, strict=True) if text not in str(got)]
    print(f"server-everything: {len(wanted) - len(wrong)} of {len(wanted)} calls right", *wrong)
    return not wrong


def main() -> int:
    if url := "".join(sys.argv[1:]):  # the suite runs this file as its client
        call = CLIENT_SCENARIOS[os.environ["MCP_CONFORMANCE_SCENARIO"]]
        given = json.loads(os.environ.get("MCP_CONFORMANCE_CONTEXT", "{}"))
        entry: Json = {"url": url}
        if "client_id" in given:
            entry["oauth"] = {
                "clientId": given["client_id"],
                "clientSecret": given["client_secret"],
            }
        return any("error" in got for got in asyncio.run(call_through_gate(entry, [call])))
    client = shlex.join([sys.executable, os.path.abspath(__file__)])
    with tempfile.TemporaryDirectory() as home, tempfile.TemporaryDirectory() as folder:
        os.environ["SAYSO_HOME"] = os.environ["CLAUDE_CONFIG_DIR"] = home
        os.chdir(folder)
        passed = [passes("client", scenario, "--command", client) for scenario in CLIENT_SCENARIOS]
        return not all([*passed, check_server(Path(home)), check_everything()])


if __name__ == "__main__":
    sys.exit(main())
