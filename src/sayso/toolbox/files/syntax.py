"""Notices when a change breaks a Python, JSON or TOML file."""

import ast
import json
import sys
import tomllib
import warnings
from collections.abc import Callable
from pathlib import Path

MAX_CHECKED_BYTES = 2 << 20


def _parse_python(data: bytes) -> None:
    with warnings.catch_warnings(action="ignore"):
        ast.parse(data)


_PYTHON = "Python {}.{}".format(*sys.version_info)
_PARSERS: dict[str, tuple[str, Callable[[bytes], object]]] = {
    ".py": (_PYTHON, _parse_python),
    ".pyi": (_PYTHON, _parse_python),
    ".json": ("JSON", json.loads),
    ".toml": ("TOML", lambda data: tomllib.loads(data.decode("utf-8-sig"))),
}


def syntax_warning(path: Path, before: bytes | None, after: bytes) -> str:
    """Silent on a file that did not parse before, such as JSON with comments."""
    fault = _fault(path, after)
    return fault if fault and not (before and _fault(path, before)) else ""


def _fault(path: Path, data: bytes) -> str:
    if path.suffix.lower() not in _PARSERS or len(data) > MAX_CHECKED_BYTES:
        return ""
    language, parse = _PARSERS[path.suffix.lower()]
    try:
        parse(data)
    except (SyntaxError, ValueError, RecursionError, MemoryError) as error:
        cause = f"{error.msg} at line {error.lineno}" if isinstance(error, SyntaxError) else error
        return f"The file was saved, but it is not valid {language} now: {cause!s:.300}."
    return ""
