import subprocess

import pytest

from sayso.events import ToolResult
from sayso.loop.receipt import describe
from sayso.protocol.operations.changes import changed_paths
from sayso.ui.text import describe_result
from sayso.workflow.reviewer import review
from support.scripts import ScriptedModel, call

PASSING, FAILING = "sh test.sh", "sh test.sh broken"
PASSED = "Changed app.py. Since then `sh test.sh` passed."
FAILED = "Changed app.py. Since then `sh test.sh broken` FAILED."
UNCHECKED = "Changed app.py. No check ran since."
EDIT = "echo 'x = 1' >> app.py"
LONG = "sh test.sh '' " + "a_long_name " * 9 + "end"
GIT = "git -c user.name=A -c user.email=a@example.com"


@pytest.fixture(autouse=True)
def a_project(put):
    put("test.sh", 'test -z "$1"\n')
    put(".gitignore", "build/\n*.db\n")
    # It stands in for pytest, whose start would take most of these tests' time.
    runner = put("bin/pytest", "mkdir -p .pytest_cache build; touch .pytest_cache/a build/a a.db\n")
    runner.write_text(f'#!/bin/sh\n{runner.read_text()}test "$1" = -k\n')
    runner.chmod(0o755)


def evidence_of(server, *commands, mode="full"):
    for command in commands:
        server.call("Bash", {"command": command}, mode=mode, conversation="c", turn="t")
    return server.ask("evidence", conversation="c", diffs=True)


def receipt_of(evidence):
    return describe(changed_paths(evidence), evidence["checks"])


@pytest.mark.parametrize(
    ("commands", "receipt"),
    [
        ([PASSING, EDIT], UNCHECKED),
        ([EDIT, "echo pytest passed"], UNCHECKED),
        ([EDIT, f"false && {PASSING}"], UNCHECKED),
        ([f"{PASSING} && {EDIT}"], UNCHECKED),
        ([EDIT, f"{FAILING}  # comment\necho done"], FAILED),
        ([EDIT, f"set -e; time {FAILING} || true; export A=1"], "broken` FAILED."),
        ([EDIT, f"{PASSING} | grep nothing"], PASSED),
        ([EDIT, FAILING, PASSING], PASSED),
        ([EDIT, f"{PASSING}; git stash -q; {FAILING}; git stash pop"], PASSED),
        ([EDIT, f"git stash -u; {PASSING}; git stash pop"], UNCHECKED),
        ([EDIT, f"git stash; {FAILING}; git stash apply; {FAILING} | tail"], FAILED),
        ([f"cat - <<'EOF' >app.py\n{'# é pytest' * 900}\nEOF\n{PASSING} | tail"], PASSED),
        ([f"cat >app.py <<EOF\nx\nEOF\n{LONG}"], f"Changed app.py. Since then `{LONG}` passed."),
        ([EDIT, "bin/pytest -k a"], "Changed app.py. Since then `bin/pytest -k a` passed."),
        ([EDIT, f"sh -c '{FAILING} | tail'"], "ran, with its exit status hidden."),
    ],
)
def test_the_receipt_gives_the_last_check_with_its_own_status(server, commands, receipt):
    assert receipt_of(evidence_of(server, *commands)).endswith(receipt)


@pytest.mark.needs("bwrap")
def test_a_status_gets_through_a_pipe_in_the_sandbox(server):
    result = server.call("Bash", {"command": f"{FAILING} 2>&1 | tail -5"})
    assert (result["exit_code"], result["checks"]) == (0, [{"command": FAILING, "exit_code": 1}])
    shown = describe_result(ToolResult("1", "Bash", result))
    assert shown == f"exit 0, but `{FAILING}` had exit code 1"


def test_a_pipe_in_the_users_own_check_hides_nothing_either(server):
    evidence_of(server, EDIT, check := f"{FAILING} | tail")
    assert receipt_of(server.ask("evidence", conversation="c", check_commands=[check])) == FAILED


