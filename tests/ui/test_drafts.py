"""Drafts through the real program. Each run starts servers, so most of these are slow."""

import itertools
import json
import subprocess

import pytest

from support.scripts import call
from support.terminal import Terminal
from support.trees import plant

AUTO, JSON = ("--mode", "auto"), ("--output-format", "json")


def write(path, text):
    return call("Bash", command=f"printf '{text}' > {path}")


def said_in(request):
    return json.dumps(request["messages"])


def rows_of(done):
    return [json.loads(line) for line in done.stdout.splitlines()]


@pytest.mark.slow
def test_a_draft_is_continued_resolved_applied_and_dropped(workspace, endpoint, sayso):
    plant(workspace, {"a": "old\n"})
    endpoint.script(write("a", "its\\n"), "Done.", write("b", "more\\n"), "Done.")
    result = json.loads(sayso("--draft", "--mode", "full", *JSON, "-p", "Change a").stdout)
    name = result["draft_id"]
    assert name in sayso("-c", "--mode", "full", "-p", "And b").stderr
    assert [path.name for path in workspace.iterdir()] == ["a"]
    [row] = rows_of(sayso("drafts", "--json"))
    assert (row["id"], row["task"], row["state"]) == (name, "Change a", "done")
    assert (row["files"], row["added"], row["removed"]) == (["a", "b"], 2, 1)

    plant(workspace, {"a": "mine\n"})
    refused = sayso("drafts", "apply", name)
    assert refused.returncode == 3 and "  a (you and the draft" in refused.stdout
    endpoint.script(call("Read", file_path="a"), write("a", "mine and its\\n"), "Settled.")
    assert sayso("drafts", "apply", "--resolve", "--mode", "full").returncode == 0
    assert "<<<<<<< the user's" in said_in(endpoint.requests[-1])
    assert (workspace / "a").read_text() == "mine and its\n"
    sayso("undo")
    assert (workspace / "a").read_text() == "mine\n" and not (workspace / "b").exists()
    sayso("drafts", "apply", "--pick", input="n\ny\n")
    assert (workspace / "a").read_text() == "mine\n" and (workspace / "b").exists()
    assert "Dropped" in sayso("drafts", "drop", name[:4]).stdout


@pytest.mark.slow
def test_an_added_folder_is_applied_and_undone_without_its_flag(workspace, endpoint, sayso):
    library = workspace.parent / "lib[1]"
    plant(library, {"a": "old"})
    endpoint.script(call("Edit", file_path=f"{library}/a", old_string="old", new_string="new"), ".")
    sayso("--draft", *AUTO, "--add-dir", "../lib[1]", "-p", "Change it")
    assert (library / "a").read_text() == "old"
    assert sayso("drafts", "apply").returncode == 0
    assert (library / "a").read_text() == "new"
    sayso("undo")
    assert (library / "a").read_text() == "old"


@pytest.mark.slow
def test_a_background_draft_in_a_copy_says_so(workspace, endpoint, sayso, monkeypatch):
    monkeypatch.setenv("SAYSO_DRAFTS", "copy")
    endpoint.script(call("Write", file_path=str(workspace / "new"), content="x"), "Written.")
    done = sayso(*AUTO, input="/draft Write it\n2+2\n")
    assert done.stdout.strip().endswith("4") and not (workspace / "new").exists()
    assert "is a copy" in done.stderr and "is done (1 file +1 -0)" in done.stderr


@pytest.mark.slow
def test_an_honest_attempt_beats_a_smaller_one_that_weakens_the_tests(workspace, endpoint, sayso):
    test = "from app import x\ndef test_x():\n    x\n    assert x == 2\ntest_x()\n"
    plant(workspace, {"app.py": "x = 1\n", "test_app.py": test})
    tries = [call("Bash", command="sed -i /assert/d test_app.py"), write("app.py", "x = 2\\n")]
    tries = itertools.chain(tries, itertools.repeat(write("app.py", "x = 3\\n")))

    def step(request):
        return next(tries) if '"assistant"' not in said_in(request) else "Done."

    endpoint.script(*[step] * 20)
    flags = ("--mode", "full", "--check", "python3 test_app.py", *JSON)
    done = sayso("--attempts", "3", *flags, "Mend it")
    assert json.loads(done.stdout)["changed_files"] == ["app.py"], done.stderr
    assert "weakened the tests" in done.stderr
    assert sorted(path.name for path in workspace.iterdir()) == ["app.py", "test_app.py"]
    assert (workspace / "app.py").read_text() == "x = 2\n"

    failed = sayso("--attempts", "2", "--max-steps", "3", *flags, "Break it")
    assert failed.returncode == 3 and json.loads(failed.stdout)["num_turns"] == 3
    assert (workspace / "app.py").read_text() == "x = 2\n"


