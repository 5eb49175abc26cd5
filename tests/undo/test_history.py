import json
import subprocess
from datetime import UTC, datetime, timedelta

import pytest

from sayso.events import UserMessage
from sayso.protocol import Caller
from sayso.undo.caveats import BACKGROUND
from support.scripts import ScriptedModel, call
from support.serving import tool_server
from support.undoing import everything_in, paths, shell


async def test_changes_give_each_files_kind_time_and_diff(session, workspace):
    shell(workspace, "echo old | tee edited gone > tool; chmod 644 tool")
    await session.run("echo new > edited; rm gone; chmod 755 tool; mkdir d empty; echo x > d/new")

    files = session.changes()["files"]
    assert [(file["path"], file["kind"], file["diff"]) for file in files] == [
        ("d/new", "created", "--- /dev/null\n+++ b/d/new\n@@ -0,0 +1,1 @@\n+x\n"),
        ("edited", "modified", "--- a/edited\n+++ b/edited\n@@ -1,1 +1,1 @@\n-old\n+new\n"),
        ("empty/", "created", "empty/: created (empty)\n"),
        ("gone", "deleted", "--- a/gone\n+++ /dev/null\n@@ -1,1 +0,0 @@\n-old\n"),
        ("tool", "mode", "tool: mode 100644 became 100755\n"),
    ]
    assert datetime.now(UTC) - datetime.fromisoformat(files[0]["at"]) < timedelta(minutes=1)


async def test_changes_are_of_one_turn_or_of_a_whole_conversation(open_session):
    session, other = open_session(), open_session("other")
    await session.run("echo 1 > a; touch scratch", turn="first")
    await other.write("b", "x")
    await session.run("echo 2 > a; rm scratch", turn="second")
    await session.write("c", "x", turn="undone")
    session.undo()

    assert session.diff() == "--- /dev/null\n+++ b/a\n@@ -0,0 +1,1 @@\n+2\n"
    assert paths(session.changes(turn="first", diffs=False)["files"]) == ["a", "scratch"]
    assert paths(session.changes(conversation="other")["files"]) == ["b"]
    assert session.changes(turn="quiet") == {"files": [], "uncovered": [], "caveats": []}


@pytest.mark.needs("git")
async def test_a_diff_applies_as_a_patch(session, workspace):
    shell(workspace, "seq 30 > a; printf 'no end' > b; echo x > c")
    await session.run("seq 3 40 > a; echo >> b; rm c; echo y > d")
    diff, after = session.diff(), everything_in(workspace)
    session.undo()
    subprocess.run(["git", "apply"], input=diff, text=True, cwd=workspace, check=True)
    assert everything_in(workspace) == after


async def test_a_diff_shows_no_secret_and_no_binary(session, workspace):
    (workspace / ".env").write_text("API_KEY=made1up2old3value4\n")
    async with session.recording("t", ".env"):
        (workspace / ".env").write_text("API_KEY=made1up2new3value4\n")
    await session.run("cp .env copy; printf 'a\\0b' > image", turn="t")

    assert "made1up2" not in json.dumps(session.changes())
    assert "image: created (binary" in session.diff()
    session.undo()
    assert "old" in (workspace / ".env").read_text()


def test_reading_and_asking_for_changes_store_nothing(server):
    server.call("Glob", {"pattern": "*"})
    assert server.ask("changes")["files"] == server.ask("diff")["files"] == []
    assert server.ask("undo") == server.ask("redo") == {"turn": None}
    assert not (server.settings.workspace_state / "checkpoints").exists()


def test_a_background_command_is_named_as_not_covered(server):
    server.call("Bash", {"command": "touch a", "run_in_background": True}, mode="full")
    assert server.ask("undo")["caveats"] == [BACKGROUND]


@pytest.mark.slow
def test_after_quitting_undo_works_and_the_model_is_told_once(make_agent, server, sayso, workspace):
    shell(workspace, "echo old > a")
    first = make_agent(ScriptedModel(call("Bash", command="echo new > a"), "Done."), mode="full")
    first.chat("Change a")
    first.close()

    assert "-old\n+new\n" in sayso("diff").stdout
    undone = sayso("undo")
    assert (undone.returncode, undone.stdout.splitlines()[1:]) == (0, ["  restored  a"])
    assert (workspace / "a").read_text() == "old\n"

    assert server.ask("briefing", Caller("another"), prompt="", first=False)["context"] == []
    model = ScriptedModel("I see.", "Yes.")
    resumed = make_agent(model, resume=first.conversation.id)
    resumed.chat("And now?")
    resumed.chat("Sure?")
    prompts = [m for m in model.requests[-1].messages if isinstance(m, UserMessage)]
    [told] = [prompt.text for prompt in prompts if prompt.label == "reverted"]
    assert "The user undid" in told
    assert ": a." in told


@pytest.mark.slow
def test_the_slash_commands_name_conflicts_and_what_is_not_covered(server, sayso, workspace):
    shell(workspace, "echo '*.o' > .gitignore")
    server.call("Bash", {"command": "touch a b c.o"}, mode="full")
    (workspace / "b").write_text("mine")

    said = sayso(input="/undo\n/undo\n/redo\n").stdout
    assert (
        "Undid a turn.\n  removed   a\n"
        "Conflicts, kept as they are:\n  b (someone else has changed it)\n"
        "Not restored:\n  c.o (ignored, and a tool can build it again)\n"
        "Nothing to undo.\nRedid a turn.\n  restored  a\n"
    ) in said


@pytest.mark.needs("bwrap")
@pytest.mark.slow
def test_a_background_job_alone_changes_no_path(server):
    server.call("Bash", {"command": "touch a; rm a; sleep 30", "run_in_background": True})
    changes = server.ask("diff")
    assert changes["files"] + changes["uncovered"] == []


def test_undo_is_audited_and_refused_under_max_mode_plan(server, workspace):
    server.call("Write", {"file_path": "a", "content": "x"})
    with tool_server(workspace, max_mode="plan") as limited:
        refused = limited.http.post("/workspace/undo", json={})
    assert (refused.status_code, (workspace / "a").exists()) == (403, True)
    server.ask("undo")

    lines = (server.settings.workspace_state / "audit.jsonl").read_text().splitlines()
    denied, allowed = map(json.loads, lines[-2:])
    assert (denied["tool"], denied["decision"]) == ("undo", "deny")
    assert (allowed["decision"], paths(allowed["result"]["restored"])) == ("allow", ["a"])


async def test_the_receipt_says_what_undo_cannot_take_back(make_agent, workspace):
    shell(workspace, "printf '*.db\\n*.o\\n' > .gitignore; truncate -s 21M big.db; touch a.o")
    model = ScriptedModel(call("Bash", command="rm big.db a.o; touch new"), "Done.")
    ended = await make_agent(model, mode="full").run("Tidy up")
    assert ended.receipt.endswith("Undo cannot take back big.db (too big to snapshot).")
