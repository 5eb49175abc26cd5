import os

import pytest

from sayso.sandbox import secret_scan
from sayso.sandbox.stand_ins import NOTE
from sayso.storage import write_private
from support.paths import FIXTURES
from support.shell import git, make_repository, shell_in

pytestmark = pytest.mark.needs("bwrap")


def plant(folder, *names):
    for name in names:
        (folder / name).parent.mkdir(parents=True, exist_ok=True)
        (folder / name).write_text("T=plum7\n")


async def test_secret_files_are_hidden_at_any_depth_and_templates_are_not(sandboxed, workspace):
    make_repository(workspace, {".gitignore": "out/", ".env.example": "T=example\n"})
    plant(workspace, ".env", "out/a/b/.env.local", "a b/\udcff.pem", ".aws/credentials", "envs/dev")
    (workspace / "link").symlink_to(".env")
    (workspace / ".env.dev").symlink_to("envs/dev")

    result = await sandboxed.run("cat .e* link; grep -r T= .; cp .env copy; echo > .env; rm .env")

    assert "plum7" not in str(result) and "T=example" in result["stdout"]
    assert ".env" in result["sandbox"]
    assert (workspace / ".env").read_text() == "T=plum7\n" and (
        workspace / "copy"
    ).read_text() == NOTE


async def test_a_secret_made_between_commands_is_hidden_too(sandboxed, workspace, monkeypatch):
    monkeypatch.setattr(secret_scan, "SETTLED_NANOSECONDS", 0)
    plant(workspace, "a/b/plain")
    await sandboxed.ok("sleep 0.02")
    before = (workspace / "a/b").stat()
    plant(workspace, "a/b/.env")
    os.utime(workspace / "a/b", ns=(before.st_atime_ns, before.st_mtime_ns))

    assert (await sandboxed.run("cat a/b/.env"))["stdout"] == NOTE


async def test_moving_a_folder_or_making_a_repository_uncovers_nothing(workspace, home):
    (home / "config.toml").write_text('secrets.hide = ["conf/live.yml", "vault/"]')
    plant(workspace, "conf/live.yml", "app/.env", "vault/a")
    plant(workspace, "app/.aws/credentials")
    claim = "git update-index --add --cacheinfo 100644,$(git hash-object -w --stdin </dev/null),"

    async with shell_in(workspace) as shell:
        await shell.run("mv conf c; mv vault v")
        await shell.ok(f"mv app b && git init -q && {claim}b/.env && {claim}b/.aws/credentials")
    async with shell_in(workspace) as restarted:
        assert (await restarted.run("grep -r T= .; grep -r T= ."))["stdout"] == ""
        assert (await restarted.run("grep -r T= ."))["stdout"] == ""


async def test_a_file_once_hidden_is_shown_when_the_user_adds_it_to_git(sandboxed, workspace):
    make_repository(workspace, {"test.pem": "old"})
    (workspace / "test.pem").write_text("new")
    record = (FIXTURES / "hidden-1.json").read_bytes()
    record = record.replace(b"/WORKSPACE", bytes(workspace))
    write_private(sandboxed.workspace.state / "hidden.json", record)
    assert (await sandboxed.run("cat test.pem"))["stdout"] == NOTE

    git(workspace, "add", "test.pem")
    assert await sandboxed.ok("cat test.pem; echo er >> test.pem") == "new"
    assert await sandboxed.ok("cat test.pem") == "newer\n"


async def test_tracked_files_are_left_whole_for_a_commit(sandboxed, workspace):
    make_repository(workspace, {"test.pem": "fixture\n", ".aws/task.json": "{}", "a": "1"})
    plant(workspace, ".aws/credentials")

    assert await sandboxed.ok("echo 2 > a; cat test.pem") == "fixture\n"
    await sandboxed.ok("git commit -qam Second && ! grep T= .aws/credentials", sandbox_level="git")

    assert git(workspace, "show", "--name-only", "--format=") == "a\n"


