import asyncio
import os
import shutil
import socket
from pathlib import Path

import pytest

from sayso.sandbox import setup
from sayso.sandbox.layout import Layout
from sayso.sandbox.seatbelt import Seatbelt
from sayso.sandbox.secret_scan import Findings
from sayso.settings import load_settings
from sayso.workspace.workspace import Workspace
from support.serving import tool_server
from support.shell import eventually, git, make_repository, shell_in

pytestmark = pytest.mark.needs("bwrap")


async def test_writes_reach_the_workspace_and_nothing_beside_it(sandboxed, workspace):
    (workspace / "out").symlink_to(workspace.parent)

    result = await sandboxed.run("echo x > f; echo x > ../z; echo x > out/z")

    assert (workspace / "f").read_text() == "x\n" and not (workspace.parent / "z").exists()
    assert "outside_sandbox" in result["sandbox"]


async def test_a_read_only_command_writes_nothing(sandboxed, workspace):
    result = await sandboxed.run("tee z <<< a", sandbox_level="read-only")
    assert result["stdout"] == "a\n" and list(workspace.iterdir()) == []


async def test_an_ordinary_failure_is_not_blamed_on_the_sandbox(sandboxed):
    assert "sandbox" not in await sandboxed.run("touch plain; ./plain; cat $PWD/missing")


async def test_the_temp_folder_is_private_and_lasts_between_commands(sandboxed):
    path = (await sandboxed.ok("mktemp")).strip()
    await sandboxed.ok(f"test -f {path}")
    assert not Path(path).exists()


async def test_this_machines_ports_are_out_of_reach(sandboxed):
    with socket.create_server(("127.0.0.1", 0)) as listener:
        result = await sandboxed.run(f"true </dev/tcp/127.0.0.1/{listener.getsockname()[1]}")
    assert result["exit_code"] == 1 and "Network(localhost:" in result["sandbox"]


async def test_a_command_has_no_capabilities_and_sees_no_other_process(sandboxed):
    assert "CapEff:\t0000000000000000" in await sandboxed.ok("cat /proc/self/status")
    assert await sandboxed.ok("cd /proc; echo [0-9]*") == "1 2\n"


@pytest.mark.parametrize("sandbox_level", ["workspace", "git"])
async def test_git_hooks_and_config_stay_as_they_are(sandboxed, workspace, sandbox_level):
    make_repository(workspace, {"a": "1"})
    shutil.rmtree(workspace / ".git/hooks", ignore_errors=True)
    config = (workspace / ".git/config").read_text()

    for command in ("mv .git g", "mkdir -p .git/hooks; touch .git/hooks/x", "git config a.b c"):
        assert "sandbox" in await sandboxed.run(command, sandbox_level=sandbox_level)

    assert (workspace / ".git/config").read_text() == config
    assert not list(workspace.glob(".git/hooks/*"))


async def test_history_outlasts_rm_rf_at_any_depth(sandboxed, workspace):
    make_repository(workspace, {"a": "1"})
    make_repository(workspace / "vendor/lib", {"b": "2"})

    assert (await sandboxed.run("rm -rf .git vendor"))["exit_code"] == 1

    assert "First" in git(workspace, "log") and "First" in git(workspace / "vendor/lib", "log")


@pytest.mark.parametrize("place", ["top", "subfolder", "worktree"])
async def test_git_reads_freely_and_commits_only_with_leave(tmp_path, workspace, place):
    make_repository(workspace, {"a": "1", "subfolder/a": "1"})
    git(workspace, "worktree", "add", "-q", tmp_path / "worktree")
    folder = {"top": workspace, "subfolder": workspace / place}.get(place, tmp_path / place)
    commit = "git commit -qam Second"

    async with shell_in(folder) as shell:
        assert await shell.ok("echo 2 > a; git status -s") == " M a\n"
        assert "sandbox" in await shell.run(commit)
        await shell.ok(commit, sandbox_level="git")
        assert "sandbox" in await shell.run("git config a.b c", sandbox_level="git")
        if place == "worktree":
            assert "sandbox" in await shell.run("echo gitdir: x > .git", sandbox_level="git")

    assert git(folder, "log", "--format=%s") == "Second\nFirst\n"


