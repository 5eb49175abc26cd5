"""Turns code and questions into the words that they are matched by."""

import re
from functools import lru_cache
from itertools import chain

import Stemmer

from sayso.protocol.text import STOP_WORDS

SEPARATORS = {code: " " for code in range(128) if not chr(code).isalnum()}
IDENTIFIER_SEPARATORS = SEPARATORS | {ord("_"): "_"}
HUMP = re.compile(r"(?<=[a-z0-9])(?=[A-Z])|(?<=[A-Z])(?=[A-Z][a-z]{2})")


def words_in(text: str) -> list[str]:
    return text.translate(SEPARATORS).split()


def identifiers_in(text: str) -> list[str]:
    """Its words, with each `get_user` left whole."""
    return text.translate(IDENTIFIER_SEPARATORS).split()


def camel_parts(text: str) -> str:
    """Each `getUserName` of the text as `get User Name`. Underscores need no such help."""
    return " ".join(_split(word) for word in words_in(text) if not word.islower())


def keywords(text: str) -> list[str]:
    """The distinct words that carry meaning, in lower case, each whole and in its parts."""
    words = re.findall(r"[^\W_]+", f"{text} {camel_parts(text)}".lower())
    return list(dict.fromkeys([word for word in words if word not in STOP_WORDS] or words))


def stems_in(text: str) -> list[str]:
    """In order, with a name in its parts and whole: `getUsers` is get, user, getuser."""
    return list(chain.from_iterable(map(stems_of, identifiers_in(text))))


@lru_cache(maxsize=50_000)
def stem(word: str) -> str:
    """What "tests", "tested" and "testing" share."""
    # One for each call, since threads may not share a stemmer. It takes no lone surrogate.
    return str(Stemmer.Stemmer("english", 0).stemWord(word)) if word.isascii() else word


@lru_cache(maxsize=50_000)
def stems_of(identifier: str) -> tuple[str, ...]:
    words = []
    for word in identifier.split("_"):
        parts = HUMP.sub(" ", word).lower().split()
        words += [*parts, word.lower()] if len(parts) > 1 else parts
    return tuple(map(stem, words))


@lru_cache(maxsize=20_000)
def _split(word: str) -> str:
    parts, humps = HUMP.subn(" ", word)
    return parts if humps else ""
