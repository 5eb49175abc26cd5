import json
import os
import pwd
import shutil
import subprocess
import sys
import tempfile
import zipfile
from pathlib import Path

import pytest

pytestmark = pytest.mark.needs("bwrap")

OWN_PORT = """
import socket
def test_own_port(tmp_path):
    with socket.create_server(("localhost", 0)) as server:
        socket.create_connection(server.getsockname()).close()
"""
# The interpreter and the checkout may lie in root's home, so all is loaded before the drop.
AS_NOBODY = """
import asyncio, concurrent.futures.thread, encodings.utf_8_sig, json, os, shutil, sys
from pathlib import Path
from sayso.sandbox import network
from support.shell import shell_in
import dotenv, encodings.idna, sayso.sandbox.gateway, tree_sitter, tree_sitter_bash
import sayso.toolbox.shell.git.broker, sayso.toolbox.shell.hosts, sayso.toolbox.shell.trees

network.HOLDER = shutil.copy(network.HOLDER, Path.home())
os.setgroups([]); os.setgid(int(sys.argv[1])); os.setuid(int(sys.argv[1]))
if not os.access(sys.executable, os.X_OK):
    sys.executable = shutil.which("python3", path=os.defpath)

async def main():
    async with shell_in(Path.cwd()) as shell:
        results = [await shell.run(c, sandbox_level="local-git") for c in sys.argv[2:]]
        print(json.dumps([*results, await shell.run("sleep 99", timeout=200)]))
asyncio.run(main())
"""


@pytest.mark.slow
async def test_pytest_runs_a_test_that_opens_its_own_port(sandboxed, workspace, monkeypatch):
    monkeypatch.setenv("PYTEST_DISABLE_PLUGIN_AUTOLOAD", "1")
    (workspace / "test_port.py").write_text(OWN_PORT)
    assert "1 passed" in await sandboxed.ok(f"{sys.executable} -m pytest -q")


@pytest.mark.needs("gcc")
async def test_a_compiler_works(sandboxed, workspace):
    (workspace / "a.c").write_text("int main(void) { return 5; }")
    assert (await sandboxed.run("gcc a.c && ./a.out"))["exit_code"] == 5


@pytest.mark.slow
@pytest.mark.needs("uv")
async def test_uv_runs_from_a_warm_cache_and_leaves_it_alone(
    sandboxed, workspace, tmp_path, monkeypatch, as_if_installed
):
    wheel = tmp_path / "tiny-1-py3-none-any.whl"
    with zipfile.ZipFile(wheel, "w") as files:
        files.writestr("tiny.py", "print('tiny')")
        files.writestr("tiny-1.dist-info/METADATA", "Metadata-Version: 2.1\nName: tiny\nVersion: 1")
        files.writestr("tiny-1.dist-info/WHEEL", "Wheel-Version: 1.0\nRoot-Is-Purelib: true")
        files.writestr("tiny-1.dist-info/RECORD", "")
    project = f'[project]\nname = "p"\nversion = "1"\ndependencies = ["tiny @ {wheel.as_uri()}"]'
    (workspace / "pyproject.toml").write_text(project)
    monkeypatch.setenv("UV_CACHE_DIR", str(tmp_path / "cache"))
    monkeypatch.setenv("UV_PYTHON", sys.executable)
    await sandboxed.ok("uv sync --offline && rm -r .venv", sandbox_level="none")

    assert await sandboxed.ok("uv run python -m tiny && touch $UV_CACHE_DIR/new") == "tiny\n"
    assert not (tmp_path / "cache/new").exists()

    as_if_installed(workspace / ".venv")
    assert await sandboxed.ok("uv run python -m tiny && ! touch .venv/new") == "tiny\n"


@pytest.mark.slow
@pytest.mark.skipif(os.geteuid() != 0, reason="the other tests already run as an ordinary user")
def test_the_sandbox_works_for_an_ordinary_user():
    nobody = pwd.getpwnam("nobody").pw_uid
    commands = [
        "git init -q && echo x > f && git add f && "
        "id -u && c=${XDG_CACHE_HOME:-~/.cache} && mkdir -p $c/new",
        "cat .env; chmod 700 shut; cat shut/.env; touch ../z; rm -rf .git",
    ]
    with tempfile.TemporaryDirectory() as name:
        home, project = Path(name), Path(name, "project")
        for folder in (project / "shut", home / ".cache"):
            folder.mkdir(parents=True)
        for secret in (".env", "shut/.env"):
            (project / secret).write_text("T=plum7")
        for path in (home, *home.rglob("*")):
            shutil.chown(path, nobody, nobody)
        (project / "shut").chmod(0o600)
        tests = str(Path(__file__).parents[1])
        variables = {
            "HOME": name,
            "PATH": f"{Path(shutil.which('bwrap')).parent}:{os.defpath}",
            "PYTHONPATH": tests,
        }
        program = [sys.executable, "-c", AS_NOBODY, str(nobody), *commands]

        made, fenced, slow = json.loads(
            subprocess.check_output(program, cwd=project, env=variables)
        )

        assert made == {"stdout": f"{nobody}\n", "stderr": "", "exit_code": 0}
        assert (project / "f").stat().st_uid == nobody and not (home / ".cache/new").exists()
        assert "plum7" not in fenced["stdout"] and not (home / "z").exists()
        assert (project / ".git/HEAD").exists() and "Timed out" in slow["error"]
