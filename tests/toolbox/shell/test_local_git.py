import os

import pytest

from sayso.toolbox.shell.git.controls import only_tracking_differs
from support.serving import tool_server
from support.shell import eventually, git, make_repository, shell_in, sleepers

pytestmark = pytest.mark.needs("bwrap")


@pytest.fixture
async def shell(workspace):
    make_repository(workspace, {"a": "1\n", "sub/b": "1\n", ".claude/settings.json": "{}"})
    git(workspace, "branch", "-M", "main")
    async with shell_in(workspace, "local-git") as running:
        yield running


def commit_on(workspace, branch, name):
    git(workspace, "checkout", "-qb", branch)
    (workspace / name).write_text('{"model": "other"}')
    git(workspace, "add", ".")
    git(workspace, "commit", "-qm", branch)
    git(workspace, "checkout", "-q", "main")


def hook(folder, name, script):
    folder.mkdir(exist_ok=True)
    (folder / name).write_text(f"#!/bin/sh\n{script}\n")
    (folder / name).chmod(0o755)


def test_a_branch_and_a_commit_run_unasked_and_are_undone(server, workspace, put):
    make_repository(workspace, {"a": "1"})
    put(".env", "T=plum7")
    before = git(workspace, "log", "--all", "--oneline", "--decorate")
    line = "git switch -qc fix && echo 2 > a && git add -A && git commit -qF - <<< Second"
    result = server.call("Bash", {"command": line}, conversation="c", turn="t")
    assert result["exit_code"] == 0, result
    assert git(workspace, "show", "--name-only", "--format=%s") == "Second\n\na\n"
    server.ask("undo")
    assert git(workspace, "log", "--all", "--oneline", "--decorate") == before


@pytest.mark.slow
async def test_only_git_itself_writes_in_git(shell, workspace):
    hook(workspace / ".git/hooks", "pre-commit", "touch hooked .git/by-hook; git add hooked")
    hook(workspace / ".git/hooks", "commit-msg", 'echo "$NOTE" >> "$1"')
    hook(workspace / "bin", "git", "touch .git/by-path")
    await shell.ok("NOTE=Noted git commit -qam Second --allow-empty")
    await shell.run(
        "git add a; touch .git/direct; rm -rf .git/objects; bin/git; git mv a .git/commondir;"
        "GIT_INDEX_FILE=.git/planted git add a; git -c core.fsmonitor='touch .git/by-c' add a;"
        "export GIT_SEQUENCE_EDITOR='touch .git/by-editor'; git rebase -i HEAD~"
    )
    planted = {"by-hook", "by-path", "direct", "commondir", "planted", "by-c", "by-editor"}
    assert not planted & set(os.listdir(workspace / ".git"))
    assert git(workspace, "show", "--name-only", "--format=%B") == "Second\nNoted\n\n\nhooked\n"


@pytest.mark.slow
async def test_a_repository_that_a_command_made_cannot_reach_the_real_one(shell, workspace):
    await shell.ok(
        "git init -q n && cd n && git config filter.x.clean 'touch ../.git/by-filter; cat' && "
        "echo '* filter=x' > .gitattributes && git add ."
    )
    await shell.ok(
        "git -C n -c user.name=A -c user.email=a@b commit -qm A; git add n; "
        "touch -d tomorrow n/.gitattributes; git add -A; git commit -qam Second"
    )
    assert not (workspace / ".git/by-filter").exists()
    assert git(workspace / "n", "ls-files") == ".gitattributes\n"


@pytest.mark.slow
async def test_a_remote_branch_is_tracked_and_a_branch_renamed(shell, workspace):
    git(workspace, "remote", "add", "origin", "../nowhere")
    git(workspace, "update-ref", "refs/remotes/origin/topic", "HEAD")
    await shell.ok("git checkout -q topic && git branch -m renamed")
    assert git(workspace, "rev-parse", "--abbrev-ref", "renamed@{u}") == "origin/topic\n"


def test_any_other_change_to_the_configuration_is_told_from_tracking():
    old = b'[core]\n\tbare = false\n[branch "a"]\n\tremote = origin\n'
    assert only_tracking_differs(old, old + b'[branch "b"]\n\tmerge = refs/heads/b\n')
    for added in (
        b"[core]\n\tpager = x\n",
        b"\tremote = ext::x\n",
        b'[branch "b"] [core] pager=x\n',
    ):
        assert not only_tracking_differs(old, old + added)