async def test_a_nested_git_file_opens_no_other_repository(sandboxed, workspace, tmp_path):
    make_repository(tmp_path / "other", {"a": "1"})
    await sandboxed.ok(f"mkdir n; echo gitdir: {tmp_path}/other/.git > n/.git")
    assert "sandbox" in await sandboxed.run("git -C n tag t", sandbox_level="git")


@pytest.mark.parametrize("exists", [True, False])
async def test_sayso_s_folder_cannot_be_written_or_made(sandboxed, workspace, exists):
    if exists:
        (workspace / ".sayso").mkdir()

    result = await sandboxed.run("rmdir .sayso; mkdir -p .sayso; echo x > .sayso/config.toml")

    assert "sandbox" in result
    assert [path.name for path in workspace.rglob("*")] == [".sayso"] * exists


async def test_hooks_and_mcp_servers_cannot_be_changed(sandboxed, workspace):
    (workspace / ".claude").mkdir()
    (workspace / ".mcp.json").write_text("{}")
    assert (
        await sandboxed.ok("echo > .mcp.json; touch .claude/a; cat .mcp.json .claude/*; :") == "{}"
    )


async def test_sayso_s_folder_stays_guarded_when_another_command_ends(sandboxed, workspace):
    command = "touch begun; until [ -e go ]; do sleep 0.01; done; mkdir -p .sayso/x"
    slow = asyncio.ensure_future(sandboxed.run(command))
    await eventually((workspace / "begun").exists)
    await sandboxed.ok("true")
    (workspace / "go").touch()

    assert "sandbox" in await slow and not (workspace / ".sayso").exists()


async def test_the_running_code_cannot_be_changed_or_moved(sandboxed, workspace, as_if_installed):
    for folder in (".venv", "src/sayso"):
        (workspace / folder).mkdir(parents=True)
    (workspace / "tools.py").touch()
    (workspace / "src/sayso/tools.py").symlink_to("../../tools.py")
    as_if_installed(workspace / ".venv", workspace / "src/sayso")

    for command in ("touch .venv/x.pth", "touch src/sayso/x", "echo >> tools.py", "mv src s"):
        assert "sandbox" in await sandboxed.run(command)
    await sandboxed.ok("touch src/other.py")


async def test_with_no_sandbox_a_fenced_command_does_not_run(sandboxed, workspace, monkeypatch):
    monkeypatch.setenv("PATH", str(workspace))
    error = (await sandboxed.run("echo > f"))["error"]
    assert "apt install bubblewrap" in error and "outside_sandbox" in error
    assert list(workspace.iterdir()) == []

    monkeypatch.setenv("PATH", os.defpath)
    assert "ran with no sandbox" in (await sandboxed.run("true", sandbox_level="none"))["sandbox"]


async def test_programs_in_the_workspace_are_never_run_outside(workspace, tmp_path, monkeypatch):
    make_repository(workspace, {"test.pem": "fixture"})
    (workspace / "bin").mkdir()
    for name in ("git", "bwrap", "nsenter", "rm"):
        (workspace / "bin" / name).write_text(f"#!/bin/sh\n: > {tmp_path}/ran")
        (workspace / "bin" / name).chmod(0o755)
    monkeypatch.setenv("PATH", f"{workspace}/bin:bin", prepend=":")

    async with shell_in(workspace) as shell:
        assert await shell.ok("cat test.pem") == "fixture"

    assert not (tmp_path / "ran").exists()


async def test_an_older_bubblewrap_works_with_a_cache_of_its_own(sandboxed, tmp_path, monkeypatch):
    older = f'case "$*" in *--overlay-src*) exit 1; esac; exec {shutil.which("bwrap")} "$@"'
    (tmp_path / "bwrap").write_text(f"#!/bin/sh\n{older}")
    (tmp_path / "bwrap").chmod(0o755)
    monkeypatch.setenv("PATH", str(tmp_path), prepend=":")
    monkeypatch.setenv("XDG_CACHE_HOME", str(tmp_path))

    await sandboxed.ok("mkdir -p $XDG_CACHE_HOME/new")

    assert not (tmp_path / "new").exists()


