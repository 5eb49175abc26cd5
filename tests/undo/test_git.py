import itertools
import shutil

import pytest

from sayso.protocol.operations.changes import Undo
from sayso.undo import caveats
from sayso.undo.git import planning
from support.undoing import as_git_sees, git, paths, restore_with_fault, shell

pytestmark = pytest.mark.needs("git")
slow = pytest.mark.slow

HISTORY = """
git init -q -b main --template=; mkdir sub; echo 1 | tee a b > sub/c; git add .; git commit -qm one
git tag -a v1 -m v1; git switch -qc side; echo side > a; git commit -qam side; git switch -q main
git branch -q --track other main; echo 2 > a; git commit -qam two; git pack-refs --all
echo stashed > b; git stash -q
"""


@pytest.fixture(scope="module")
def template(tmp_path_factory):
    shell(folder := tmp_path_factory.mktemp("template"), HISTORY)
    return folder


@pytest.fixture(autouse=True)
def repository(template, workspace):
    shutil.copytree(template, workspace, dirs_exist_ok=True)
    shell(workspace, "git status > /dev/null")


async def check_undo_and_redo(session, folder, *calls):
    before = as_git_sees(folder)
    for command in calls:
        await session.run(f"cd {folder}; {command}", turn="t")
    after = as_git_sees(folder)
    assert after != before
    for restore, expected in ((session.undo, before), (session.redo, after)):
        report = restore()
        assert report["conflicts"] + report["uncovered"] + report["caveats"] == []
        assert as_git_sees(folder) == expected


@pytest.mark.parametrize(
    "calls",
    [
        ["git mv a c", "git commit -qm moved", "git switch -qc new; git tag v2"],
        ["git stash pop -q", "git branch -qD side other; git tag -d v1"],
        ["git rebase main side || true"],
        pytest.param(["git checkout -q --detach side"], marks=slow),
        pytest.param(["echo 3 > a; git stash -q; git stash drop -q 1"], marks=slow),
        pytest.param(["git reset -q --hard v1"], marks=slow),
        pytest.param(["git merge side || true"], marks=slow),
        pytest.param(["git rebase -q -X theirs main side"], marks=slow),
        pytest.param(["git branch -m side side/work; touch new; git add -N new"], marks=slow),
        pytest.param(["git switch -q --orphan empty"], marks=slow),
    ],
)
async def test_git_reads_as_before(session, workspace, calls):
    await check_undo_and_redo(session, workspace, *calls)


@slow
async def test_a_rebase_that_a_turn_finished_can_be_finished_again(session, workspace):
    shell(workspace, "git rebase main side || true")
    await check_undo_and_redo(session, workspace, "echo 3 > a; git add a; git rebase --continue")
    session.undo()
    shell(workspace, "echo mine > a; git add a; git rebase --continue")
    assert git(workspace, "show side:a") == "mine\n"


async def test_a_linked_worktree_leaves_the_other_ones_branch_alone(open_session, workspace):
    shell(workspace, "git worktree add -q ../linked side")
    session = open_session(folder=workspace.with_name("linked"))
    await check_undo_and_redo(session, session.folder, "echo 3 > a; git commit -qam three")

    await session.run(f"git tag mine; cd {workspace}; git commit -q --allow-empty -m yours")
    assert session.undo()["git"] == ["tag mine"]
    assert "yours" in git(workspace, "log -1")


@slow
async def test_a_submodule_goes_back_too(session, workspace, template):
    shell(workspace, f"git -c protocol.file.allow=always submodule -q add {template} lib")
    await check_undo_and_redo(session, workspace / "lib", "echo 3 > a; git commit -qam three")


async def test_a_workspace_below_the_root_says_what_lies_outside_it(open_session, workspace):
    session = open_session(folder=workspace / "sub")
    await check_undo_and_redo(session, session.folder, "echo 3 > c; git commit -qam three")
    await session.run("git rm -q ../b")
    assert session.undo()["caveats"] == [caveats.OUTSIDE]


