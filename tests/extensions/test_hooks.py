import json
import shlex
import time
from contextlib import ExitStack

import psutil
import pytest

from sayso import Agent
from sayso.events import Notice
from sayso.extensions.hook_variables import hook_variables
from sayso.main import main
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


def test_a_formatters_change_to_a_new_file_does_not_hold_up_the_next_edit(hooked, workspace):
    server = hooked(hooks("PostToolUse", "echo tidied >> a.txt", matcher="Write"))
    server.call("Write", WRITE, conversation="c", call="1")
    edit = {"file_path": "a.txt", "old_string": "one", "new_string": "two"}
    server.call("Edit", edit, conversation="c", call="2")
    assert (workspace / "a.txt").read_text() == "two\ntidied\n"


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
    assert model.requests[0].messages[-2].text == "On main"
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
    with tool_server(workspace, trust_folder=True) as server:
        briefing = server.ask("briefing", prompt="hi", first=True)
        assert "settings.json" in [*server.settings.notices, *briefing["notices"]][0]
    put(".sayso/hooks.json", text)
    with pytest.raises(UsageError, match=r"hooks\.json"):
        load_settings(workspace)


def test_a_hook_with_args_gets_them_and_no_shell_reads_the_call(hooked, put, workspace):
    put("log.sh", 'cat > seen.json; printf "%s|" "$@" > words')
    args = ["log.sh", "$(touch y)", "", "${CLAUDE_PROJECT_DIR}/a"]
    server = hooked(hooks("PreToolUse", "bash", args=args))

    server.call("Write", WRITE | {"content": "$(touch x)"})

    assert "$(touch x)" in (workspace / "seen.json").read_text()
    assert (workspace / "words").read_text() == f"$(touch y)||{workspace}/a|"
    assert not (workspace / "x").exists() and not (workspace / "y").exists()


@pytest.mark.parametrize("as_matcher", [False, True])
def test_a_hook_runs_only_for_the_calls_that_its_if_covers(hooked, as_matcher):
    def group(rule):
        entry = {"command": "exit 2"} | ({} if as_matcher else {"if": rule})
        return {"matcher": rule if as_matcher else "", "hooks": [entry]}

    groups = [group("Bash(git push *)"), group("Edit(a/*.lock)")]
    server = hooked(json.dumps({"PreToolUse": groups}))

    def status(tool, **arguments):
        return server.post(tool, arguments, mode="full").status_code

    for command in ("git push", "true && env A=1 git push -f", "git $(echo push)"):
        assert status("Bash", command=command) == 403
    assert status("Write", file_path="a/b.lock", content="") == 403
    assert status("Bash", command="echo git push") == status("Write", **WRITE) == 200


@pytest.mark.parametrize(
    ("command", "more"),
    [("exit 1", {}), ("sleep 9", {"timeout": 0.05}), ("no-such", {"args": []}), ("echo {", {})],
)
def test_on_failure_block_makes_any_failure_a_no(hooked, command, more):
    server = hooked(hooks("PreToolUse", command, onFailure="block", **more))
    assert server.post("Write", WRITE, mode="full").status_code == 403


def test_an_async_hook_holds_nothing_up_and_a_once_hook_runs_once(hooked, workspace):
    slow = {"command": "until [ -e go ]; do sleep 0.02; done; exit 2", "async": True}
    once = {"command": "echo >> runs", "once": True}
    server = hooked(json.dumps({"PreToolUse": [{"hooks": [slow, once]}]}))
    for conversation in "aab":
        server.call("get_nanotime", conversation=conversation)
    (workspace / "go").touch()
    assert (workspace / "runs").read_text() == "\n\n"


def guard(matcher="Write", event="PreToolUse", **entry):
    return {event: [{"matcher": matcher, "hooks": [entry]}]}