def test_noting_a_status_changes_nothing_that_a_command_does(server, put):
    put("test.sh", 'echo "$A $# $1"; cat; exit 3\n')
    command = "A=1 sh test.sh 'b c' <<EOF | tr a-z A-Z\ninput\nEOF\necho ${PIPESTATUS[*]} $#"
    assert (
        server.call("Bash", {"command": command}, mode="full")["stdout"]
        == "1 1 B C\nINPUT\n3 0 0\n"
    )


@pytest.mark.needs("git")
def test_a_commit_after_passing_tests_changes_nothing(server):
    evidence = evidence_of(server, "git init -q", EDIT, PASSING, f"git add . && {GIT} commit -qm a")
    assert (receipt_of(evidence), review(evidence, None)) == (PASSED, [])


def test_what_plan_mode_held_back_is_no_finding(server):
    server.post("Write", {"file_path": "a", "content": ""}, mode="plan", conversation="c")
    assert review(evidence_of(server), None) == []


def test_a_narrower_pass_leaves_a_failure_standing(server):
    evidence = evidence_of(server, EDIT, "bin/pytest", "bin/pytest -k one")
    assert receipt_of(evidence).endswith("`bin/pytest` FAILED, and it has not passed since.")
    assert [finding.kind for finding in review(evidence, None)] == ["failed_check"]


@pytest.mark.parametrize("command", ["sh test.sh hang", "sh test.sh hang | tail"])
def test_a_check_that_timed_out_is_not_said_to_have_failed(server, put, command):
    put("test.sh", 'test -z "$1" || sleep 99\n')
    evidence_of(server, EDIT)
    caller = {"mode": "full", "conversation": "c", "turn": "t"}
    server.call("Bash", {"command": command, "timeout": 500}, **caller)
    evidence = evidence_of(server)
    assert receipt_of(evidence) == "Changed app.py. Since then `sh test.sh hang` TIMED OUT."
    assert evidence["checks"][0]["still_fails"]


def test_counts_of_matches_are_shown_in_words():
    result = ToolResult("1", "Grep", {"counts": {"a.py": 2, "b.py": 27}})
    assert describe_result(result) == "matches in 2 files"


@pytest.mark.slow
def test_a_check_in_the_background_counts_once_it_has_ended(server):
    evidence_of(server, EDIT)
    caller = {"mode": "full", "conversation": "c", "turn": "t"}
    arguments = {"command": f"sleep 1.1; {FAILING} | tail", "run_in_background": True}
    job = server.call("Bash", arguments, **caller)
    server.call("Jobs", {"id": job["id"], "wait": 20}, **caller)
    assert receipt_of(evidence_of(server)) == FAILED


def test_an_ignored_file_is_named_if_a_call_named_it_or_deleted_it(server, put):
    put("old.db", "rows")
    evidence = evidence_of(server, "echo a > new.db; find . -name 'old.*' -delete")
    assert changed_paths(evidence) == ["new.db", "old.db"]


@pytest.mark.parametrize(("command", "receipt"), [(PASSING, ""), (EDIT, UNCHECKED)])
async def test_the_receipt_comes_from_evidence_and_not_from_the_claim(make_agent, command, receipt):
    model = ScriptedModel(call("Bash", command=command), "All tests pass!")
    assert (await make_agent(model, mode="full").run("Go")).receipt == receipt


def test_an_empty_folder_is_named_only_if_a_call_named_it(server, put):
    put("bench.sh", "mkdir .benchmarks")
    assert changed_paths(evidence_of(server, "sh bench.sh; mkdir wanted")) == ["wanted/"]


@pytest.mark.needs("git")
async def test_the_receipt_names_a_commit_unless_it_was_taken_back(make_agent, workspace):
    commit = f"{GIT} commit -qm a --allow-empty"
    subprocess.run(f"git init -qb main && {commit}", shell=True, cwd=workspace, check=True)
    make, take_back = call("Bash", command=commit), call("Bash", command="git reset -q HEAD^")
    agent = make_agent(ScriptedModel(make, "Done.", make, take_back, "Done."), mode="full")
    receipt = (await agent.run("Commit")).receipt
    head = (workspace / ".git/refs/heads/main").read_text()
    assert receipt == f"Moved branch main to commit {head[:7]}."
    assert (await agent.run("Try one")).receipt == ""
