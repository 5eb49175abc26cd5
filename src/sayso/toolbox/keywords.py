"""Turns code and questions into the words that they are matched by."""

import re
from functools import lru_cache

from sayso.protocol.text import STOP_WORDS

SEPARATORS = {code: " " for code in range(128) if not chr(code).isalnum()}
HUMP = re.compile(r"(?<=[a-z0-9])(?=[A-Z])|(?<=[A-Z])(?=[A-Z][a-z]{2})")
ENDING = re.compile(r"(?<=...)(?:ing|ed|ion|ies|es|[esy])$")
# What people say, and what code often says instead.
SYNONYMS = (
    {"delete", "remove"},
    {"folder", "directory", "dir"},
    {"settings", "config", "configuration"},
    {"login", "auth", "authenticate", "authentication"},
    {"database", "db"},
    {"message", "msg"},
    {"environment", "env"},
    {"temporary", "temp", "tmp"},
)


def words_in(text: str) -> list[str]:
    return text.translate(SEPARATORS).split()


def camel_parts(text: str) -> str:
    """Each `getUserName` of the text as `get User Name`. Underscores need no such help."""
    return " ".join(_split(word) for word in words_in(text) if not word.islower())


def keywords(text: str) -> list[str]:
    """The distinct words that carry meaning, in lower case, each whole and in its parts."""
    words = re.findall(r"[^\W_]+", f"{text} {camel_parts(text)}".lower())
    return list(dict.fromkeys([word for word in words if word not in STOP_WORDS] or words))


def with_synonyms(words: list[str]) -> list[str]:
    others = {other for group in SYNONYMS if not group.isdisjoint(words) for other in group}
    return [*words, *sorted(others.difference(words))]


def stem(word: str) -> str:
    """A rough start of the word, for "tests" and "testing" to find "test"."""
    return ENDING.sub("", word)


@lru_cache(maxsize=20_000)
def _split(word: str) -> str:
    parts, humps = HUMP.subn(" ", word)
    return parts if humps else ""
