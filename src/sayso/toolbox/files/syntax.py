"""Notices when a change breaks a Python, JSON or TOML file, or a notebook."""

import os
import re
import sys
from pathlib import Path

from sayso.syntax import cause_of, parse_error, tree_sitter_language

MAX_CHECKED_BYTES = 2 << 20  # of Python and TOML, which are slow to parse
# Where a project says which Python it is for. The version is the first that each pattern finds.
_REQUIRED = r"""(?m)^#? ?(?:requires-python|python_requires|python) *= *["']?[>=~^ ]*3\.(\d+)"""
_VERSION_FILES = {
    "pyproject.toml": _REQUIRED,
    "setup.cfg": _REQUIRED,
    ".python-version": r"3\.(\d+)",
    ".venv/pyvenv.cfg": r"version\w* *= *3\.(\d+)",
}
_PYTHON = "Python {}.{}".format(*sys.version_info)
_LANGUAGES = {".py": _PYTHON, ".pyi": _PYTHON, ".json": "JSON", ".ipynb": "JSON", ".toml": "TOML"}


def syntax_warning(path: Path, before: bytes | None, after: bytes) -> str:
    """Silent on a file that did not parse before, such as JSON with comments."""
    fault = _fault(path, after)
    return fault if fault and not (before and _fault(path, before)) else ""


def _fault(path: Path, data: bytes) -> str:
    language = _LANGUAGES.get(path.suffix.lower())
    if not language or (len(data) > MAX_CHECKED_BYTES and language != "JSON"):
        return ""
    if not (error := parse_error(path, data)):
        return ""
    cause = cause_of(error)
    if type(error) is SyntaxError and _is_for_newer_python(path, data):
        language, cause = "Python", _fault_in_any_python(data)
    return cause and f"The file was saved, but it is not valid {language} now: {cause}."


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
    from tree_sitter import Parser

    waiting = [Parser(tree_sitter_language("python")).parse(data).root_node]
    while waiting:
        node = waiting.pop()
        if not node.has_error or node.type == "type_parameter":  # it lacks defaults: `[T = int]`
            continue
        faulty = [child for child in node.children if child.has_error]
        if node.is_error or not faulty:
            return f"invalid syntax near line {node.start_point.row + 1}"
        waiting += reversed(faulty)
    return ""
