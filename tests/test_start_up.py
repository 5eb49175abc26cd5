"""Imports are most of the start-up time, so each path loads only what it needs."""

import json
import subprocess
import sys

import pytest

from sayso.loop.user import User

NEVER_AT_START = {
    *("rich", "pygments", "mcp", "acp", "playwright", "distributed", "tree_sitter", "sqlite3"),
    *("numpy", "xllamacpp", "huggingface_hub", "genai_prices", "bs4", "psutil", "regex"),
}
AGENTS, SERVERS = {"openai", "httpx", "prompt_toolkit"}, {"fastapi", "uvicorn", "starlette"}


@pytest.mark.parametrize(
    ("code", "barred"),
    [
        ("import sayso.main", AGENTS | SERVERS | {"asyncio", "pydantic"}),
        ("import sayso.ui.terminal.colour", SERVERS | {"openai", "httpx", "pydantic"}),
        (
            "from sayso.ui.process import *; prepare_process(); import sayso.agent",
            SERVERS | {"openai", "prompt_toolkit"},
        ),
        ("from sayso.server import app", AGENTS),
    ],
)
def test_heavy_imports_wait_until_they_are_needed(code, barred, workspace):
    command = [sys.executable, "-c", f"{code}; import sys; print(*sys.modules)"]
    loaded = set(subprocess.check_output(command, cwd=workspace, text=True).split())
    assert "sayso" in loaded and loaded & (barred | NEVER_AT_START) == set()


@pytest.mark.slow
def test_the_sdk_loads_without_its_typed_models_and_still_has_them():
    code = """
import sys
from sayso.ui.process import prepare_process
prepare_process()
import sayso.models.wire.openai_connection, openai
print(sys.dont_write_bytecode, "openai.types.responses.response" in sys.modules)
print(openai.types.responses.Response.__name__, openai.types.Batch.__name__)
"""
    printed = subprocess.check_output([sys.executable, "-B", "-c", code], text=True)
    assert printed.split() == ["False", "False", "Response", "Batch"]


def test_the_first_request_is_small(make_agent, endpoint):
    endpoint.script("Hello.")
    agent = make_agent()
    agent.set_user(User(answer=print))  # as in the terminal, where every tool is listed
    agent.chat("Hi")
    assert len(json.dumps(endpoint.requests[0], separators=(",", ":"))) < 11_000
