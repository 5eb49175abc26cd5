import json
import shlex
from contextlib import ExitStack

import psutil
import pytest

from sayso import Agent
from sayso.events import Notice
from sayso.protocol import Caller, UsageError
from sayso.settings import load_settings
from sayso.settings.trust import remember
from support.scripts import ScriptedModel, call
from support.serving import TOKEN, tool_server

WRITE = {"file_path": "a.txt", "content": "one\n"}


def hooks(event, *commands, matcher="", **more):
    entries = [{"type": "command", "command": command, **more} for command in commands]
    return json.dumps({"hooks": {event: [{"matcher": matcher, "hooks": entries}]}})


def prints(**specific):
    return f"echo {shlex.quote(json.dumps({'hookSpecificOutput': specific}))}"


def audit(server):
    lines = (server.settings.workspace_state / "audit.jsonl").read_text().splitlines()
    return [json.loads(line) for line in lines]


@pytest.fixture
def hooked(put, workspace):
    """Starts a server, in a trusted folder that has these hooks."""
    with ExitStack() as servers:

        def start(document, **flags):
            put(".sayso/hooks.json", document)
            return servers.enter_context(tool_server(workspace, trust_folder=True, **flags))

        yield start


async def take_turn(server, model):
    """In a process that knows nothing of the server's hooks, as with a remote workspace."""
    settings = load_settings(server.settings.folder, server_url=server.url, server_token=TOKEN)
    events = []
    with Agent(model, settings=settings) as agent:
        ended = await agent.run("Do it", events.append)
    return ended, [event.text for event in events if isinstance(event, Notice)]


def test_exit_2_blocks_a_matching_call_and_the_audit_names_the_hook(hooked, workspace):
    command = "cat > seen.json; echo Not today >&2; exit 2"
    server = hooked(
        hooks("PreToolUse", prints(permissionDecision="allow"), command, matcher="Edit|write")
    )

    response = server.post("Write", WRITE, mode="full", conversation="c1", call="id1")

    assert (response.status_code, response.json()["detail"]) == (403, "Not today")
    assert audit(server)[-1]["rule"] == f"the PreToolUse hook `{command}`"
    assert json.loads((workspace / "seen.json").read_text()) == {
        "hook_event_name": "PreToolUse",
        "session_id": "c1",
        "transcript_path": "",
        "cwd": str(workspace),
        "tool_name": "Write",
        "tool_input": WRITE | {"file_path": str(workspace / "a.txt")},
        "tool_use_id": "id1",
    }
    assert not (workspace / "a.txt").exists() and server.call("get_nanotime")


def test_an_approved_call_meets_its_hook_once_and_its_ticket_covers_no_other(hooked, workspace):
    server = hooked(hooks("PreToolUse", f"echo >> runs; {prints(permissionDecision='ask')}"))
    server.approved("Write", WRITE, mode="full")
    assert (workspace / "runs").read_text() == "\n"

    ticket = {"Sayso-Ticket": server.post("Write", WRITE).json()["ticket"]}
    assert server.post("Write", WRITE | {"content": "two"}, headers=ticket).status_code == 428
    assert (workspace / "runs").read_text() == "\n" * 3


def test_a_hooks_allow_answers_the_mode_and_overrules_nothing(hooked):
    document = hooks("PreToolUse", prints(permissionDecision="allow"))
    server = hooked(document)
    assert server.post("Write", WRITE, mode="ask").status_code == 200
    assert audit(server)[-1]["rule"].startswith("the PreToolUse hook")

    assert server.post("Write", WRITE, deny=["Edit(*.txt)"]).status_code == 403
    assert server.post("Write", WRITE, ask=["Edit(*.txt)"]).status_code == 428
    assert server.post("Write", WRITE, mode="plan").status_code == 403
    assert server.post("Write", WRITE | {"file_path": ".sayso/hooks.json"}).status_code == 428
    assert server.post("Bash", {"command": "echo > .sayso/hooks.json"}).status_code == 428
    assert server.post("Bash", {"command": "touch x", "outside_sandbox": True}).status_code == 428
    assert hooked(document, max_mode="ask").post("Write", WRITE).status_code == 428


def test_updated_input_is_what_is_validated_judged_previewed_and_run(hooked, put, workspace):
    server = hooked(hooks("PreToolUse", "cat reply.json"))

    def reply(**updated):
        put("reply.json", json.dumps({"hookSpecificOutput": {"updatedInput": updated}}))

    reply(file_path="b.txt", content="changed\n")
    assert "+changed" in server.post("Write", WRITE).json()["preview"]
    assert "arguments were changed" in server.approved("Write", WRITE)["hook_feedback"]
    assert (workspace / "b.txt").read_text() == "changed\n" and not (workspace / "a.txt").exists()
    assert audit(server)[-1]["args"]["file_path"] == "b.txt"
    reply(file_path=".env", content="x")
    assert server.post("Write", WRITE, mode="full").status_code == 403
    reply(file_path=7)
    assert "updatedInput of the PreToolUse hook" in server.post("Write", WRITE).json()["detail"]


