import json
import subprocess
import tempfile
from pathlib import Path

import pytest

from sayso.workflow.evals.attempt import telling_line
from sayso.workflow.evals.runners import command_for
from support.scripts import call

TEST = "from maths import *\nassert {}\n"
BUILD = ("../tasks", "--from-history", "--test-command", "PYTHONPATH=. python3 {tests}")


@pytest.fixture
def workspace():
    """Outside /tmp, of which the sandbox shows nothing anyway."""
    with tempfile.TemporaryDirectory(dir="/var/tmp") as folder:
        (project := Path(folder).resolve() / "project").mkdir()
        yield project


@pytest.fixture
def commit(workspace, put):
    def git(*words):
        who = ("-c", "user.name=a", "-c", "user.email=a@example.com")
        subprocess.run(["git", *who, *words], cwd=workspace, check=True, capture_output=True)

    def commit(message, code, test=None):
        put("maths.py", code)
        if test:
            put("tests/test_maths.py", TEST.format(test))
        git("add", ".")
        git("commit", "-m", message)

    git("init")
    put(".gitattributes", "* export-ignore")
    put(".gitignore", "node_modules/")
    commit("Start", "def double(n): return n + 2\n")
    return commit


@pytest.mark.slow
@pytest.mark.needs("bwrap", "git")
def test_only_a_fix_whose_tests_fail_before_and_pass_after_is_kept(
    commit, sayso_eval, in_process, workspace
):
    commit("Fix double", "def double(n): return n * 2\n", "double(4) == 8")
    commit("Fix a name", "def double(x): return x * 2\n", "double(5) == 10")
    commit("Add half", "def double(x): return x * 2\nhalf = 0\n", "half == 0")
    commit("Fix with no test", "def double(x): return x * 2\nhalf = 1\n")
    commit("Fix revive linting", "def double(x): return x * 2\nhalf = 3\n", "half == 3")
    commit("Fix half, badly", "def double(x): return x * 2\nhalf = 2\n", "half == 0.5")

    status, out, _ = sayso_eval(*BUILD, "--json")

    rows = [json.loads(line) for line in out.splitlines()]
    assert status == 0
    assert [(row["subject"], row["note"][:20]) for row in rows] == [
        ("Fix half, badly", "Its tests fail with "),
        ("Fix a name", "Its tests pass witho"),
        ("Fix double", ""),
    ]
    assert len(list((workspace.parent / "tasks").glob("*.toml"))) == 1


@pytest.mark.slow
@pytest.mark.needs("bwrap", "git")
def test_a_model_sees_neither_the_fix_nor_its_tests_nor_later_history(
    commit, sayso_eval, in_process, workspace, endpoint, put
):
    put("node_modules/lent.txt", "a dependency")
    commit("Fix double\n\nSigned-off-by: A", "def double(n): return n * 2\n", "double(4) == 8")
    sayso_eval(*BUILD)
    look = f"""
        git log --all -p; git -C {workspace} log -p; echo x > node_modules/lent.txt
        cat node_modules/lent.txt tests/* {workspace}/*.py {workspace}/tests/*
        cat {workspace}/../tasks/*.toml; mkdir node_modules/.cache && echo may cache
    """
    write = call("Write", file_path="look.sh", content=look)  # so only the sandbox can stop it
    endpoint.script(write, call("Bash", command="sh look.sh"), "I give up.")

    row = json.loads(sayso_eval("../tasks", "--json")[1])
    assert row["verdict"] == "fail" and row["note"].startswith("The check failed: ")
    assert "status 1" not in row["note"]

    sent = json.dumps(endpoint.requests[-1]["messages"])
    assert "Fix double" in sent and "n + 2" in sent and "a dependency" in sent
    assert "may cache" in endpoint.requests[-1]["messages"][-1]["content"]
    assert not any(text in sent for text in ("n * 2", "double(4)", "Signed-off"))
    assert (workspace / "node_modules/lent.txt").read_text() == "a dependency"
    assert sayso_eval("../tasks", "--reference")[0] == 0


@pytest.mark.parametrize(
    ("words", "advice"),
    [
        ("--from-history", "./tasks --from-history"),
        ("./tasks --from-history", "not in a git repository"),
        ("coding --from-history", "Name a folder"),
        ("./tasks --from-history --repeat 2", "Drop --repeat"),
        ("all --count 3", "Add --from-history"),
    ],
)
def test_a_wrong_command_line_names_the_fix(words, advice, sayso_eval):
    status, _, err = sayso_eval(*words.split())
    assert status == 2 and advice in err


@pytest.mark.needs("git")
def test_a_partial_clone_is_refused_with_the_fix(commit, sayso_eval, workspace):
    with (workspace / ".git/config").open("a") as config:
        config.write('[remote "origin"]\n\tpromisor = true\n')
    status, _, err = sayso_eval(*BUILD)
    assert status == 2 and "without --filter" in err


def test_the_test_command_fits_the_project(workspace, put):
    put("package.json", '{"scripts": {"test": "mocha -r test/env test/"}, "x": {"mocha": "1"}}')
    put("env/pyvenv.cfg", "")
    put("env/bin/pytest", "")
    put("tests/suite/main.rs", "")
    cargo = "cargo test --offline --workspace"
    pytest_in_env = "PYTHONPATH=src:. env/bin/python -m pytest -q"
    for files, command in {
        "tests/a.json tests/test_$a.py": f"{pytest_in_env} 'tests/test_$a.py'",
        "test/fixtures/a.js test/b.js": "node_modules/.bin/mocha -r test/env test/b.js",
        "a_test.go b/b_test.go b/c_test.go": "go test ./ ./b",
        "a/tests/parse.rs a/tests/util/mod.rs": f"{cargo} --test parse",
        "tests/suite/dates.rs": f"{cargo} --test suite",
        "tests/util/mod.rs": f"{cargo} --tests",
        "src/test/ATest.java": "",
    }.items():
        assert command_for(workspace, files.split(), None) == command


@pytest.mark.parametrize(
    ("before", "telling", "after"),
    [
        ("E  ValueError: x", "FAILED t.py::test_a - ValueError: x", "1 failed in 0.1s"),
        ("F", "FAIL: test_a (t.T.test_a)", "AssertionError: 1 != 2\nFAILED (failures=1)"),
        ("", "--- FAIL: TestA (0.00s)", "FAIL\nFAIL\texample.com/a\t0.1s\nFAIL"),
        ("", "ImportError: no half", "1 error"),
        ("Traceback", "AssertionError", ""),
        ("", "", ""),
    ],
)
def test_a_failed_check_is_told_by_more_than_its_status(before, telling, after):
    assert telling_line(f"{before}\n{telling}\n{after}\nthe tests ended with status 1\n") == telling