def test_the_user_hears_once_of_a_listed_secret_that_git_tracks(server, workspace, put):
    make_repository(workspace, {"test.pem": "1", "vault/a": "2", "live.txt": "3"})
    put(".sayso/config.toml", '[secrets]\nhide = ["vault/", "live.txt", "new.txt"]')
    put("new.txt", "4")

    first, second = (
        server.call("Bash", {"command": "true"}, conversation="c", call=n) for n in "12"
    )

    assert "from reading live.txt, vault, since git tracks it" in first["notice_to_user"]
    assert "notice_to_user" not in second and "news" not in first


async def test_git_add_all_leaves_out_a_secret_that_is_not_ignored(sandboxed, workspace, tmp_path):
    make_repository(workspace, {"a": "1"})
    (tmp_path / "ignore").write_text("mine")
    git(workspace, "config", "core.excludesFile", tmp_path / "ignore")
    plant(workspace, ".env", "odd [1]*/k.pem", "b", "mine")

    await sandboxed.ok("git add -A && git commit -qm Second", sandbox_level="git")

    assert git(workspace, "ls-files") == "a\nb\n"


async def test_git_can_stash_and_clean_untracked_files_around_what_is_guarded(sandboxed, workspace):
    make_repository(workspace, {"a": "1"})
    plant(workspace, ".env", "new/b")

    await sandboxed.ok("git stash -u && ! test -e new && git stash pop", sandbox_level="git")
    await sandboxed.ok("test -e new/b && git clean -fd")

    assert sorted(os.listdir(workspace)) == [".env", ".git", "a"]

    plant(workspace, "new/b", "c.log")
    (workspace / ".git/info/exclude").write_text(".env\n*.log\n")
    await sandboxed.ok("git -C . clean -fdX && test -e new/b && ! test -e c.log")
    await sandboxed.ok("git clean -f -dx && git status")

    assert sorted(os.listdir(workspace)) == [".env", ".git", "a"]


async def test_a_repositorys_settings_start_no_program_outside(sandboxed, workspace, tmp_path):
    make_repository(workspace, {"test.pem": "fixture"})
    git(workspace, "config", "core.fsmonitor", f"touch {tmp_path}/ran;")
    await sandboxed.ok("true")
    assert not (tmp_path / "ran").exists()


async def test_secrets_above_the_workspace_and_in_the_home_folder_are_hidden(
    workspace, tmp_path, monkeypatch
):
    monkeypatch.setenv("HOME", str(tmp_path / "me"))
    plant(tmp_path, ".env", "me/.ssh/id_ed25519", "me/.cache/huggingface/token", "me/plain")

    async with shell_in(workspace) as shell:
        assert (await shell.run("grep -rl T= .."))["stdout"] == "../me/plain\n"
        assert ".ssh" in (await shell.run("cat ~/.ssh/id_ed25519"))["sandbox"]


async def test_state_and_configuration_are_out_of_reach_inside_the_workspace(
    workspace, monkeypatch
):
    monkeypatch.delenv("SAYSO_HOME")
    monkeypatch.setenv("XDG_STATE_HOME", str(workspace / "state"))
    monkeypatch.setenv("XDG_CONFIG_HOME", str(workspace / "config"))
    plant(workspace, "state/sayso/token.json")

    async with shell_in(workspace) as shell:
        command = "cat state/*/*; mv config c; mkdir -p config/sayso; > config/sayso/config.toml"
        assert (await shell.run(command))["stdout"] == ""

    assert not (workspace / "config/sayso/config.toml").exists()


@pytest.mark.skipif(os.geteuid() != 0, reason="only root can give a folder away")
async def test_another_users_private_folder_does_not_break_roots_sandbox(sandboxed, workspace):
    plant(workspace, "database/base/server.key")
    os.chown(workspace / "database", 999, 999)
    (workspace / "database").chmod(0o700)
    assert await sandboxed.ok("find database") == "database\n"


@pytest.mark.parametrize("limit", ["MAX_SECONDS", "MAX_FINDINGS", "MAX_PATH_BYTES"])
async def test_past_a_limit_a_command_is_refused_rather_than_shown_secrets(
    sandboxed, workspace, monkeypatch, limit
):
    plant(workspace, "deep/.env")
    monkeypatch.setattr(secret_scan, limit, 0)
    assert (await sandboxed.run("cat deep/.env"))["error"].startswith("Not run")
