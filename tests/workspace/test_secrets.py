import base64
import json
from pathlib import Path

import pytest
from hypothesis import given
from hypothesis import strategies as st

from sayso.redaction.variables import KnownSecret
from sayso.settings import load_settings
from sayso.workspace.redactor import WorkspaceRedaction
from sayso.workspace.secrets import Secrets
from sayso.workspace.workspace import Workspace
from support.scripts import call
from support.serving import TOKEN
from support.shell import git, make_repository

KEY = "sk-made-up-4f9a7c2e81b3"
GITHUB = "ghp_" + "Zq8m3Kd0" * 4
ENV = f"""T=plum7
export API_KEY="{KEY}"
DATABASE_URL=postgres://app:pear-9-tree@db/app
DB_PASSWORD=postgres
DEBUG=true
PORT=8000
NODE_ENV=development
REGION=us-east-1
"""


@pytest.fixture
def secrets(workspace):
    def make(**settings):
        return Workspace(load_settings(workspace, **settings)).part(Secrets)

    (workspace / ".env").write_text(ENV)
    return make


def test_keys_and_env_files_are_secret_at_any_depth(secrets, workspace, home):
    is_secret = secrets().is_secret
    for name in (
        ".env",
        "a/b/.env.local",
        ".ENV",
        "prod.env",
        "tls/a.pem",
        "id_rsa",
        ".aws/x",
        ".dev.vars",
        "id_rsa.bak",
        "a.key~",
    ):
        assert is_secret(workspace / name), name
    for name in (".env.example", ".env/bin/python", "env.py", "id_rsa.pub", "certifi/cacert.pem"):
        assert not is_secret(workspace / name), name
    assert is_secret(home / "token.json")
    assert is_secret(Path.home().resolve() / ".config/gcloud/x")


def test_settings_hide_and_show_more(secrets, workspace, tmp_path):
    made = secrets(secrets=["vault/", f"/{tmp_path}/keys"], not_secrets=["tests/**/*.pem"])
    assert made.is_secret(workspace / "vault/a.txt")
    assert not made.is_secret(workspace / "tests/tls/a.pem")
    assert made.is_secret(tmp_path.resolve() / "keys/a")


def test_values_are_redacted_and_ordinary_text_is_not(secrets):
    redact = secrets().redact
    for value in ("plum7", KEY, "pear-9-tree", "=postgres\n"):
        assert value not in redact(ENV)
    assert (
        redact(f"Bearer {KEY}, pear-9-tree") == "Bearer [redacted:API_KEY], [redacted:DATABASE_URL]"
    )
    ordinary = "DEBUG=true PORT=8000 NODE_ENV=development: postgres runs in us-east-1"
    assert redact(ordinary) == ordinary


def test_a_value_saved_later_is_redacted_unless_it_came_from_the_template(secrets, workspace):
    redact = secrets().redact
    assert redact("fig-42-x change-me-1") == "fig-42-x change-me-1"
    (workspace / "api").mkdir()
    (workspace / "api/.env").write_bytes(b"\xef\xbb\xbfA_TOKEN = fig-42-x\r\nB_KEY=change-me-1\r\n")
    (workspace / "api/.env.example").write_text("B_KEY=change-me-1\n")
    assert redact("fig-42-x change-me-1") == "[redacted:A_TOKEN] change-me-1"


@given(st.lists(st.integers(0, 90), max_size=6))
async def test_live_output_hides_a_secret_however_it_is_cut(cuts):
    text, shown = f"a {KEY} T=plum7 {GITHUB} sk-made", []
    redaction = WorkspaceRedaction(
        {KnownSecret(KEY, "K", anywhere=True), KnownSecret("plum7", "T", anywhere=False)}
    )

    async def output(piece):
        shown.append(piece)

    async with redaction.stream(output) as show:
        for start, end in zip([0, *sorted(cuts)], [*sorted(cuts), None], strict=True):
            await show(text[start:end])
    assert "".join(shown) == "a [redacted:K] T=[redacted:T] [redacted:token] sk-made"