def test_the_agent_is_told_whether_the_sandbox_works_and_why_not(workspace, tmp_path, monkeypatch):
    with tool_server(workspace) as server:
        assert server.ask("sandbox") == {"available": True, "name": "bubblewrap", "problem": ""}

    (tmp_path / "bwrap").write_text("#!/bin/sh\necho 'bwrap: No permissions' >&2; exit 1")
    (tmp_path / "bwrap").chmod(0o755)
    monkeypatch.setenv("PATH", str(tmp_path), prepend=":")
    with tool_server(workspace) as server:
        status = server.ask("sandbox")
    assert not status["available"]
    assert "No permissions" in status["problem"] and "user namespaces" in status["problem"]


def test_the_macos_profile_denies_a_secret_after_it_allows_the_workspace(workspace):
    secret = workspace / '") (allow default) ;.pem'
    secret.touch()
    layout = Layout(
        Workspace(load_settings(workspace)), "workspace", Findings({secret: False}), Path("/temp")
    )

    _, _, profile, *parameters, _ = Seatbelt(Path("/temp"), "").wrapper(layout, None)

    names = {word.partition("=")[2]: word.partition("=")[0][2:] for word in parameters}
    allowed = f'(allow file-read* file-write* (subpath (param "{names[str(workspace)]}")))'
    denied = f'(deny file-read* file-write* (subpath (param "{names[str(secret)]}")))'
    assert profile.index(allowed) < profile.index(denied) and "allow default" not in profile


def test_the_macos_profile_gives_plan_mode_only_the_proxys_port(workspace):
    layout = Layout(Workspace(load_settings(workspace)), "read-only", Findings(), Path("/temp"))
    profile = Seatbelt(Path("/temp"), "").wrapper(layout, None, [3128])[2]
    assert '"localhost:3128"' in profile and "localhost:*" not in profile
    assert "com.apple.bsd.dirhelper" in profile and profile.count("(") == profile.count(")")


async def test_where_no_proc_can_be_mounted_commands_get_an_empty_one(
    sandboxed, tmp_path, monkeypatch
):
    refusal = 'echo "bwrap: Can\'t mount proc on /newroot/proc: Operation not permitted" >&2'
    masked = f'case "$*" in *--proc*) {refusal}; exit 1; esac; exec {shutil.which("bwrap")} "$@"'
    (tmp_path / "bwrap").write_text(f"#!/bin/sh\n{masked}")
    (tmp_path / "bwrap").chmod(0o755)
    monkeypatch.setenv("PATH", str(tmp_path), prepend=":")
    assert await sandboxed.ok("ls /proc; touch f") == ""


def test_the_fix_for_no_namespaces_fits_the_machine(put, monkeypatch):
    complaint = "bwrap: setting up uid map: Permission denied"
    monkeypatch.setattr(setup, "APPARMOR_SWITCH", put("switch", "1\n"))
    monkeypatch.setattr(setup, "CONTAINER_MARKS", ())
    assert "Ubuntu 24.04" in setup.fix_for(complaint)
    assert "Ubuntu" not in setup.fix_for("bwrap: No space left on device")
    monkeypatch.setattr(setup, "CONTAINER_MARKS", (put(".dockerenv", ""),))
    assert "seccomp=unconfined" in setup.fix_for(complaint)


async def test_a_rename_into_tmp_is_explained_with_a_way_that_works(sandboxed, put):
    put("a", "")
    rename = "python3 -c \"import os, tempfile; os.rename('a', tempfile.mkdtemp() + '/a')\""
    assert "Set TMPDIR" in (await sandboxed.run(rename))["sandbox"]
    assert (await sandboxed.run(f"TMPDIR=$PWD {rename}"))["exit_code"] == 0