async def test_the_users_later_commit_stays_and_is_named(session, workspace):
    await session.run("echo 3 > a; git commit -qam agent; git tag v2")
    shell(workspace, "echo 4 > b; git commit -qam yours")

    report = session.undo()
    assert report["git"] == ["tag v2"]
    assert paths(report["conflicts"]) == [".git/index", ".git/refs/heads/main"]
    assert git(workspace, "log -1 --format=%s; git status -s") == "yours\n M a\n"


async def test_what_the_user_stages_later_stays_staged(session, workspace):
    await session.run("echo 3 | tee a > new; git add .; git commit -qm agent")
    shell(workspace, "echo 4 > b; git add b")

    assert session.undo()["conflicts"] == []
    assert git(workspace, "log -1 --format=%s; git status -s") == "two\nM  b\n"


async def test_the_users_later_stash_stays(session, workspace):
    await session.run("git stash drop -q")
    shell(workspace, "echo 4 > b; git stash -qm yours")
    assert paths(session.undo()["conflicts"]) == [".git/refs/stash"]
    assert "yours" in git(workspace, "stash list")


async def test_looking_at_a_repository_is_no_change(session):
    await session.run("touch a; git status; git gc -q")
    assert session.undo() == {"turn": None}


async def test_a_push_is_named(session, workspace):
    shell(workspace, "git init -q --bare ../remote; git remote add origin ../remote")
    await session.run("git push -q origin main")
    assert session.undo()["caveats"] == [caveats.PUSHED]


async def test_a_pruned_commit_is_not_pointed_to(session, workspace):
    await session.run("git branch -qD side")
    shell(workspace, "git reflog expire --expire=now --all; git gc -q --prune=now")
    assert session.undo()["conflicts"] == [{"path": ".git", "reason": planning.PRUNED}]


async def test_undo_waits_for_gits_lock(session, workspace, monkeypatch):
    monkeypatch.setattr(planning, "LOCK_WAIT_SECONDS", 0.05)
    await session.run("git mv a c")
    (workspace / ".git/index.lock").touch()
    with pytest.raises(OSError, match="git is at work"):
        session.undo()
    assert (workspace / "c").exists()


async def test_undo_starts_none_of_the_projects_programs(session, workspace, put):
    program = put("../program", f"#!/bin/sh\ntouch {workspace}/../ran; cat\n")
    program.chmod(0o755)
    await session.run("echo 3 > a; git commit -qam three")
    shell(workspace, "echo 4 > b; git add b; echo '* filter=x' > .gitattributes; mkdir .git/hooks")
    shell(workspace, f"git config filter.x.clean {program}; git config core.fsmonitor {program}")
    for hook in ("reference-transaction", "post-index-change"):
        shutil.copy(program, workspace / ".git/hooks" / hook)

    assert session.undo()["git"] == ["the index", "branch main"]
    assert not (workspace / "../ran").exists()


@slow
async def test_a_killed_undo_of_git_is_finished(open_session, workspace):
    before, session = as_git_sees(workspace), open_session()
    await session.run("git stash pop -q; git switch -qc new; git commit -qam new")
    for at in itertools.count(step=5):
        await session.close()
        if not restore_with_fault(workspace, Undo(), "kill", at):
            break
        session = open_session()
        assert session.undo()["conflicts"] == []
        assert as_git_sees(workspace) == before
        session.redo()
    assert not list(workspace.rglob(".sayso-*"))


@pytest.mark.parametrize("operation", ["merge", "cherry-pick", "rebase"])
def test_undo_names_the_operation_that_it_brings_back(server, workspace, operation):
    shell(workspace, f"! git {operation} side")
    server.call("Bash", {"command": f"git {operation} --abort"}, mode="full")
    assert f"the state of the {operation}" in server.ask("undo")["git"]
