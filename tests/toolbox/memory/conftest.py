import asyncio
import shutil

import pytest

from sayso.settings import load_settings
from sayso.ui.context import Context
from sayso.ui.frontend import Frontend
from sayso.ui.slash import handle_line
from support.paths import FIXTURES
from support.serving import TOKEN


class Unattended(Frontend):
    can_ask = False


@pytest.fixture
def folder(server):
    return server.settings.workspace_state / "memory"


@pytest.fixture
def stored(folder):
    shutil.copytree(FIXTURES / "memory-1", folder)


@pytest.fixture
def command(workspace, server, capsys):
    """Runs a /command, and gives its status and all that it printed."""

    async def run(line, model):
        settings = load_settings(workspace, server_url=server.url, server_token=TOKEN)
        context = Context(settings, Unattended())
        if model:
            context.agent.model = model
        try:
            return await handle_line(context, line), "".join(capsys.readouterr())
        finally:
            await context.close()

    return lambda line, model=None: asyncio.run(run(line, model))