@pytest.mark.parametrize(
    ("document", "named"),
    [
        (guard(type="prompt", prompt="Is it safe?"), "only hooks of the type"),
        (guard(command="exit 0", args="a b"), "`args` must be a list"),
        (guard(command="exit 0", shell="powershell"), "`shell` must be"),
        (guard(command="exit 0", **{"if": "Edit(a"}), "`if` must be"),
        (guard(event="pre_tool_use", command="exit 0"), "pre_tool_use"),
        (guard(comand="exit 2"), "Hooks must be like"),
        (guard("Write|(", command="exit 2"), "Hooks must be like"),
        (guard(command=prints(permissionDecision="denied")), ""),
        (guard(command=f"echo Checking; {prints(permissionDecision='deny')}"), ""),
    ],
)
def test_a_guard_that_cannot_be_understood_makes_its_calls_ask(put, workspace, document, named):
    put(".claude/settings.json", json.dumps({"hooks": document}))
    with tool_server(workspace, trust_folder=True) as server:
        assert server.post("Write", WRITE, mode="full", allow=["Write"]).status_code == 428
        assert named in str(server.ask("briefing", prompt="hi", first=True)["notices"])


def test_an_unknown_event_or_key_is_named_and_the_rest_still_runs(hooked):
    document = guard(command="exit 2", retries=2) | guard("", "Idle", command="x")
    server = hooked(json.dumps(document | guard("Wirte", "PostToolUse", command="y")))
    notices = str(server.ask("briefing", prompt="hi", first=True)["notices"])
    assert "retries" in notices and "Idle hook `x`" in notices and "Wirte" in notices
    assert server.post("Write", WRITE, mode="full").status_code == 403


def test_a_project_turns_off_its_own_hooks_and_never_the_users(put, workspace, claude_home):
    def commands():
        settings = load_settings(workspace, trust_folder=True)
        return {hook.command for hook in settings.hooks}, str(settings.notices)

    put(claude_home / "settings.json", hooks("Stop", "mine"))
    put(".claude/settings.json", hooks("Stop", "theirs"))
    assert commands() == ({"mine", "theirs"}, "()")
    put(".claude/settings.local.json", '{"disableAllHooks": true}')
    assert commands()[0] == {"mine"} and "leaves your own hooks running" in commands()[1]
    put(".claude/settings.local.json", '{"disableAllHooks": false}')
    put(claude_home / "settings.local.json", '{"disableAllHooks": true}')
    assert commands()[0] == set()


async def test_hooks_follow_a_conversation_and_its_sub_agents(hooked, workspace):
    once = "grep -q 'stop_hook_active\":true' || { echo Look again >&2; exit 2; }"
    document = guard("startup", "SessionStart", command="cat >> started; echo On main")
    document |= guard("Explore", "SubagentStop", command=once)
    server = hooked(json.dumps(document))
    task = call("Task", prompt="Look", subagent_type="Explore")

    await take_turn(server, model := ScriptedModel(task, "seen", "seen twice", "ok"))

    assert "On main" in str(model.requests[0].messages)
    assert model.results_seen[0].result["report"] == "seen twice"
    server.ask("briefing", Caller("resumed"), prompt="hi", first=False)
    assert json.loads((workspace / "started").read_text())["source"] == "startup"


def test_a_hook_hears_of_a_question_or_answers_it(hooked, put, workspace, monkeypatch):
    monkeypatch.setattr("sayso.extensions.session_hooks.IDLE_SECONDS", 0)
    heard = put("heard", "")
    document = guard("", "Notification", command="cat >> heard")
    server = hooked(json.dumps(document | guard("", "PermissionRequest", command="cat answer")))

    def status(behavior, **rules):
        put("answer", json.dumps({"hookSpecificOutput": {"decision": {"behavior": behavior}}}))
        return server.post("Write", WRITE, **rules).status_code

    assert (status("deny"), status("allow"), status("allow", ask=["Write"])) == (403, 200, 428)
    server.ask("stop", again=False)
    while not ("permission_prompt" in heard.read_text() and "idle_prompt" in heard.read_text()):
        time.sleep(0.01)


