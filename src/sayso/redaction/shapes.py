"""Finds the secrets that nobody told sayso of, by their form alone."""

import re
from collections.abc import Iterator
from typing import Literal, NamedTuple
from urllib.parse import unquote

from sayso.redaction.names import is_secret_name

Kind = Literal["token", "password", "private key"]

# How the tokens of well-known services begin.
PREFIXES = (
    *("sk-", "sk_live_", "sk_test_", "rk_live_", "whsec_", "gsk_", "xai-", "hf_", "AIza", "ya29."),
    *("ghp_", "gho_", "ghu_", "ghs_", "ghr_", "github_pat_", "glpat-", "npm_", "pypi-Ag"),
    *("xoxa-", "xoxb-", "xoxp-", "xoxr-", "xoxs-", "xapp-", "dop_v1_", "shpat_", "hvs."),
    *("ntn_", "lin_api_", "sntrys_", "sntryu_", "sbp_", "figd_", "tvly-", "pplx-", "dckr_pat_"),
)
TOKEN_PREFIX = "|".join(map(re.escape, PREFIXES))
PART_OF_PREFIX = "|".join(
    sorted({re.escape(prefix[:end]) for prefix in PREFIXES for end in range(1, len(prefix))})
)
TOKEN = re.compile(
    rf"(?:{TOKEN_PREFIX})[\w-]{{20,}}|A[KS]IA[A-Z0-9]{{16}}\b|SG\.[\w-]{{22}}\.[\w-]{{43}}",
    re.ASCII,
)
SHORTEST_FORM = len("://:passw0rd@")
URL_LOGIN = re.compile(r"://(?P<user>[^/:@\s\"'<>]*)(?::(?P<password>[^/\s\"'<>]{1,500}))?@")
ASSIGNED = re.compile(
    r"""[=:] {0,3}["']?(?:(?:Bearer|Basic|token) )?([\w+/.~-]{16,}=*)""", re.ASCII
)
ASSIGNED_NAME = re.compile(r"""([\w-]+)["']? {0,3}$""")
PRIVATE_KEY = re.compile(r"PRIVATE KEY(?: BLOCK)?-----((?:(?!-----).){0,16000})", re.DOTALL)
KEY_LINE = re.compile(r"[A-Za-z0-9+/]{40,}=*|[A-Za-z0-9+/]+=+")
LONG_RUN = re.compile(r"[A-Za-z0-9]{16,}")
CHANGE_OF_KIND = re.compile(r"[a-zA-Z](?=\d)|\d(?=[a-zA-Z])|[a-z](?=[A-Z][^a-z])")
PLACEHOLDER = re.compile(
    r"[$%{<\[*].*|.*(example|changeme|changethis|placeholder|your|xxx).*"
    r"|(my|db|test)?[_-]?(pass(word|wd)?|pwd|secret|token|postgres|mysql|root|admin|guest|test)",
    re.IGNORECASE | re.DOTALL,
)
# The end of a text, where the next piece may complete a secret.
UNFINISHED = re.compile(
    rf"(?:\b(?:{PART_OF_PREFIX})|\b(?:{TOKEN_PREFIX}|A[KS]IA)[\w-]*|://[^/\s]*"
    r"|-----BEGIN [A-Z ]*PRIVATE KEY-----[^-]*)\Z",
    re.ASCII,
)


class SecretSpan(NamedTuple):
    """Where a secret stands in a text."""

    start: int
    end: int
    kind: Kind


def find_secrets(text: str) -> list[SecretSpan]:
    """In order. Two may overlap."""
    if len(text) < SHORTEST_FORM:  # as most of a result's fields are
        return []
    return sorted([*_tokens(text), *_url_logins(text), *_assigned(text), *_private_keys(text)])


def looks_random(value: str) -> bool:
    """Whether it holds a long run that mixes letters and digits more than any name does."""
    return any(len(CHANGE_OF_KIND.findall(run)) >= 4 for run in LONG_RUN.findall(value))


def url_passwords(text: str) -> Iterator[str]:
    """The password of each URL, or the token that stands in the place of its user."""
    for login in URL_LOGIN.finditer(text):
        if login["password"]:
            yield login["password"]
        if looks_random(login["user"]):
            yield login["user"]


def _tokens(text: str) -> Iterator[SecretSpan]:
    for token in TOKEN.finditer(text):
        before = text[max(0, token.start() - 1) : token.start()]
        is_inside_a_word = before.isalnum() or before in ("+", "-", "_")
        # A prefix alone says little: npm_config_registry and sk-learn-tutorial have one too.
        is_a_name = re.fullmatch(r"[a-z_-]+|.*(EXAMPLE|xxxx|XXXX).*", token[0])
        if not (is_inside_a_word or is_a_name):
            yield SecretSpan(*token.span(), "token")


def _url_logins(text: str) -> Iterator[SecretSpan]:
    for login in URL_LOGIN.finditer(text):
        if looks_random(login["user"]):
            yield SecretSpan(*login.span("user"), "token")
        password = unquote(login["password"] or "")
        is_mixed = re.search(r"\d", password) and re.search("[A-Za-z]", password)
        if len(password) >= 8 and is_mixed and not PLACEHOLDER.fullmatch(password):
            yield SecretSpan(*login.span("password"), "password")


def _assigned(text: str) -> Iterator[SecretSpan]:
    """Such as `apiKey: "…"`, where both the name and the value speak for a secret."""
    for value in ASSIGNED.finditer(text):
        if not looks_random(value[1]) or PLACEHOLDER.fullmatch(value[1]):
            continue
        name = ASSIGNED_NAME.search(text, max(0, value.start() - 80), value.start())
        if name and name[1].lower() != "key" and is_secret_name(name[1]):
            yield SecretSpan(*value.span(1), "token")


def _private_keys(text: str) -> Iterator[SecretSpan]:
    """Line by line, so that the numbers of a file's lines stay right."""
    for block in PRIVATE_KEY.finditer(text):
        if "-----BEGIN " not in text[max(0, block.start() - 30) : block.start()]:
            continue
        lines = list(KEY_LINE.finditer(text, *block.span(1)))
        if any(looks_random(line[0]) for line in lines):
            yield from (SecretSpan(*line.span(), "private key") for line in lines)
