import os
import shutil
import subprocess
import sys
import textwrap
from contextlib import ExitStack
from pathlib import Path

import pytest
from hypothesis import settings as hypothesis_settings

from sayso import Agent
from sayso.settings import load_settings
from sayso.settings.options import OPTIONS
from support.scripts import ScriptedEndpoint
from support.serving import THREADS, TOKEN, serving, tool_server

hypothesis_settings.register_profile("seeded", derandomize=True, deadline=None, database=None)
hypothesis_settings.load_profile("seeded")


def pytest_runtest_setup(item):
    for marker in item.iter_markers("needs"):
        for program in marker.args:
            if not shutil.which(program):
                stop = pytest.fail if os.environ.get("CI") else pytest.skip
                stop(f"{program} is not installed")


def pytest_sessionfinish():
    for thread in THREADS:
        thread.join(10)


@pytest.fixture(autouse=True)
def home(tmp_path_factory, monkeypatch):
    """Keep every test away from the user's own settings, keys and state."""
    for option in OPTIONS.values():
        if option.variable:
            monkeypatch.delenv(option.variable, raising=False)
    # A test's own `uv run` would otherwise empty the environment that the tests run in.
    monkeypatch.delenv("UV_PROJECT_ENVIRONMENT", raising=False)
    monkeypatch.setenv("SAYSO_LANGUAGE_SERVERS", "false")  # whichever this machine has
    folder = tmp_path_factory.mktemp("home")
    monkeypatch.setenv("SAYSO_HOME", str(folder))
    monkeypatch.setattr("sayso.settings.places.HOME", folder)
    monkeypatch.setenv("CLAUDE_CONFIG_DIR", str(folder.with_name(f"{folder.name}-claude")))
    return folder


@pytest.fixture
def claude_home(home):
    """Where the user's Claude Code set-up is looked for, in place of ~/.claude."""
    return Path(os.environ["CLAUDE_CONFIG_DIR"])


@pytest.fixture
def workspace(tmp_path):
    folder = tmp_path.resolve() / "project"
    folder.mkdir()
    return folder


@pytest.fixture
def server(workspace):
    """The real tool server, for `workspace`."""
    with tool_server(workspace) as running:
        yield running


@pytest.fixture
def make_agent(workspace, server):
    """Builds agents that use `server`. Extra arguments are settings."""
    with ExitStack() as agents:

        def make(model=None, *, approve=None, resume=None, **flags):
            settings = load_settings(workspace, server_url=server.url, server_token=TOKEN, **flags)
            agent = Agent(model, approve=approve, resume=resume, settings=settings)
            return agents.enter_context(agent)

        yield make


@pytest.fixture
def endpoint(monkeypatch):
    """A scripted model over HTTP, which the environment points to."""
    scripted = ScriptedEndpoint()
    with serving(scripted.app) as scripted.url:
        for name, value in scripted.variables.items():
            monkeypatch.setenv(name, value)
        yield scripted


@pytest.fixture
def sayso(workspace):
    """Runs the real program in `workspace`, with no terminal. Each run costs about a second."""

    def run(*arguments, input=""):
        command = [sys.executable, "-m", "sayso.main", *arguments]
        return subprocess.run(
            command, cwd=workspace, input=input, capture_output=True, text=True, timeout=90
        )

    return run


@pytest.fixture
def put(workspace):
    """Writes a file, by its path from the workspace or its whole path."""

    def write(name, text):
        path = workspace / name
        path.parent.mkdir(parents=True, exist_ok=True)
        path.write_bytes(textwrap.dedent(text).encode())
        return path

    return write
