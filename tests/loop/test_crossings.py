"""Most faults lie where two features meet. One task runs under each pair, and under all."""

import json
import sys
from contextlib import ExitStack
from itertools import combinations
from pathlib import Path

import pytest

import support
from sayso import Agent
from sayso.events import ToolResult, UserMessage
from sayso.models.base import ContextOverflow
from sayso.settings import load_settings
from support.scripts import ScriptedModel, assert_calls_keep_their_results, call, says
from support.serving import TOKEN, tool_server

FEATURES = ["sub_agent", "steering", "resume", "compaction", "hooks", "mcp", "check", "undo"]
STUB = str(Path(support.__file__).with_name("mcp_stub.py"))
TASK, STEERING, REPORT = "Make made.txt", "Also mind @note.txt", "I made it."


class Summarising(ScriptedModel):
    async def reply(self, request, emit):
        return await super().reply(request, emit) if request.tools else says("They said hello.")


def set_up(on, home, workspace):
    (workspace / "note.txt").write_text("the note's words\n")
    if "mcp" in on:
        stub = {"command": sys.executable, "args": ["-S", STUB]}
        (home / "mcp.json").write_text(json.dumps({"mcpServers": {"s": stub}}))
    if "hooks" in on:
        log = [{"hooks": [{"type": "command", "command": f"(cat; echo) >> {home}/hooks.log"}]}]
        events = ("UserPromptSubmit", "PreToolUse", "PostToolUse", "Stop")
        (home / "hooks.json").write_text(json.dumps({"hooks": dict.fromkeys(events, log)}))
    (home / "config.toml").write_text('check = "test -f mended.txt"' if "check" in on else "")


def script(on, steer):
    def write(request):
        if "steering" in on:
            steer(STEERING)
        if "mcp" in on:
            return call("mcp__s__write", path="made.txt")
        return call("Write", file_path="made.txt", content="made")

    steps = [call("Task", prompt="Write it"), write, REPORT] if "sub_agent" in on else [write]
    if "compaction" in on:
        steps += [ContextOverflow("Too long.")]
    if "check" in on:
        steps += ["Done, I think.", call("Write", file_path="mended.txt", content="")]
    return ["word " * 2000, *steps, "Done.", "So it is."]


@pytest.mark.parametrize("on", [*combinations(FEATURES, 2), FEATURES], ids="+".join)
async def test_the_work_is_done_whatever_meets_in_it(on, home, workspace):
    set_up(on, home, workspace)
    model = Summarising(*script(on, lambda text: agent.steer(text)))
    with ExitStack() as stack:
        server = stack.enter_context(tool_server(workspace))
        settings = load_settings(workspace, server_url=server.url, server_token=TOKEN, mode="full")

        def reopened(agent):
            if "resume" not in on:
                return agent
            agent.close()
            again = stack.enter_context(Agent(model, settings=settings, resume=""))
            assert again.conversation.messages == agent.conversation.messages
            return again

        agent = stack.enter_context(Agent(model, settings=settings))
        await agent.run("Hello")
        agent = reopened(agent)
        ended = await agent.run(TASK)
        files = ["made.txt", "mended.txt"] if "check" in on else ["made.txt"]
        assert (ended.status, ended.answer) == ("done", "Done."), ended.reason
        assert ended.receipt.startswith(f"Changed {', '.join(files)}.")
        assert ("passed" in ended.receipt) == ("check" in on)

        if "undo" in on:
            server.ask("undo")
        assert [(workspace / name).exists() for name in files] == ["undo" not in on] * len(files)
        agent = reopened(agent)
        assert (await agent.run("And now?")).answer == "So it is."
        audited = [entry["tool"] for entry in server.ask("audit")["entries"]]

    for request in model.requests:
        assert_calls_keep_their_results(request.messages)
    seen = model.requests[-1].messages
    said = {(m.label, m.text) for m in seen if isinstance(m, UserMessage)}
    labels = {label for label, _ in said}
    assert ("", TASK) in said
    assert ("summary" in labels, "reverted" in labels) == ("compaction" in on, "undo" in on)
    if "steering" in on:
        assert ("", STEERING) in said
        assert any("the note's words" in text for label, text in said if label == "mention")
    if "sub_agent" in on:
        assert audited[0] == "Task"
        assert REPORT in [m.result.get("report") for m in seen if isinstance(m, ToolResult)]
        assert UserMessage(STEERING) not in model.requests[3].messages
    if "hooks" in on:
        assert_hooks_saw_it_all(on, home)


def assert_hooks_saw_it_all(on, home):
    events = [json.loads(line) for line in (home / "hooks.log").read_text().splitlines() if line]

    def values(name, field):
        return [event[field] for event in events if event["hook_event_name"] == name]

    steering = [STEERING] * ("steering" in on)
    assert values("UserPromptSubmit", "prompt") == ["Hello", TASK, *steering, "And now?"]
    assert len(values("Stop", "session_id")) == 3
    wanted = {"mcp__s__write" if "mcp" in on else "Write", *["Task"] * ("sub_agent" in on)}
    assert wanted <= set(values("PreToolUse", "tool_name"))
    assert wanted <= set(values("PostToolUse", "tool_name"))
