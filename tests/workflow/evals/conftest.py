import os
import sys
from contextlib import ExitStack
from types import SimpleNamespace

import pytest

from sayso.http.identity import Address
from sayso.main import main
from support.serving import TOKEN, tool_server


@pytest.fixture(autouse=True)
def plain_python(monkeypatch):
    """A version manager's python3 is a shell script, which is slow to start."""
    folder = os.path.dirname(os.path.realpath(sys.executable))
    monkeypatch.setenv("PATH", f"{folder}{os.pathsep}{os.environ['PATH']}")


@pytest.fixture
def in_process(monkeypatch):
    """Each task's real server runs on a thread, where it starts at once and can be broken."""

    def start(settings, variables):
        running = ExitStack()
        with monkeypatch.context() as child:
            child.setenv("SAYSO_HOME", variables["SAYSO_HOME"])
            server = running.enter_context(tool_server(settings.workspace, wait=True))
        return SimpleNamespace(
            settings=settings,
            draft=None,
            address=Address(server.url, TOKEN),
            revive=lambda unreachable: False,
            close=lambda: None,
            wait=running.close,
        )

    monkeypatch.setenv("PYTHONDONTWRITEBYTECODE", "1")
    monkeypatch.setattr("sayso.workflow.evals.workspace.ToolServer", start)


@pytest.fixture
def sayso_eval(workspace, monkeypatch, capsys):
    """Runs `sayso eval` in this process, and gives its status, stdout and stderr."""
    monkeypatch.chdir(workspace)
    return lambda *words: (main(["eval", *map(str, words)]), *capsys.readouterr())


@pytest.fixture
def suite(workspace):
    """Two tasks, each of which passes if the answer is "done"."""
    (folder := workspace / "tasks").mkdir()
    for name in ("first", "second"):
        (folder / f"{name}.toml").write_text(
            f'prompt = "The {name} task."\ncheck = \'assert answer == "done"\'\n'
        )
    return folder
