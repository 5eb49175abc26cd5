import json
import sys
from contextlib import ExitStack
from pathlib import Path

import pytest

import support
from sayso import Agent
from sayso.settings import load_settings
from support.serving import TOKEN, tool_server

STUB = str(Path(support.__file__).with_name("mcp_stub.py"))


@pytest.fixture
def stub():
    """The entry for a server with the habits that support/mcp_stub.py knows."""
    return lambda *habits, **more: {
        "command": sys.executable,
        "args": ["-S", STUB, *habits],
        **more,
    }


@pytest.fixture
def serve(workspace, home):
    """Starts a tool server, with these entries in the user's list."""
    with ExitStack() as running:

        def start(entries=None, **flags):
            if entries:
                (home / "mcp.json").write_text(json.dumps({"mcpServers": entries}))
            return running.enter_context(tool_server(workspace, **flags))

        yield start


@pytest.fixture
def agent_of(workspace):
    with ExitStack() as agents:

        def make(server, model, approve=None):
            settings = load_settings(workspace, server_url=server.url, server_token=TOKEN)
            return agents.enter_context(Agent(model, approve=approve, settings=settings))

        yield make
