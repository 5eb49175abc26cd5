from argparse import Namespace

import pytest

from sayso.settings import load_settings
from sayso.ui.commands.doctor import doctor
from sayso.ui.context import Context
from sayso.ui.frontend import Frontend
from support.providers import Gemini, Ollama
from support.scripts import call
from support.serving import TOKEN


@pytest.fixture
def examine(workspace, server, capsys):
    """Gives the exit status, and each subject's line."""

    async def run(**flags):
        flags = {"server_url": server.url, "server_token": TOKEN} | flags
        context = Context(load_settings(workspace, **flags), Frontend())
        status = await doctor(context, Namespace())
        await context.close()
        return status, {line[6:17].strip(): line for line in capsys.readouterr().out.splitlines()}

    return run


async def test_a_sound_set_up_passes_every_check(start, examine):
    start(Gemini).script(call("get_nanotime"), "Late.")
    status, lines = await examine(model="gemini")
    sound = ["key", "model", "tool call", "window", "server"]
    assert status == 0 and list(lines) == [*sound, "sandbox", "rg", "Chromium"]
    assert all(lines[subject].startswith("ok") for subject in sound)


async def test_with_no_model_the_rest_is_still_checked(examine):
    status, lines = await examine()
    assert status == 2 and "OPENAI_API_KEY" in lines["model"] and lines["server"].startswith("ok")


async def test_a_wrong_key_and_a_wrong_token_are_both_named(start, examine, monkeypatch):
    start(Gemini)
    monkeypatch.setenv("MOCK_KEY", "plum7")
    status, lines = await examine(model="gemini", server_token="wrong")
    assert status == 1 and "Check MOCK_KEY" in lines["model"] and "plum7" not in lines["model"]
    assert lines["server"].startswith("FAIL") and "token" in lines["server"]


async def test_a_model_that_calls_nothing_and_ollama_s_small_window_get_their_fixes(start, examine):
    mock = start(Ollama)
    mock.window = 4096
    mock.script("About noon.")
    status, lines = await examine(model="ollama", context_window=32000)
    assert status == 1 and "SAYSO_TOOL_CALLS" in lines["tool call"]
    assert "4,096" in lines["window"] and "OLLAMA_CONTEXT_LENGTH" in lines["window"]


async def test_a_missing_program_is_a_warning_with_its_fix(examine, monkeypatch):
    monkeypatch.setenv("PATH", "")
    _, lines = await examine()
    assert lines["rg"].startswith("warn") and "ripgrep" in lines["rg"]
    assert lines["sandbox"].startswith("warn")
