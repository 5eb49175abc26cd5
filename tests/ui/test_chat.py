import asyncio
import gc
import json
import re
import signal
import subprocess
import sys
import threading
from contextlib import asynccontextmanager

import httpx
import psutil
import pytest

from sayso.agent import Agent
from sayso.protocol import UsageError
from sayso.settings import load_settings
from sayso.tools import TOOL_REGISTRY
from sayso.ui.chat import sessions
from sayso.ui.chat.app import create_chat_app
from sayso.workspace.tool import Tool
from support.scripts import call
from support.serving import TOKEN, serving

SSE = {"Accept": "text/event-stream"}


def client_of(url):
    headers = {"Authorization": f"Bearer {TOKEN}"}
    return httpx.AsyncClient(
        base_url=url, headers=headers, timeout=60, trust_env=False, verify=False
    )


@asynccontextmanager
async def chat_server(workspace, server):
    settings = load_settings(workspace, server_url=server.url, server_token=TOKEN)
    with serving(create_chat_app(settings, TOKEN)) as url:
        async with client_of(url) as http:
            yield http


@pytest.fixture
async def chat(workspace, server, endpoint):
    async with chat_server(workspace, server) as http:
        yield http


async def say(chat, message, **fields):
    response = await chat.post("/chat", json={"message": message, **fields})
    assert response.status_code == 200, response.text
    return response.json()


async def events_of(response):
    async for line in response.aiter_lines():
        if line.startswith("data: "):
            yield json.loads(line.removeprefix("data: "))


def prompts_in(request):
    return [m["content"] for m in request["messages"] if m["role"] == "user"]


async def test_a_conversation_resumes_by_its_exact_id_after_a_restart(
    chat, endpoint, workspace, server
):
    endpoint.script("Hello, Ada.", "Ada.")
    first = await say(chat, "I am Ada")
    assert (first["result"], first["is_error"], first["num_turns"]) == ("Hello, Ada.", False, 1)
    async with chat_server(workspace, server) as restarted:
        for wrong in (first["session_id"][:6], "../" + first["session_id"], "0" * 12):
            response = await restarted.post("/chat", json={"message": "x", "session_id": wrong})
            assert response.status_code == 404
        second = await say(restarted, "Who am I?", session_id=first["session_id"])
    assert second["session_id"] == first["session_id"]
    assert "I am Ada" in str(prompts_in(endpoint.requests[1]))


async def test_a_bad_request_is_told_what_to_mend_and_reaches_no_model(chat, endpoint):
    hello = {"message": "Hello"}
    for body, headers, status, words in [
        (hello, {"Authorization": "Bearer wrong"}, 401, "sayso token"),
        (hello, {"Origin": "https://pages.example"}, 403, "may not call"),
        (hello, {"Host": "other.example"}, 403, "SAYSO_ALLOWED_HOSTS"),
        (hello, {"Content-Type": "text/plain"}, 400, "application/json"),
        ([], {}, 400, "JSON object"),
        ({}, {}, 400, "message"),
        ({"message": " \n"}, {}, 400, "message"),
        ({"message": 7}, {}, 400, "message"),
        (hello | {"sessionId": "abc"}, {}, 400, "session_id"),
        (hello | {"\ud800": 1}, {}, 400, "session_id"),
        (hello | {"mode": "yolo"}, {}, 400, "'plan'"),
    ]:
        headers = {"Content-Type": "application/json"} | headers
        response = await chat.post("/chat", content=json.dumps(body), headers=headers)
        assert (response.status_code, words in response.json()["detail"]) == (status, True), body
    assert "POST /chat" in (await chat.get("/chat")).json()["detail"]
    assert not endpoint.requests


async def test_a_plain_request_has_nobody_to_ask(chat, endpoint, workspace):
    endpoint.script(call("Write", file_path="a.txt", content="a"), "I could not.")
    result = await say(chat, "Write a")
    assert result["status"] == "blocked" and "needed approval" in result["reason"]
    assert not (workspace / "a.txt").exists()


async def test_a_streaming_client_answers_approvals_and_a_sub_agents_too(chat, endpoint, workspace):
    endpoint.script(
        call("Write", file_path="a.txt", content="one\n"),
        call("Task", prompt="Write b"),
        call("Write", file_path="b.txt", content="two\n"),
        "Refused.",
        "Done.",
    )
    choices, events = [{"choice": "yes"}, {"choice": "no", "message": "Not b."}], []
    async with chat.stream("POST", "/chat", json={"message": "Write"}, headers=SSE) as response:
        assert response.headers["content-type"] == "text/event-stream"
        async for event in events_of(response):
            events.append(event)
            if event["type"] == "approval_asked":
                again = {"message": "Me too", "session_id": events[0]["session_id"]}
                assert (await chat.post("/chat", json=again)).status_code == 409
                answer = {"ticket": event["approval"]["ticket"]} | choices.pop(0)
                bare = await chat.post(
                    "/chat/approvals", json=answer, headers={"Authorization": ""}
                )
                assert bare.status_code == 401
                assert (await chat.post("/chat/approvals", json=answer)).status_code == 200
                assert (await chat.post("/chat/approvals", json=answer)).status_code == 404
    assert [path.name for path in workspace.iterdir()] == ["a.txt"] and not choices
    assert "Not b." in endpoint.requests[3]["messages"][-1]["content"]
    assert {"type": "text_delta", "text": "Done."} in events
    assert (events[-1]["type"], events[-1]["result"]) == ("result", "Done.")