@pytest.mark.needs("bwrap")
def test_a_secret_reaches_neither_the_caller_nor_the_log(server, workspace, home):
    (workspace / ".env").write_text(ENV)
    (workspace / ".env.example").write_text("T=\n")
    (workspace / "link").symlink_to(".env")
    (workspace / "copy.txt").write_text(KEY)
    live = {"Accept": "application/x-ndjson"}
    answers = [
        server.post("Read", {"file_path": ".env"}),
        server.post("Read", {"file_path": "link"}),
        server.post(
            "Edit", {"file_path": ".env", "old_string": "T=", "new_string": ""}, mode="full"
        ),
        server.post("Read", {"file_path": ".env.example"}),
        server.post("Read", {"file_path": "copy.txt"}),
        server.post("Grep", {"pattern": "T=", "output_mode": "content"}),
        server.post("Bash", {"command": "cat .e*"}),
        server.post("Bash", {"command": "grep -r = ."}, mode="full", headers=live),
        server.post("Write", {"file_path": "copy.txt", "content": ""}),
    ]
    assert [answer.status_code for answer in answers] == [403] * 3 + [200] * 5 + [428]
    logged = json.dumps(server.ask("audit"))
    for text in (*(answer.text for answer in answers), logged):
        assert "plum7" not in text
        assert KEY not in text


def test_writing_back_what_was_read_cannot_replace_a_secret_with_its_marker(server, workspace):
    (workspace / ".env").write_text(ENV)
    (workspace / "app.py").write_text(f"key = '{KEY}'\nn = 1\n")
    assert "[redacted:API_KEY]" in server.call("Read", {"file_path": "app.py"})["content"]
    rewritten = {"file_path": "app.py", "content": "key = '[redacted:API_KEY]'\nn = 2\n"}
    assert "Nothing was written" in server.call("Write", rewritten)["error"]
    server.call("Edit", {"file_path": "app.py", "old_string": "n = 1", "new_string": "n = 2"})
    assert (workspace / "app.py").read_text() == f"key = '{KEY}'\nn = 2\n"


def test_the_servers_token_is_redacted(server, workspace):
    (workspace / "notes").write_text(f"Bearer {TOKEN}")
    assert TOKEN not in server.call("Read", {"file_path": "notes"})["content"]


def test_a_failed_edit_tells_nothing_of_a_file_whose_reading_asks(server, workspace):
    (workspace / "wages").write_text("Ann earns 7000\n")
    edit = {"file_path": "wages", "old_string": "Ann earns 6000", "new_string": ""}
    options = {"mode": "auto", "ask": ["Read(wages)"]}

    assert "7000" in server.approved("Edit", edit, **options)["error"]
    assert "7000" not in server.post("Edit", edit, **options).text


@pytest.mark.parametrize("pattern", ["{}/x/a.json", "~/x/*.json", "~/**/a.*", "../me/x/a.json"])
def test_a_whole_path_is_hidden_however_it_is_written(secrets, put, tmp_path, monkeypatch, pattern):
    monkeypatch.setenv("HOME", str(tmp_path / "me"))
    hidden, plain = put("../me/x/a.json", "").resolve(), put("../me/x/b.txt", "").resolve()
    made = secrets(secrets=[pattern.format(tmp_path / "me")])
    assert made.is_secret(hidden) and hidden in made.places()
    assert not made.is_secret(plain)


def test_a_pattern_from_the_workspaces_top_hides_nothing_of_the_system(secrets, put):
    inside = put("usr/bin/a", "")
    made = secrets(secrets=["/lib", "/usr/bin"])
    assert made.is_secret(inside)
    assert not {Path("/lib").resolve(), Path("/usr/bin")} & set(made.places())


@pytest.mark.needs("bwrap")
def test_a_pattern_added_while_the_server_runs_holds_at_once(server, put, home):
    put("wages.csv", "Ann,7000")
    assert "7000" in server.call("Bash", {"command": "grep -r Ann ."})["stdout"]
    (home / "config.toml").write_text('secrets.hide = ["*.csv"]')
    assert server.post("Read", {"file_path": "wages.csv"}).status_code == 403
    assert "7000" not in server.call("Bash", {"command": "grep -r Ann ."})["stdout"]


@pytest.mark.parametrize(
    "entry",
    [
        '"args": ["--port", "5432", "--api-key", "sloe-77"]',
        '"args": [\n  "--token",\n  "sloe-77", "--password", "--port", "5432"]',
        '"args": ["-c", "serve --access-token sloe-77 --port 5432"]',
        '"url": "https://mcp.test/?port=5432&key=sloe-77&b=1"',
    ],
)
def test_a_token_in_a_servers_arguments_or_address_is_redacted(secrets, put, entry):
    shown = secrets().redact(put(".mcp.json", f"{{{entry}}}").read_text())
    assert "sloe" not in shown and "port" in shown and "5432" in shown


