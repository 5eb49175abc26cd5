"""A command that would destroy what undo does not cover."""

import pytest

from sayso.gate.attempt import Attempt
from sayso.protocol import Approval, Caller
from sayso.undo import coverage
from sayso.undo.caveats import PUSHED
from sayso.workspace.call import Verdict
from support.undoing import shell

pytestmark = pytest.mark.needs("git")
UNASKED = Verdict("allow", "mode auto", writes=True, decided_by="mode")
LOSSES = {
    "git clean -fdx": "src/db.sqlite3",
    "git clean -fdx data": "data",
    "git -C src clean -fX": "src/db.sqlite3",
    "rm -r src": "src/db.sqlite3",
    "cd src && rm *.sqlite3": "src/db.sqlite3",
    "echo > src/db.sqlite3": "src/db.sqlite3",
    "echo >> src/db.sqlite3; echo > src/db.sqlite3": "src/db.sqlite3",
    "mv src/a src/db.sqlite3": "src/db.sqlite3",
    "tar czf d.tgz data && rm -r data": "data",
    "rm data/7.csv": "data/7.csv",
    "mv src/db.sqlite3 /tmp/": "src/db.sqlite3",
    "find . -name '*.csv' -delete": "data",
}
HARMLESS = (
    *("git clean -fd", "git clean -nx", "rm src/a", "rm -rf node_modules", "rm data/missing"),
    *("mv src/db.sqlite3 data", "echo >> src/db.sqlite3", "find . -name '*.pyc' -delete"),
    *('echo >> "src/db.sqlite3"', "echo | tee -a src/db.sqlite3"),
)


@pytest.fixture(autouse=True)
def project(workspace, monkeypatch):
    monkeypatch.setattr(coverage, "MAX_FILE_BYTES", 100)
    monkeypatch.setattr(coverage, "MAX_FILES", 12)
    shell(workspace, "git init -q; printf 'data\\n*.sqlite3\\nnode_modules\\n' > .gitignore")
    shell(workspace, "mkdir src data node_modules; touch src/a; seq 99 > src/db.sqlite3")
    shell(workspace, "git add .; for n in $(seq 9); do touch data/$n.csv; done")


def test_only_a_command_that_would_destroy_it_asks(session):
    for command in (*LOSSES, *HARMLESS):
        verdict = session.checkpoints.asking_before_loss(UNASKED, command)
        if command in LOSSES:
            assert (verdict.effect, verdict.reason.split()[3]) == ("ask", f"{LOSSES[command]},")
        else:
            assert verdict == UNASKED, command


def test_a_git_that_a_command_planted_is_not_asked(session, workspace, put, monkeypatch):
    put("node_modules/git", "#!/bin/sh\n").chmod(0o755)
    monkeypatch.setenv("PATH", str(workspace / "node_modules"), prepend=":")
    assert session.checkpoints.asking_before_loss(UNASKED, "git clean -fx src").effect == "ask"


@pytest.mark.needs("bwrap")
async def test_it_asks_in_auto_and_not_in_full(session, workspace):
    def removal(mode):
        return Attempt("Bash", {"command": "rm src/db.sqlite3"}, Caller(mode=mode))

    assert isinstance(await session.gate.call(removal("auto")), Approval)
    assert (workspace / "src/db.sqlite3").exists()
    assert (await session.gate.call(removal("full")))["exit_code"] == 0


async def test_a_push_that_leaves_no_trace_here_is_named(session, workspace):
    shell(workspace, "git init -q --bare ../remote; git commit -qm one")
    await session.gate.call(
        Attempt("Bash", {"command": "git push ../remote @:refs/heads/x"}, session.caller())
    )
    assert session.undo()["caveats"] == [PUSHED]


@pytest.mark.slow
def test_git_asks_before_it_discards_changes_to_a_huge_file(session, workspace):
    def asks(command):
        return session.checkpoints.asking_before_loss(UNASKED, command).effect == "ask"

    shell(workspace, "seq 99 > src/model; git add .; git commit -qm one")
    assert not asks("git reset --hard")
    shell(workspace, "echo more >> src/model")
    assert all(map(asks, ["git reset --hard", "git checkout -- src", "git -C src restore ."]))
    assert not any(map(asks, ["git reset", "git checkout -b new", "git restore --staged ."]))


async def test_a_file_that_has_outgrown_its_stored_copy_asks(session, workspace):
    await session.run("echo small > src/a")
    assert session.checkpoints.asking_before_loss(UNASKED, "rm src/a") == UNASKED
    shell(workspace, "seq 99 >> src/a")
    assert session.checkpoints.asking_before_loss(UNASKED, "rm src/a").effect == "ask"