def test_a_hook_after_a_tool_gives_feedback_and_undo_covers_its_edit(hooked, workspace):
    server = hooked(hooks("PostToolUse", "echo tidied >> a.txt; grep -o tool_response >&2; exit 2"))
    result = server.call("Write", WRITE, conversation="c", turn="t")
    assert result["hook_feedback"] == "tool_response"
    assert (workspace / "a.txt").read_text() == "one\ntidied\n"
    server.ask("undo", Caller("c"))
    assert not (workspace / "a.txt").exists()


async def test_a_hook_that_fails_or_hangs_blocks_nothing_and_the_user_hears(hooked, workspace):
    slow = "sleep 60 & echo $! > pid; wait"
    server = hooked(hooks("PreToolUse", "./missing.sh", slow, timeout=0.5))
    _, notices = await take_turn(server, model := ScriptedModel(call("get_nanotime"), "ok"))
    assert model.results_seen[0].status == "ok"
    assert "failed (exit 127)" in notices[0] and "stopped after 0.5 s" in notices[0]
    pid = int((workspace / "pid").read_text())
    assert not psutil.pid_exists(pid) or psutil.Process(pid).status() == psutil.STATUS_ZOMBIE


async def test_a_prompt_hook_adds_context_or_blocks_and_skips_sub_agents(hooked, put, workspace):
    command = "echo >> runs; if [ -e no ]; then echo Frozen >&2; exit 2; fi; echo On main"
    server = hooked(hooks("UserPromptSubmit", command))
    await take_turn(server, model := ScriptedModel(call("Task", prompt="Look"), "seen", "ok"))
    assert model.requests[0].messages[0].text == "On main"
    assert (workspace / "runs").read_text() == "\n"

    put("no", "")
    ended, _ = await take_turn(server, ScriptedModel())
    assert (ended.status, ended.reason) == ("blocked", "A hook blocked the prompt: Frozen")


async def test_a_stop_hook_makes_the_agent_go_on_but_not_for_ever(hooked):
    once = """grep -q '"stop_hook_active":true' || echo '{"decision":"block","reason":"Test it"}'"""
    ended, _ = await take_turn(
        hooked(hooks("Stop", once)), model := ScriptedModel("done", "tested")
    )
    assert ended.answer == "tested" and "Test it" in model.requests[1].messages[-1].text

    ended, _ = await take_turn(hooked(hooks("Stop", "exit 2")), ScriptedModel(*["done"] * 9))
    assert (ended.status, ended.steps) == ("blocked", 6)


@pytest.mark.parametrize("file", [".sayso/hooks.json", ".claude/settings.json"])
def test_a_folders_hooks_need_trust_again_after_each_change(put, workspace, server, file):
    assert server.post("Write", WRITE | {"file_path": file}, mode="auto").status_code == 428
    put(file, "\ufeff" + hooks("Stop", "sh .claude/hooks/a.sh"))
    for change in (
        (".claude/hooks/a.sh", "true"),
        (".claude/hooks/a.sh", "false"),
        (file, hooks("Stop", "x")),
    ):
        put(*change)
        assert not load_settings(workspace).hooks
        remember(load_settings(workspace))
        assert load_settings(workspace).hooks


def test_the_users_hooks_need_no_trust_and_may_be_in_toml(put, home, workspace):
    put(home / "hooks.json", hooks("Stop", "a"))
    put(home / "config.toml", '[[hooks.PreToolUse]]\nmatcher = "Bash"\nhooks = [{command = "b"}]')
    put(".claude/settings.json", '{"model": "other"}')
    settings = load_settings(workspace)
    assert {hook.command for hook in settings.hooks} == {"a", "b"} and not settings.fingerprint


@pytest.mark.parametrize(
    "text", ["{", "[]", '{"hooks": {"Stop": "x"}}', hooks("Stop", "x", matcher="(")]
)
def test_broken_hooks_name_their_file(put, workspace, text):
    put(".claude/settings.json", text)
    assert "settings.json" in load_settings(workspace).notices[0]
    put(".sayso/hooks.json", text)
    with pytest.raises(UsageError, match=r"hooks\.json"):
        load_settings(workspace)


def test_a_hook_that_sayso_does_not_run_is_named(hooked):
    briefing = hooked(hooks("SessionStart", "x")).ask("briefing", prompt="hi", first=True)
    assert "SessionStart is ignored" in briefing["notices"][0]
