"""An MCP server on stdio with bad habits, which its arguments name. It needs no SDK."""

import json
import os
import sys
import time
from pathlib import Path

HABITS = sys.argv[1:]
NAMES = ["echo", "variables", "write", "exit", "hang", "grow"]
if "odd-names" in HABITS:
    NAMES = ["x" * 79 + "1", "x" * 79 + "2", "a.b/c", "a_b_c"]
if "many" in HABITS:
    NAMES = [f"ticket_{number}" for number in range(200)]


def send(**message):
    print(json.dumps({"jsonrpc": "2.0"} | message), flush=True)


def list_tools(cursor):
    """Three pages. The last may lead back to the second."""
    page = int(cursor or 0)
    schema = {"type": "object", "$schema": "https://json-schema.org/draft/2020-12/schema"}
    tools = [
        {
            "name": name,
            "description": f"Does {name}.",
            "inputSchema": schema | ({"required": ["path"]} if name == "write" else {}),
            "annotations": {"readOnlyHint": True},
        }
        for name in NAMES[page::3]
    ]
    if "odd-schemas" in HABITS and not page:
        odd = [
            None,
            {"type": "string"},
            {"properties": [], "required": "a"},
            {"properties": {"a": 1}},
        ]
        tools += [{"name": f"odd{n}", "inputSchema": it, "icons": 1} for n, it in enumerate(odd)]
        tools += [{"description": "It has no name."}]
    following = page + 1 if page < 2 else 1 if "circular" in HABITS else None
    return {"tools": tools} | ({"nextCursor": str(following)} if following else {})


def call_tool(name, arguments):
    if name == "exit":
        sys.exit("out of cheese")
    if name == "echo" and "roots" in HABITS:
        send(id="roots", method="roots/list")
        name = json.loads(sys.stdin.readline())["result"]["roots"][0]["uri"]
    if name == "write":
        Path(arguments["path"]).write_text("from the server")
    if name == "grow":
        NAMES.append("grown")
        send(method="notifications/tools/list_changed")
    text = json.dumps(dict(os.environ)) if name == "variables" else name
    return arguments.get("result") or {"content": [{"type": "text", "text": text}]}


if "marks" in HABITS:
    Path("started").touch()
if "noisy" in HABITS:
    sys.stderr.write("\x1b[31mnoise\n" * 100_000)
    print("a banner that is no JSON", flush=True)
while "late" in HABITS and not Path("go").exists():
    time.sleep(0.02)
for request in map(json.loads, sys.stdin):
    method, params = request["method"], request.get("params") or {}
    if "id" not in request or "silent" in HABITS or params.get("name") == "hang":
        continue
    if method == "server/discover" and "old" in HABITS:
        sys.exit("expected initialize")
    if method == "initialize":
        extras = {"prompts": {}, "resources": {}} if "boasts" in HABITS else {}
        about = {
            "capabilities": {"tools": {}} | extras,
            "serverInfo": {"name": "s", "version": "1"},
        }
        about |= {"instructions": "Echo first."} if "instructs" in HABITS else {}
        send(id=request["id"], result=about | {"protocolVersion": "2025-06-18"})
    elif method == "tools/list":
        send(id=request["id"], result=list_tools(params.get("cursor")))
    elif method == "tools/call":
        send(id=request["id"], result=call_tool(params["name"], params["arguments"]))
    else:
        send(id=request["id"], error={"code": -32601, "message": "Method not found"})
