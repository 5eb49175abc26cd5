import json

import pytest

from sayso.settings import load_settings, trust
from sayso.settings.withheld import what_trust_allows
from sayso.storage import write_document

# What the first release worked out for the `released` folder.
RELEASED_FINGERPRINT = "6cefb50f8d10e3d637dd00d3d9f1f89f1e11bb686641fe07e6d175be3652c9ef"
HOOKS = {
    "PreToolUse": [
        {"matcher": "*", "hooks": [{"command": "a", "if": "Bash", "onFailure": "block"}]},
        {"matcher": "Edit ", "hooks": [{"command": "b", "args": ["c"], "timeout": 5}]},
    ],
    "SessionStart": [{"hooks": [{"command": "d"}, {"type": "prompt", "prompt": "e"}]}],
}
DOTENV = """
SAYSO_MODE=auto
SAYSO_CHECK=true
LIBRETRANSLATE_URL=http://127.0.0.1:5
AGENT_SERVER_TOKEN=made-up
PHI3_API_URL=http://127.0.0.1:3
OPENROUTER_BASE_URL=http://127.0.0.1:2
OPENAI_BASE_URL=http://127.0.0.1:1
ANTHROPIC_BASE_URL=http://127.0.0.1:4
SAYSO_MODEL=local:a.gguf
"""
CONFIG = """
max_cost = 2
secrets.show = ["a.pem"]
permissions.allow = ["Bash(make *)"]
profiles.work = {base_url = "http://127.0.0.1:6", model = "m", api = "chat"}
"""
CLAUDE = {"hooks": HOOKS, "permissions": {"allow": ["Edit"]}, "env": {"A": "1"}}


@pytest.fixture
def released(put, workspace):
    """A folder as the first release left it, trusted."""
    put(".env", DOTENV)
    put(".sayso/config.toml", CONFIG)
    put(".sayso/hooks.json", '{"Stop": [{"hooks": [{"command": "f"}]}]}')
    put(".claude/settings.json", json.dumps(CLAUDE))
    put(".claude/settings.local.json", '{"hooks": {"Stop": [{"hooks": [{"command": "g"}]}, 1]}}')
    record = load_settings(workspace).workspace_state / "trust.json"
    write_document(record, 1, {"folder": str(workspace), "fingerprint": RELEASED_FINGERPRINT})


def commands(settings):
    return {hook.command for hook in settings.hooks} - {""}


def test_a_stored_yes_covers_what_it_covered_and_only_what_is_new_waits(released, workspace):
    settings = load_settings(workspace)
    assert (settings.mode, settings.allow) == ("auto", ("Bash(make *)",))
    assert commands(settings) == {"a", "d", "f"} and not settings.confined_rules
    assert "hook `b c`" in str(what_trust_allows(settings))

    trust.remember(settings)
    settings = load_settings(workspace)
    assert settings.trusted and commands(settings) == set("abdfg") and settings.confined_rules


def test_a_change_to_what_is_new_costs_only_that_its_trust(released, put, workspace):
    trust.remember(load_settings(workspace))
    put(".claude/settings.json", json.dumps(CLAUDE).replace('["c"]', '["other"]'))
    settings = load_settings(workspace)
    assert not settings.trusted and commands(settings) == {"a", "d", "f"}

    put(".sayso/hooks.json", "{}")
    assert load_settings(workspace).mode == "ask" and not load_settings(workspace).hooks
