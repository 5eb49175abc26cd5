import json
from pathlib import Path

import pytest
from hypothesis import given
from hypothesis import strategies as st

from sayso.workspace.redaction import Known, Redaction
from sayso.workspace.secrets import Secrets
from support.serving import TOKEN

KEY = "sk-made-up-4f9a7c2e81b3"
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
def secrets(make_judge, workspace):
    def make(**settings):
        return make_judge(**settings).workspace.part(Secrets)

    (workspace / ".env").write_text(ENV)
    return make


def test_keys_and_env_files_are_secret_at_any_depth(secrets, workspace, home):
    is_secret = secrets().is_secret
    for name in (".env", "a/b/.env.local", ".ENV", "prod.env", "tls/a.pem", "id_rsa", ".aws/x"):
        assert is_secret(workspace / name), name
    for name in (".env.example", ".env/bin/python", "env.py", "id_rsa.pub", "certifi/cacert.pem"):
        assert not is_secret(workspace / name), name
    assert is_secret(home / "token.json")
    assert is_secret(Path.home().resolve() / ".config/gcloud/x")


def test_settings_hide_and_show_more(secrets, workspace, tmp_path):
    made = secrets(secrets=["vault/", f"/{tmp_path}/keys"], not_secrets=["tests/**/*.pem"])
    assert made.is_secret(workspace / "vault/a.txt")
    assert not made.is_secret(workspace / "tests/tls/a.pem")
    assert tmp_path.resolve() / "keys" in made.home_paths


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


@given(st.lists(st.integers(0, 60), max_size=6))
async def test_live_output_hides_a_secret_however_it_is_cut(cuts):
    text, shown = f"a {KEY} T=plum7 sk-made", []
    redaction = Redaction({Known(KEY, "K", anywhere=True), Known("plum7", "T", anywhere=False)})

    async def output(piece):
        shown.append(piece)

    async with redaction.stream(output) as show:
        for start, end in zip([0, *sorted(cuts)], [*sorted(cuts), None], strict=True):
            await show(text[start:end])
    assert "".join(shown) == "a [redacted:K] T=[redacted:T] sk-made"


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
