"""Notices when a change breaks a Python, JSON or TOML file, or a notebook."""

import ast
import json
import os
import re
import sys
import tomllib
import warnings
from collections.abc import Callable
from pathlib import Path

MAX_CHECKED_BYTES = 2 << 20  # of Python and TOML, which are slow to parse
# Where a project says which Python it is for. The version is the first that each pattern finds.
_REQUIRED = r"""(?m)^#? ?(?:requires-python|python_requires|python) *= *["']?[>=~^ ]*3\.(\d+)"""
_VERSION_FILES = {
    "pyproject.toml": _REQUIRED,
    "setup.cfg": _REQUIRED,
    ".python-version": r"3\.(\d+)",
    ".venv/pyvenv.cfg": r"version\w* *= *3\.(\d+)",
}


def _parse_python(data: bytes) -> None:
    with warnings.catch_warnings(action="ignore"):
        ast.parse(data)


_PYTHON = "Python {}.{}".format(*sys.version_info)
_PARSERS: dict[str, tuple[str, Callable[[bytes], object]]] = {
    ".py": (_PYTHON, _parse_python),
    ".pyi": (_PYTHON, _parse_python),
    ".json": ("JSON", json.loads),
    ".ipynb": ("JSON", json.loads),
    ".toml": ("TOML", lambda data: tomllib.loads(data.decode("utf-8-sig"))),
}


def syntax_warning(path: Path, before: bytes | None, after: bytes) -> str:
    """Silent on a file that did not parse before, such as JSON with comments."""
    fault = _fault(path, after)
    return fault if fault and not (before and _fault(path, before)) else ""


def _fault(path: Path, data: bytes) -> str:
    language, parse = _PARSERS.get(path.suffix.lower(), ("", None))
    if not parse or (len(data) > MAX_CHECKED_BYTES and language != "JSON"):
        return ""
    try:
        parse(data)
    except (SyntaxError, ValueError, RecursionError, MemoryError) as error:
        cause = f"{error.msg} at line {error.lineno}" if isinstance(error, SyntaxError) else error
        if type(error) is SyntaxError and _is_for_newer_python(path, data):
            language, cause = "Python", _fault_in_any_python(data)
        if cause:
            return f"The file was saved, but it is not valid {language} now: {cause!s:.300}."
    return ""


def _is_for_newer_python(path: Path, data: bytes) -> bool:
    minors = re.findall(_REQUIRED, data.decode(errors="replace"))  # a script may say so itself
    for folder in path.parents:
        for name, pattern in _VERSION_FILES.items():
            if os.path.isfile(folder / name) and os.access(folder / name, os.R_OK):
                minors += re.findall(pattern, (folder / name).read_text("utf-8", "replace"))[:1]
        if minors:
            break
    return any(int(minor) > sys.version_info.minor for minor in minors)


def _fault_in_any_python(data: bytes) -> str:
    """tree-sitter's grammar takes the syntax of newer versions, but cannot say what is wrong."""
    import tree_sitter_python
    from tree_sitter import Language, Parser

    waiting = [Parser(Language(tree_sitter_python.language())).parse(data).root_node]
    while waiting:
        node = waiting.pop()
        if not node.has_error or node.type == "type_parameter":  # it lacks defaults: `[T = int]`
            continue
        faulty = [child for child in node.children if child.has_error]
        if node.is_error or not faulty:
            return f"invalid syntax near line {node.start_point.row + 1}"
        waiting += reversed(faulty)
    return ""