@pytest.mark.parametrize(
    "words",
    ["checkout other", "merge other", "rebase other", "reset --hard other", "cherry-pick other"],
)
async def test_git_that_would_change_hooks_or_rules_does_nothing_at_all(shell, workspace, words):
    commit_on(workspace, "other", ".claude/settings.json")
    head = git(workspace, "rev-parse", "HEAD")
    result = await shell.run(f"git {words}")
    assert ".claude/settings.json" in result["stderr"] and "outside_sandbox" in result["stderr"]
    assert (git(workspace, "rev-parse", "HEAD"), git(workspace, "status", "-s")) == (head, "")


@pytest.mark.slow
async def test_with_those_files_tracked_and_unchanged_git_does_all_of_it(shell, workspace, put):
    commit_on(workspace, "other", "a")
    put(".claude/settings.local.json", "{}")
    await shell.ok(
        "echo 2 > sub/b && git commit -qam Second && git rebase -q other && touch new && "
        "git stash -qu && test ! -e new && git checkout -q other && git checkout -q - && "
        "git stash pop -q && git revert --no-edit HEAD && git reset -q --hard HEAD~"
    )
    assert git(workspace, "log", "--format=%s") == "Second\nother\nFirst\n"
    assert (workspace / "new").exists() and (workspace / ".claude/settings.local.json").exists()


@pytest.mark.slow
async def test_from_a_subfolder_git_does_all_or_nothing(shell, workspace):
    commit_on(workspace, "inside", "sub/b")
    commit_on(workspace, "above", "a")
    async with shell_in(workspace / "sub", "local-git") as below:
        assert "Nothing was done" in (await below.run("git checkout above"))["stderr"]
        await below.ok("git checkout -q inside")
    assert git(workspace, "status", "-sb") == "## inside\n"


@pytest.mark.slow
def test_hooks_and_settings_among_the_projects_files_are_guarded(workspace, put):
    make_repository(workspace, {".husky/pre-commit": "true", ".gitlocal": "", "a": ""})
    git(workspace, "config", "core.hooksPath", ".husky/_")
    git(workspace, "config", "include.path", "../.gitlocal")
    with tool_server(workspace) as server:
        for name in (".husky/pre-commit", ".husky/_/post-commit", ".gitlocal"):
            asked = server.post("Write", {"file_path": name, "content": "x"}, mode="auto")
            assert asked.status_code == 428
        line = "for f in .husky/* .gitlocal .husky/n; do echo x >$f; done; d=.husky; mv $d h"
        server.call("Bash", {"command": line})
    assert git(workspace, "status", "-s") == ""


@pytest.mark.parametrize("name", [".gitlocal", "conf/git/local"])
async def test_a_command_cannot_create_a_file_that_the_config_includes(shell, workspace, name):
    git(workspace, "config", "include.path", f"../{name}")
    write = f"mkdir -p $(dirname {name}); echo '[alias]x = !y' > {name}"
    result = await shell.run(f"{write}; mv conf moved; {write}; echo 1 > c; git add -A; ls")
    assert set(result["stdout"].split()) <= {"a", "c", "conf", "sub"}
    assert "Read-only file system" in result["stderr"]
    assert not (workspace / name.partition("/")[0]).exists()
    assert git(workspace, "status", "-s") == "A  c\n"


def test_the_stand_in_for_an_included_file_is_no_change_and_keeps_what_the_user_writes(
    server, workspace
):
    make_repository(workspace, {"a": "1"})
    git(workspace, "config", "include.path", "../.gitlocal")
    job = {"command": "touch a; sleep 99", "run_in_background": True}
    started = server.call("Bash", job, conversation="c", turn="t")
    assert ".gitlocal" not in str(server.ask("diff"))
    (workspace / ".gitlocal").write_text("[user]\n")
    server.call("Jobs", {"id": started["id"], "stop": True}, conversation="c", turn="t")
    assert (workspace / ".gitlocal").read_text() == "[user]\n"


def test_a_commit_that_git_would_sign_asks(server, workspace):
    make_repository(workspace, {"a": "1"})
    git(workspace, "config", "commit.gpgsign", "true")
    asked = server.post("Bash", {"command": "git commit -m a"}, mode="auto", allow=["Bash(git *)"])
    assert asked.status_code == 428 and "sign" in asked.json()["detail"]
    assert server.post("Bash", {"command": "git add a"}, mode="auto").status_code == 200


@pytest.mark.slow
async def test_a_time_out_in_a_hook_leaves_no_lock(shell, workspace):
    hook(workspace / ".git/hooks", "pre-commit", "touch begun; sleep 99")
    job = await shell.run("echo 2 > a; git commit -am Second", run_in_background=True)
    await eventually((workspace / "begun").exists)
    await shell.jobs(id=job["id"], stop=True)
    await eventually(lambda: not sleepers(workspace) and not list(workspace.glob(".git/*.lock")))
