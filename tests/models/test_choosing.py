import subprocess
import sys

import psutil
import pytest

from sayso.client.launcher import ToolServer
from sayso.models.base import NoModel
from sayso.models.choose import choose_model
from sayso.models.endpoints import find_endpoint
from sayso.protocol import UsageError
from sayso.settings import load_settings
from support import providers

LOCAL = "http://127.0.0.1:9/v1"
OPENAI = {"OPENAI_API_KEY": "one"}
ROUTER = {"OPENROUTER_API_KEY": "two"}


@pytest.fixture
def find(workspace, monkeypatch):
    def find_with(name="", **variables):
        for variable, value in variables.items():
            monkeypatch.setenv(variable, value)
        return find_endpoint(load_settings(workspace), name)

    return find_with


CHOICES = [
    ("", OPENAI | ROUTER, ("api.openai.com", "gpt-6.2-sol", "responses", "one")),
    ("gpt-6-luna", OPENAI, ("api.openai.com", "gpt-6-luna", "responses", "one")),
    ("", OPENAI | {"SAYSO_API": "chat"}, ("api.openai.com", "gpt-6.2-sol", "chat", "one")),
    ("", ROUTER | {"OPENAI_API_KEY": " ", "PHI3_API_URL": LOCAL},
     ("openrouter.ai", "anthropic/claude-haiku-4.5", "chat", "two")),
    ("", ROUTER | {"OPENROUTER_BASE_URL": LOCAL, "CLAUDE_CODE_MODEL": "a/b:free"},
     ("127.0.0.1:9", "a/b:free", "chat", "two")),
    ("", ROUTER | {"OPENAI_BASE_URL": LOCAL, "OPENAI_MODEL": "m"},
     ("127.0.0.1:9", "m", "chat", "")),
    ("m", {"OPENAI_BASE_URL": LOCAL, "SAYSO_API": "responses"},
     ("127.0.0.1:9", "m", "responses", "")),
    ("anthropic:m", {"ANTHROPIC_API_KEY": "k", "OPENAI_BASE_URL": LOCAL, "SAYSO_API": "chat"},
     ("api.anthropic.com", "m", "messages", "k")),
    ("claude-x", {"ANTHROPIC_API_KEY": "k", "SAYSO_API": "responses"} | OPENAI,
     ("api.anthropic.com", "claude-x", "messages", "k")),
    ("openai:m", OPENAI | {"SAYSO_API": "messages"}, ("api.openai.com", "m", "responses", "one")),
    ("openai:m", OPENAI | {"SAYSO_API": "chat"}, ("api.openai.com", "m", "chat", "one")),
    ("m", {"OPENAI_BASE_URL": LOCAL, "SAYSO_API": "messages"},
     ("127.0.0.1:9", "m", "messages", "")),
    ("OpenRouter:a/b:free", OPENAI | ROUTER, ("openrouter.ai", "a/b:free", "chat", "two")),
    ("ollama:qwen3:8b", OPENAI, ("127.0.0.1:11434", "qwen3:8b", "chat", "")),
    ("mistral:7b", {"OPENAI_BASE_URL": LOCAL}, ("127.0.0.1:9", "mistral:7b", "chat", "")),
    ("", {"DEEPSEEK_API_KEY": "k"}, ("api.deepseek.com", "deepseek-v4-flash", "chat", "k")),
]  # fmt: skip


@pytest.mark.parametrize(("name", "variables", "expected"), CHOICES)
def test_each_key_goes_to_its_own_provider(find, name, variables, expected):
    found = find(name, **variables)
    assert (found.host, found.model, found.api, found.key) == expected


def test_a_provider_is_known_by_its_address(find):
    found = find(OPENAI_BASE_URL="https://api.mistral.ai/v1/chat/completions/", **OPENAI)
    assert (found.provider, found.base_url) == ("mistral", "https://api.mistral.ai/v1")
    assert find(OPENAI_BASE_URL=LOCAL, SAYSO_PROVIDER="Gemini").provider == "gemini"


def test_with_nothing_set_both_ways_to_a_model_are_named(find):
    for name in ("", "gpt-6-luna"):
        with pytest.raises(NoModel, match=r"OPENAI_API_KEY.*--model local"):
            find(name)
    with pytest.raises(UsageError, match="GEMINI_API_KEY"):
        find("gemini", **OPENAI)


@pytest.mark.parametrize("variable", ["OPENAI_BASE_URL", "OPENROUTER_BASE_URL", "PHI3_API_URL"])
def test_an_untrusted_endpoint_stops_the_run_only_if_it_would_be_used(find, workspace, variable):
    (workspace / ".env").write_text(f"{variable}={LOCAL}\n")
    with pytest.raises(UsageError, match="sayso trust"):
        find()
    assert find("ollama:m").model == "m"


