"""Which variables are secret, and which parts of their values to take out of text."""

import re
from collections.abc import Iterator, Mapping
from functools import lru_cache
from typing import NamedTuple

from sayso.redaction.names import is_secret_name
from sayso.redaction.shapes import PLACEHOLDER, find_secrets, looks_random, url_passwords

SWITCH = re.compile(r"true|false|yes|no|on|off|none|null|[\d.]{0,3}", re.IGNORECASE)
NUMBER_OR_REFERENCE = re.compile(r"[\d.]{0,5}|\$[{(].*|\$[A-Z_]+|[.~]?/[a-z_./-]+", re.IGNORECASE)
WORDS = re.compile(r"[A-Z]?[a-z_ -]+|[A-Z_]+|\d+")
CONNECTION_PASSWORD = re.compile(r"\b(?:password|pwd)=([^;&\s]+)", re.IGNORECASE)


class KnownSecret(NamedTuple):
    """A value to redact, and the variable that it came from."""

    value: str
    name: str
    anywhere: bool  # or only as `NAME=value`, since the value alone may be an ordinary word

    @property
    def marker(self) -> str:
        return f"[redacted:{self.name}]"


@lru_cache(maxsize=1024)
def is_secret_variable(name: str, value: str) -> bool:
    """By its name, as DB_PASS, or by its value, as a URL with a password."""
    if SWITCH.fullmatch(value):
        return False
    return is_secret_name(name) or bool(_passwords_in(value) or find_secrets(value))


def secrets_of_variables(variables: Mapping[str, str]) -> set[KnownSecret]:
    """For variables of which most are ordinary, as those of the environment are."""
    secret = (pair for pair in variables.items() if is_secret_variable(*pair))
    return {known for name, value in secret for known in secrets_of(name, value.strip())}


def secrets_of(name: str, value: str) -> Iterator[KnownSecret]:
    """What to redact of a value that is kept among secrets, as in a .env file."""
    is_trivial = SWITCH.fullmatch(value) or NUMBER_OR_REFERENCE.fullmatch(value)
    if is_trivial or not re.fullmatch(r"[\w.-]+", name):
        return
    is_named_secret = is_secret_name(name)
    is_mixed = re.search(r"\d", value) and re.search("[A-Za-z]", value)
    if looks_random(value) or (is_named_secret and _is_distinctive(value)):
        yield KnownSecret(value, name, anywhere=True)
    elif is_named_secret or is_mixed or _passwords_in(value):
        yield KnownSecret(value, name, anywhere=False)
    for part in (*_passwords_in(value), *filter(looks_random, value.splitlines())):
        if _is_distinctive(part):
            yield KnownSecret(part, name, anywhere=True)
        elif not PLACEHOLDER.fullmatch(part):
            yield KnownSecret(f":{part}@", name, anywhere=True)


def _passwords_in(value: str) -> list[str]:
    return [*url_passwords(value), *CONNECTION_PASSWORD.findall(value)]


def _is_distinctive(value: str) -> bool:
    """Whether ordinary text is unlikely to hold it, as it may hold `postgres` or `test-key`."""
    return len(value) >= (12 if WORDS.fullmatch(value) else 6) and not value.startswith("$")