@pytest.mark.parametrize("headers", [SSE, {}])
async def test_a_client_that_leaves_cancels_its_turn_and_can_come_back(
    chat, endpoint, workspace, headers
):
    endpoint.script("Hello.", call("Bash", command="echo $$ > pid; exec sleep 99"), "Back.")
    session_id = (await say(chat, "Hello"))["session_id"]
    body = {"message": "Sleep", "session_id": session_id, "mode": "full"}
    sleeping = asyncio.create_task(chat.post("/chat", json=body, headers=headers))
    while not ((pid := workspace / "pid").exists() and pid.read_text()):
        await asyncio.sleep(0.01)
    sleeping.cancel()
    while psutil.pid_exists(int(pid.read_text())):
        await asyncio.sleep(0.01)
    while (again := await chat.post("/chat", json=body | {"message": "Again"})).status_code == 409:
        await asyncio.sleep(0.01)
    assert again.json()["result"] == "Back."
    assert "interrupted" in str(endpoint.requests[-1]["messages"])


@pytest.fixture
def meeting(monkeypatch):
    """A blocking tool that returns only once fifty calls are in it together."""
    barrier = threading.Barrier(50, timeout=60)

    def meet(name: str) -> dict:
        """Wait for the others."""
        barrier.wait()
        return {"met": name}

    monkeypatch.setitem(TOOL_REGISTRY, "meet", Tool(meet, "read"))


@pytest.mark.slow
async def test_fifty_conversations_run_at_once_never_mix_and_leave_nothing_behind(
    meeting, chat, endpoint, home
):
    def reply(request):
        names = " ".join(sorted(set(re.findall(r"guest-\d+", json.dumps(request)))))
        asked = request["messages"][-1]["content"]
        return call("meet", name=names) if "Meet" in asked else names

    async def guest(name):
        first = await say(chat, f"Meet the others. I am {name}")
        second = await say(chat, "What did we do earlier?", session_id=first["session_id"])
        return first["result"], second["result"]

    endpoint.script(*[reply] * 150)
    names = [f"guest-{number}" for number in range(50)]
    assert await asyncio.gather(*map(guest, names)) == [(name, name) for name in names]
    assert "Broken" not in str(endpoint.requests)
    held = [file.path for file in psutil.Process().open_files()]
    assert not [path for path in held if path.startswith(f"{home}/") and "/conversations/" in path]
    gc.collect()
    agents = [thing for thing in gc.get_objects() if type(thing) is Agent]
    assert not [agent for agent in agents if "guest-" in str(agent.conversation.messages)]


async def test_too_many_turns_are_refused_quickly(chat, monkeypatch):
    monkeypatch.setattr(sessions, "MAX_AT_ONCE", 0)
    assert (await chat.post("/chat", json={"message": "1+1"})).status_code == 429


async def test_a_conversation_that_is_open_in_a_terminal_is_left_to_it(chat, make_agent):
    agent = make_agent()
    await agent.run("1+1")
    body = {"message": "2+2", "session_id": agent.conversation.id}
    assert (await chat.post("/chat", json=body)).status_code == 409


def test_a_ceiling_that_cannot_be_kept_is_refused(workspace, server):
    with pytest.raises(UsageError, match="--max-mode"):
        create_chat_app(load_settings(workspace, server_url=server.url, max_mode="plan"), TOKEN)


@pytest.mark.slow
async def test_the_real_program_keeps_its_ceiling_and_stops_with_its_child(
    workspace, endpoint, monkeypatch
):
    monkeypatch.setenv("AGENT_SERVER_TOKEN", TOKEN)
    endpoint.script(call("Write", file_path="a.txt", content="a"), "I could not.")
    endpoint.script(call("Write", file_path="b.txt", content="b"))
    flags = ["--chat", "--port", "0", "--max-mode", "ask", "--allowedTools", "Edit"]
    command = [sys.executable, "-m", "sayso.main", "serve", *flags]
    with subprocess.Popen(command, cwd=workspace, stderr=subprocess.PIPE, text=True) as program:
        try:
            async with client_of(
                re.search(r"http://[\d.]+:\d+", program.stderr.readline())[0]
            ) as http:
                assert (await http.get("/healthz")).json() == {"status": "ok"}
                result = await say(http, "Write a", mode="full")
                [child] = psutil.Process(program.pid).children()
                async with http.stream("POST", "/chat", json={"message": "B"}, headers=SSE) as turn:
                    async for event in events_of(turn):
                        if event["type"] == "approval_asked":
                            program.send_signal(signal.SIGINT)
            assert event["status"] == "interrupted" and "Traceback" not in program.stderr.read()
        finally:
            program.kill()
    assert "--max-mode ask" in result["reason"] and not list(workspace.iterdir())
    while child.is_running() and child.status() != psutil.STATUS_ZOMBIE:
        await asyncio.sleep(0.02)


async def test_the_answer_names_the_mode_that_the_ceiling_left(workspace, endpoint):
    endpoint.script("Planned.")
    with serving(create_chat_app(load_settings(workspace, max_mode="plan"), TOKEN), True) as url:
        async with client_of(url) as http:
            assert (await say(http, "Go", mode="auto"))["mode"] == "plan"