def test_tokens_among_a_tools_settings_are_redacted_and_the_rest_is_not(secrets, put, workspace):
    make_repository(workspace, {"a": ""})
    git(workspace, "remote", "add", "origin", "https://ann:tangerine@git.test/a.git")
    files = [
        put("web/.npmrc", "registry=https://npm.test/\n//npm.test/:_authToken=quince-55\n"),
        put(
            ".mcp.json",
            '{"env": {"DB_PASS": "medlar", "PORT": "5432"}, "Authorization": "Bearer sloe-77"}',
        ),
    ]
    text = git(workspace, "remote", "-v") + "".join(path.read_text() for path in files)
    shown = secrets().redact(text)
    assert not [value for value in ("tangerine", "quince", "medlar", "sloe") if value in shown]
    assert all(value in shown for value in ("git.test/a.git", "https://npm.test/", "5432"))


@pytest.mark.needs("bwrap")
def test_env_shows_no_secret_and_every_ordinary_variable(monkeypatch, request):
    variables = {
        "DB_PASS": "medlar",
        "GITHUB_TOKEN_RO": "quince",
        "DATABASE_URL": "postgres://app:tangerine@db/app",
        "PIP_INDEX_URL": "https://ann:sloe-77@pip.test/simple",
        "SORT_KEY": "created_at",
    }
    for name, value in variables.items():
        monkeypatch.setenv(name, value)
    shown = request.getfixturevalue("server").call("Bash", {"command": "env"})["stdout"]
    assert not [value for value in ("tangerine", "quince", "medlar", "sloe") if value in shown]
    assert "SORT_KEY=created_at" in shown and "PIP_INDEX_URL=" in shown


@pytest.mark.slow
@pytest.mark.needs("bwrap")
def test_the_child_server_redacts_a_model_key_that_it_never_inherits(
    endpoint, sayso, put, monkeypatch
):
    monkeypatch.setenv("OPENAI_API_KEY", "a-key-of-no-known-form")
    put("notes", "mine is a-key-of-no-known-form")
    endpoint.script(call("Bash", command="grep mine notes"), "Done.")
    assert sayso("-p", "Look.").returncode == 0
    sent = json.dumps(endpoint.requests[-1])
    assert "mine is [redacted:OPENAI_API_KEY]" in sent and "no-known-form" not in sent


def test_a_key_that_only_a_shell_profile_holds_is_redacted(secrets, put, tmp_path, monkeypatch):
    monkeypatch.setenv("HOME", str(tmp_path))
    put("../.bashrc", "export EDITOR=vi\nexport ACME_API_KEY='quince-55'\n")
    assert secrets().redact("vi quince-55") == "vi [redacted:ACME_API_KEY]"


def test_no_cut_shows_a_part_of_a_secret(server, put):
    put(".env", ENV)
    put("read", "x" * 1987 + f" {KEY} " + "y" * 500)
    put("grep", "x" * 500 + f" {KEY} " + "x" * 86 + " pin " + "y" * 184 + f" {KEY} " + "y" * 500)
    put("cat", "x " * 5994 + KEY + " y" * 9000 + f" {KEY}" + " z" * 5994)
    shown = [
        server.call("Read", {"file_path": "read"})["content"],
        *server.call("Grep", {"pattern": "pin", "output_mode": "content"})["matches"],
        server.call("Bash", {"command": "cat cat"}, mode="full")["stdout"],
    ]
    assert len(shown) == 3 and all("cut" in text for text in shown)
    assert [text for text in shown if KEY[:10] in text or KEY[-10:] in text] == []


def test_an_image_is_not_redacted(server, workspace):
    data = "iVBORw0KGgoAAAA/AIza" + "Zq8m3Kd0" * 4
    (workspace / "a.png").write_bytes(base64.b64decode(data))
    assert server.call("Read", {"file_path": "a.png"})["image"]["data"] == data


def test_a_file_that_holds_a_marker_as_its_own_text_can_be_edited(server, put):
    file = put("notes.md", "It shows [redacted:token] there.")
    change = {"old_string": "[redacted:token] there", "new_string": "[redacted:token] here"}
    server.call("Edit", {"file_path": "notes.md", **change})
    assert file.read_text() == "It shows [redacted:token] here."
