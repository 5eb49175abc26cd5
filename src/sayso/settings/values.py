"""Parsers for the values of settings. Each raises ValueError with what it expected."""

import math
import re
from collections.abc import Callable
from typing import Any
from urllib.parse import urlsplit

Parser = Callable[[Any], Any]
ON, OFF = ("1", "true", "yes", "on"), ("0", "false", "no", "off")


def text(value: object) -> str:
    if not isinstance(value, str):
        raise ValueError("text in quotes")
    return value.strip()


def key(value: object) -> str:
    found = text(value)
    if not (found.isascii() and found.isprintable()):
        raise ValueError("one line of plain ASCII characters")
    return found


def url(value: object) -> str:
    found = text(value).rstrip("/")
    try:
        parts = urlsplit(found)
        valid = parts.scheme in ("http", "https") and parts.hostname and parts.port != 0
    except ValueError:
        valid = False
    if not valid or not found.isprintable() or " " in found:
        raise ValueError("an address like http://127.0.0.1:8000")
    return found


def count(value: object) -> int:
    digits = str(value).strip()
    if not (digits.isdecimal() and len(digits) < 16 and int(digits) > 0):
        raise ValueError("a whole number above 0")
    return int(digits)


def amount(value: object) -> float:
    try:
        number = float(str(value))
    except ValueError:
        number = math.nan
    if not 0 < number < math.inf:
        raise ValueError("a number above 0")
    return number


def switch(value: object) -> bool:
    word = str(value).strip().lower()
    if word not in ON + OFF:
        raise ValueError("true or false")
    return word in ON


def one_of(*choices: str) -> Parser:
    def parse(value: object) -> str:
        word = str(value).strip().lower()
        if word not in choices:
            raise ValueError(f"one of {', '.join(choices)}")
        return word

    return parse


def texts(value: object) -> tuple[str, ...]:
    if not isinstance(value, list | tuple) or not all(isinstance(item, str) for item in value):
        raise ValueError('a list like ["a", "b"]')
    return tuple(item.strip() for item in value if item.strip())


def tables(value: object) -> tuple[dict[str, Any], ...]:
    if not isinstance(value, list) or not all(isinstance(item, dict) for item in value):
        raise ValueError("a list of objects")
    return tuple(value)


def variable_names(value: object) -> tuple[str, ...]:
    names = tuple(name.strip() for item in texts(value) for name in item.split(","))
    if not all(re.fullmatch(r"[\w*]+", name) for name in names):
        raise ValueError("the name of a variable with no value, like DB_PASSWORD or DB_*")
    return names


def table(value: object) -> dict[str, Any]:
    if not isinstance(value, dict):
        raise ValueError("a table, under a [heading]")
    return value