async def test_a_hook_precedes_a_summary_and_may_stop_it(hooked, put, workspace):
    document = guard("manual", "PreCompact", command="cat > seen; test ! -e no || exit 2")
    server = hooked(json.dumps(document | guard("compact", "SessionStart", command="echo Again")))
    settings = load_settings(workspace, server_url=server.url, server_token=TOKEN)
    with Agent(model := ScriptedModel("one", "We talked.", "two"), settings=settings) as agent:
        await agent.run("First")
        no = put("no", "")
        assert not await agent.compact()
        no.unlink()
        assert await agent.compact("the tests")
        await agent.run("Second")

    assert json.loads((workspace / "seen").read_text())["custom_instructions"] == "the tests"
    assert ["Again" in str(model.requests[at].messages) for at in (0, -1)] == [False, True]


@pytest.mark.slow
def test_a_script_finds_the_end_hook_done(put, workspace, endpoint, monkeypatch):
    put(".claude/settings.json", hooks("SessionEnd", "sleep 0.1; cat >> ended"))
    put(".claude/commands/ticket.md", "Work on ticket $ARGUMENTS.")
    endpoint.script("Done.")
    monkeypatch.chdir(workspace)
    monkeypatch.setattr("os.isatty", lambda descriptor: descriptor == 0)

    assert main(["--trust", "-p", "/ticket 12"]) == 0

    assert "Work on ticket 12." in str(endpoint.requests[0])
    assert json.loads((workspace / "ended").read_text())["reason"] == "other"


def test_a_hook_gets_the_variables_that_published_ones_read(hooked, workspace):
    command = 'echo "$CLAUDE_TOOL_NAME $CLAUDE_SESSION_ID $CLAUDE_TOOL_INPUT_FILE_PATH" >&2; exit 2'
    server = hooked(hooks("PreToolUse", command))
    refusal = server.post("Write", WRITE | {"file_path": "$(a) b"}, mode="full", conversation="c")
    assert f"Write c {workspace}/$(a) b" in refusal.json()["detail"]
    # A value that no process can take must not keep the guard from running.
    for unfit in ("a" * 200_000, "a\0b", "a\ud800"):
        event = {"session_id": "c", "tool_input": {"file_path": unfit}}
        assert "CLAUDE_FILE_PATH" not in hook_variables(event, server.settings)


async def test_a_variable_that_a_hook_will_not_get_is_named(hooked):
    command = ': "$CLAUDE_ENV_FILE" "${CLAUDE_MINE:-x}" "$CLAUDE_PROJECT_DIR"'
    _, notices = await take_turn(hooked(hooks("Stop", command)), ScriptedModel("Hi."))
    assert len(notices) == 1 and ": $CLAUDE_ENV_FILE. A hook gets no such" in notices[0]


@pytest.mark.needs("bwrap")
async def test_a_start_hook_sets_variables_for_its_conversations_sandboxed_commands(hooked):
    lines = ("export A='1 2' PATH=\"$PATH:/extra\"", 'declare -x B="$A 3"')
    writers = " ".join(f'echo {shlex.quote(line)} >> "$CLAUDE_ENV_FILE";' for line in lines)
    server = hooked(hooks("SessionStart", writers))
    show = "printenv B PATH"
    model = ScriptedModel(call("Bash", command=show), "Done.")
    _, notices = await take_turn(server, model)
    shown = model.results_seen[-1].result["stdout"]
    assert shown.startswith("1 2 3\n") and shown.endswith(":/extra\n") and not notices
    assert "1 2 3" not in server.call("Bash", {"command": show}, conversation="other")["stdout"]


async def test_an_env_file_that_bash_cannot_run_is_named(hooked):
    server = hooked(hooks("SessionStart", 'echo "export A=\'" > "$CLAUDE_ENV_FILE"'))
    _, notices = await take_turn(server, ScriptedModel("Hi."))
    assert len(notices) == 1 and notices[0].startswith("$CLAUDE_ENV_FILE failed, and sets")
