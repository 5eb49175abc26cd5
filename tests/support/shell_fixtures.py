import pytest

from sayso.toolbox.shell import tools as shell_tools
from sayso.workspace.executables import running_code
from support.shell import shell_in


@pytest.fixture(autouse=True)
def brief_start_up(monkeypatch):
    monkeypatch.setattr(shell_tools, "START_UP_SECONDS", 0.05)


@pytest.fixture(params=["none", pytest.param("workspace", marks=pytest.mark.needs("bwrap"))])
async def shell(request, workspace):
    """For what must hold in the sandbox and out of it."""
    async with shell_in(workspace, request.param) as running:
        yield running


@pytest.fixture
def as_if_installed(monkeypatch):
    """Makes out that sayso runs from this environment, and this package."""

    def move(environment, package=None):
        monkeypatch.setattr("sys.prefix", str(environment))
        if package:
            monkeypatch.setattr(
                "sayso.workspace.executables.__file__", f"{package}/workspace/executables.py"
            )
        running_code.cache_clear()

    yield move
    running_code.cache_clear()


@pytest.fixture
async def bare(workspace):
    async with shell_in(workspace, "none") as running:
        yield running


@pytest.fixture
async def sandboxed(workspace):
    async with shell_in(workspace) as running:
        yield running
