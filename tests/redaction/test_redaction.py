import pytest
from hypothesis import given
from hypothesis import strategies as st

from sayso.redaction.redaction import Redaction
from sayso.redaction.variables import is_secret_variable

RANDOM = "Zq8m3Kd0Xv5r1Tb7" * 2
redact = Redaction().text


def test_a_variable_is_secret_by_its_name():
    secret = """DB_PASS GITHUB_TOKEN_RO PGPASSWORD MYSQL_PWD STRIPE_KEY apiKey x-api-key GH_PAT
        AWS_ACCESS_KEY_ID SECRET_KEY_BASE OTEL_EXPORTER_OTLP_HEADERS npm_config__authToken"""
    ordinary = """SORT_KEY PWD OLDPWD PATH SSH_AUTH_SOCK GIT_ASKPASS MAX_TOKENS GIT_CONFIG_KEY_0
        TOKENIZERS_PARALLELISM TOKEN_FILE GIT_AUTHOR_NAME KEYBOARD BYPASS_CACHE"""
    assert [name for name in secret.split() if not is_secret_variable(name, "word")] == []
    assert [name for name in ordinary.split() if is_secret_variable(name, "word")] == []


def test_a_variable_is_secret_by_its_value():
    assert is_secret_variable("DSN", "host=db password=pear")
    assert is_secret_variable("CACHE", "redis://:pear@cache")
    assert is_secret_variable("X", f"ghp_{RANDOM}")
    assert not is_secret_variable("DATABASE_URL", "postgres://app@db/app")
    assert not is_secret_variable("USE_TOKEN", "1")


@pytest.mark.parametrize(
    "form",
    [
        "origin https://{}@git.test/a.git",
        "https://oauth2:{}@git.test",
        "the key sk-proj-{} is",
        '{{"apiKey": "{}"}}',
        "Authorization: Bearer {}",
        "//npm.test/:_authToken={}",
        "-----BEGIN OPENSSH PRIVATE KEY-----\n2\t{0}{0}\n3\t{0}{0}\n-----END",
    ],
)
def test_a_secret_that_nobody_named_is_known_by_its_form(form):
    text = form.format(RANDOM)
    assert RANDOM[:16] not in redact(text)
    assert redact(text).count("\n") == text.count("\n")


def test_everyday_text_is_left_alone():
    text = f"""commit 5a9c5b4e0d1f2a3b4c5d6e7f8091a2b3c4d5e6f7 "integrity": "sha512-{RANDOM}=="
        postgres://user:password@localhost https://${{USER}}:${{PASS}}@host git@host:a.git
        npm_config_registry_for_the_project task-{RANDOM} token = base64UrlEncodeSha256(x)
        "key": "{RANDOM}" if line == "-----BEGIN RSA PRIVATE KEY-----": size=1"""
    assert redact(text) == text


@given(st.lists(st.sampled_from(["ghp_", RANDOM, "://", "@", ":", "token=", " ", "\n", "a"])))
def test_what_is_not_secret_keeps_its_lines(pieces):
    text = "".join(pieces)
    assert redact(text).count("\n") == text.count("\n")
    assert f" ghp_{RANDOM}" not in redact(text)