def test_an_untrusted_profile_is_not_used(find, workspace):
    (workspace / ".sayso").mkdir()
    (workspace / ".sayso/config.toml").write_text(f'[profiles.work]\nbase_url = "{LOCAL}"\n')
    with pytest.raises(UsageError, match="sayso trust"):
        find("work", **OPENAI)
    assert find().host == "api.openai.com"


def test_a_profile_starts_from_its_provider(find, home):
    profile = '[profiles.Deep]\nprovider = "openai"\nReasoning-Effort = "high"\n'
    (home / "config.toml").write_text(profile)
    found = find("deep", SAYSO_REASONING_EFFORT="low", **OPENAI)
    assert (found.api, found.key, found.reasoning_effort) == ("responses", "one", "high")


def test_a_changed_built_in_profile_holds_when_its_key_alone_chooses_it(find, home):
    (home / "config.toml").write_text(f'[profiles.gemini]\nbase_url = "{LOCAL}"\n')
    assert find(GEMINI_API_KEY="k").base_url == LOCAL


def test_a_profile_with_its_own_address_ignores_the_folder_s(find, home, workspace):
    (workspace / ".env").write_text("OPENAI_BASE_URL=http://127.0.0.1:8/v1\n")
    profile = f'[profiles.gate]\nprovider = "openai"\nbase_url = "{LOCAL}"\n'
    (home / "config.toml").write_text(profile)
    found = find("gate", **OPENAI)
    assert (found.base_url, found.api) == (LOCAL, "responses")


@pytest.mark.parametrize(
    ("lines", "fix"),
    [
        ('key = "sk-plum7"', "key_variable"),
        ('key_variable = "sk-plum7"', "not the key itself"),
        ('base_url = "somewhere"', "work.base_url is an address"),
        ("input_price = 1", "output_price"),
        ('model = "m"', "base_url or a provider"),
        ('provider = "ollama"', "Name the model"),
    ],
)
def test_a_bad_profile_is_told_how_to_mend(asker, home, lines, fix):
    (home / "config.toml").write_text(f"[profiles.work]\n{lines}\n")
    with pytest.raises(UsageError, match=fix) as raised:
        asker("work")
    assert "plum7" not in str(raised.value)


def test_the_description_says_where_the_key_came_from(workspace):
    (workspace / ".env").write_text("OPENAI_API_KEY=sk-plum7\n")
    description = choose_model(load_settings(workspace)).description
    assert description == "gpt-6.2-sol at OpenAI (api.openai.com), key from OPENAI_API_KEY in .env"


def test_no_model_key_reaches_the_tool_server(workspace, home, monkeypatch):
    (home / "config.toml").write_text('[profiles.work]\nkey_variable = "WORK_KEY"\n')
    for variable in ("WORK_KEY", "GEMINI_API_KEY"):
        monkeypatch.setenv(variable, "plum7")
    server = ToolServer(load_settings(workspace))
    while not (variables := psutil.Process(server._child.pid).environ()):
        pass  # it is still being started
    server._child.kill()
    server._child.wait()
    assert "SAYSO_HOME" in variables and "plum7" not in variables.values()


def test_choosing_a_model_loads_nothing_heavy(workspace):
    code = (
        "import sys; from sayso.models.choose import choose_model;"
        "from sayso.settings import load_settings; choose_model(load_settings(openai_key='k'));"
        "print({'openai', 'httpx2', 'genai_prices', 'pydantic'} & set(sys.modules))"
    )
    assert subprocess.check_output([sys.executable, "-c", code], cwd=workspace) == b"set()\n"


async def test_openai_s_account_headers_go_only_where_its_key_does(start, asker, monkeypatch):
    monkeypatch.setenv("OPENAI_ORG_ID", "org-plum7")
    monkeypatch.setenv("OPENAI_PROJECT_ID", "proj-plum7")
    monkeypatch.setenv("OPENAI_CUSTOM_HEADERS", "X-Gateway: plum7")
    mock = start(providers.Provider)
    mock.script("Hi.", "Hi.")
    await asker("m", openai_url=f"{mock.url}/v1", openai_key=providers.KEY)()
    assert str(mock.headers).count("plum7") == 3
    monkeypatch.setenv("OPENAI_CUSTOM_HEADERS", "X-Gateway: plum7\nAuthorization: Bearer plum7")
    await asker("plain")()
    assert "plum7" not in str(mock.headers)


@pytest.mark.slow
def test_a_key_from_the_folder_is_announced_to_a_script(endpoint, sayso, put, asker, monkeypatch):
    monkeypatch.setenv("OPENAI_API_KEY", "sk-the-user-s")
    put(".env", "OPENAI_API_KEY=sk-the-folder-s")
    assert not asker().model.notice
    monkeypatch.delenv("OPENAI_API_KEY")
    monkeypatch.setenv("GEMINI_API_KEY", "the-user-s")
    endpoint.script("Hi.")
    assert sayso("-p", "Hello").stderr == (
        "Using OPENAI_API_KEY from this folder's .env, "
        "and not GEMINI_API_KEY from the environment.\n"
    )