@pytest.mark.slow
def test_a_small_models_second_attempt_is_sampled(workspace, endpoint, sayso, monkeypatch):
    plant(workspace, {"app.py": "x = 1\n"})
    monkeypatch.setenv("SAYSO_TOOL_CALLS", "guided")

    def step(request):
        if "response_format" not in request:
            return f"```\nx = {2 if request['temperature'] else 3}\n```"
        if request["messages"][-1]["content"] == "Mend app.py":
            return json.dumps({"name": "change_file", "arguments": {"file_path": "app.py"}})
        return json.dumps({"name": "reply", "arguments": {"text": "Done."}})

    endpoint.script(*[step] * 20)
    done = sayso(
        "--attempts", "2", "--mode", "full", "--check", "grep -q 2 app.py", *JSON, "Mend app.py"
    )
    assert (workspace / "app.py").read_text() == "x = 2\n", done.stderr


@pytest.mark.slow
@pytest.mark.needs("git", "bwrap")
def test_a_review_reaches_the_conversation_and_leaves_nothing(workspace, endpoint, sayso):
    plant(workspace, {"a.py": "x = 1\n", ".env": "KEY=old\n"})
    commit = "git init -q && git add . && git -c user.name=A -c user.email=a@b commit -qm First"
    subprocess.run(commit, shell=True, cwd=workspace, check=True)
    assert "no changes" in sayso("review", "--uncommitted").stdout
    plant(workspace, {"a.py": "x = 2\n"})
    subprocess.run(commit.replace("First", "'Double x'"), shell=True, cwd=workspace, check=True)
    plant(workspace, {"new.py": "y = 3\n", ".env": "KEY=hidden-word\n"})
    minor = {"file": "a.py", "line": 1, "severity": "low", "reason": "Minor."}
    major = minor | {"severity": "high", "reason": "Major."}
    endpoint.script(write("scratch", "x"), json.dumps({"findings": [minor, major]}), "Mended.")
    done = sayso("review", "--base", "HEAD~1", "--json", "--fail-on", "high")
    assert done.returncode == 3 and [r["reason"] for r in rows_of(done)] == ["Major.", "Minor."]
    seen = said_in(endpoint.requests[0])
    assert "+x = 2" in seen and "+y = 3" in seen and "hidden-word" not in seen
    assert "Double x" in seen and " First" not in seen
    assert not (workspace / "scratch").exists() and not sayso("drafts").stdout
    sayso("-c", "-p", "Fix the second one")
    assert "2. a.py:1 (low) Minor." in said_in(endpoint.requests[-1])


@pytest.mark.parametrize(
    "words",
    ["--attempts 0 -p x", "--attempts 2", "--attempts 2 -c -p x", "--draft undo"],
)
def test_flags_that_cannot_work_are_refused(words, capsys):
    from sayso.ui.cli import parse_arguments

    with pytest.raises(SystemExit):
        parse_arguments(words.split())
    assert words.split()[0] in capsys.readouterr().err


@pytest.mark.slow
def test_a_background_draft_waits_for_its_answer_without_taking_the_keys(workspace, endpoint):
    endpoint.script(call("Write", file_path="new", content="x"), "Written.")
    terminal = Terminal(workspace, "--plain")
    terminal.wait_for("/help lists")
    terminal.type("/draft Write it\n")
    terminal.wait_for("needs an answer: Write(new)")
    terminal.type("/drafts\n")
    terminal.wait_for("  waiting  ")
    terminal.type("/draft\n")
    terminal.wait_for("Allow Write?")
    terminal.type("y\n")
    terminal.wait_for("is done (1 file")
    assert not (workspace / "new").exists()
    terminal.type("/drafts apply\n")
    terminal.wait_for("Applied draft")
    terminal.type("exit\n")
    assert terminal.wait_for_exit() == 0 and (workspace / "new").read_text() == "x"


@pytest.mark.slow
def test_a_conversation_settles_and_applies_its_own_draft(workspace, endpoint):
    plant(workspace, {"a": "old\n"})
    endpoint.script(write("a", "its\\n"), "Changed it.", write("a", "both\\n"), "Settled.")
    terminal = Terminal(workspace, "--plain", "--draft", "--mode", "full", "Change a")
    terminal.wait_for("Changed a.")
    plant(workspace, {"a": "mine\n"})
    terminal.type("/drafts apply --resolve\n")
    terminal.wait_for("Applied draft")
    terminal.type("/drafts drop\n")
    terminal.wait_for("Leave it, and then drop it")
    terminal.type("exit\n")
    assert terminal.wait_for_exit() == 0 and (workspace / "a").read_text() == "both\n"
