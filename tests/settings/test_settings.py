import pytest

from sayso.protocol import Rule, UsageError
from sayso.routes.lifetime import without_model_keys
from sayso.settings import load_settings, trust


def configure(folder, text):
    folder.mkdir(exist_ok=True)
    (folder / "config.toml").write_text(text)


def test_each_layer_gives_way_to_the_one_above(workspace, home, monkeypatch):
    configure(home, "max_steps = 5")
    assert load_settings(workspace).max_steps == 5
    configure(workspace / ".sayso", "max_steps = 4")
    assert load_settings(workspace).max_steps == 4
    (workspace / ".env").write_text("AGENT_MAX_STEPS=3")
    assert load_settings(workspace).max_steps == 3
    monkeypatch.setenv("AGENT_MAX_STEPS", "2")
    assert load_settings(workspace).max_steps == 2
    assert load_settings(workspace, max_steps=1).max_steps == 1


def test_an_empty_value_is_unset(workspace, monkeypatch):
    monkeypatch.setenv("OPENAI_MODEL", " ")
    (workspace / ".env").write_text("OPENAI_MODEL=from-file\nAGENT_MAX_STEPS=\n")
    settings = load_settings(workspace)
    assert (settings.given("openai_model"), settings.max_steps) == ("from-file", 200)


def test_a_dotenv_saved_on_windows_reads_like_a_clean_one(workspace):
    (workspace / ".env").write_bytes(
        b"\xef\xbb\xbfopenai_api_key = sk-made-up \r\nAGENT_STREAM=No\r\n"
    )
    settings = load_settings(workspace)
    assert (settings.given("openai_key"), settings.stream) == ("sk-made-up", False)


def test_a_folder_cannot_loosen_policy_until_it_is_trusted(workspace):
    configure(
        workspace / ".sayso", 'mode = "full"\n[permissions]\nallow = ["Bash"]\ndeny = ["Edit"]'
    )
    before = load_settings(workspace)
    assert before.mode == "ask"
    assert [(rule.effect, rule.text) for rule in before.rules] == [("deny", "Edit")]

    trust.remember(before)
    assert load_settings(workspace).mode == "full"


def test_trust_lapses_when_the_trusted_settings_change(workspace):
    (workspace / ".env").write_text("OPENAI_BASE_URL=http://127.0.0.1:1/v1")
    trust.remember(load_settings(workspace))
    (workspace / ".env").write_text("OPENAI_BASE_URL=http://127.0.0.1:2/v1")
    settings = load_settings(workspace)
    assert settings.given("openai_url") == ""
    with pytest.raises(UsageError, match="sayso trust"):
        settings.require_trusted("openai_url")


def test_a_dotenv_cannot_read_the_environment_or_move_the_state(workspace, home, monkeypatch):
    monkeypatch.setenv("PRIVATE", "plum7")
    (workspace / ".env").write_text("OPENAI_MODEL=${PRIVATE}\nSAYSO_HOME=elsewhere\n")
    settings = load_settings(workspace, trust_folder=True)
    assert (settings.given("openai_model"), settings.state) == ("${PRIVATE}", home.resolve())


def test_a_rule_names_its_source(workspace):
    assert load_settings(workspace, allow=["Bash(ls *)"]).rules == (
        Rule("allow", "Bash(ls *)", "--allowedTools"),
    )


@pytest.mark.parametrize(
    ("text", "complaint"),
    [
        ("max_steps = 0", "a whole number above 0"),
        ('mode = "wild"', "one of plan, ask, auto, full"),
        ("mode = ", "not valid TOML"),
        ('[permissions]\nallow = "Bash"', "a list like"),
    ],
)
def test_a_bad_setting_names_its_file_and_the_fix(workspace, home, text, complaint):
    configure(home, text)
    with pytest.raises(UsageError, match=complaint) as caught:
        load_settings(workspace)
    assert "config.toml" in str(caught.value)


@pytest.mark.parametrize("provider", ["OPENAI", "OPENROUTER", "GEMINI", "DEEPSEEK", "MISTRAL"])
def test_the_server_keeps_no_providers_key(workspace, provider):
    (workspace / ".env").write_text(f"{provider}_API_KEY=plum7")
    settings = load_settings(workspace)
    assert "plum7" in str(vars(settings))
    assert "plum7" not in str(vars(without_model_keys(settings)))
