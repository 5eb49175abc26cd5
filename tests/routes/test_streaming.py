import asyncio
import json
import threading

import httpx
import pytest

from sayso.tools import TOOL_REGISTRY
from sayso.workspace.call import Call
from sayso.workspace.tool import Tool

STREAMED = {"Accept": "application/x-ndjson"}


def test_output_comes_while_the_command_runs_and_the_result_last(server, workspace):
    command = {"command": "echo first; until [ -e go ]; do sleep 0.01; done; echo second"}
    headers = STREAMED | {"Sayso-Mode": "full"}
    with server.http.stream("POST", "/tools/Bash", json=command, headers=headers) as response:
        lines = map(json.loads, response.iter_lines())
        assert next(lines) == {"output": "first\n"}
        (workspace / "go").touch()
        *outputs, last = lines
    assert response.headers["Content-Type"] == "application/x-ndjson"
    assert outputs == [{"output": "second\n"}]
    assert last["result"]["stdout"] == "first\nsecond\n"


def test_a_quiet_tool_streams_one_line_and_a_refusal_keeps_its_status(server):
    quiet = server.post("ltr_evaluate", {"expr": "1 + 1"}, headers=STREAMED)
    assert quiet.text == '{"name":"ltr_evaluate","result":{"value":2}}\n'
    assert server.post("ltr_evaluate", headers=STREAMED).status_code == 400
    assert server.post("Bash", {"command": "touch a"}, headers=STREAMED).status_code == 428


def test_a_bug_after_the_first_line_ends_the_stream_with_its_detail(server, monkeypatch):
    async def broken(call: Call):
        await call.output("so far so good")
        raise KeyError("lost")

    monkeypatch.setitem(TOOL_REGISTRY, "broken", Tool(broken, "read"))
    first, last = map(json.loads, server.post("broken", headers=STREAMED).iter_lines())
    assert first == {"output": "so far so good"}
    assert "KeyError" in last["detail"]


@pytest.mark.parametrize("headers", [{}, STREAMED], ids=["plain", "streamed"])
def test_a_disconnect_cancels_the_call(server, monkeypatch, headers):
    cancelled = threading.Event()

    async def endless(call: Call):
        try:
            await call.output("started")
            await asyncio.Event().wait()
        finally:
            cancelled.set()

    monkeypatch.setitem(TOOL_REGISTRY, "endless", Tool(endless, "read"))
    with pytest.raises(httpx.ReadTimeout):
        server.http.post("/tools/endless", headers=headers, timeout=httpx.Timeout(10, read=0.2))
    assert cancelled.wait(10)
