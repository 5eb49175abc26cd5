"""The parser for each kind of file, and whether a file's text parses."""

import ast
import json
import pkgutil
import tomllib
import warnings
from collections.abc import Callable
from functools import cache, partial
from pathlib import PurePath
from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from tree_sitter import Language


def _parse_python(data: bytes) -> None:
    with warnings.catch_warnings(action="ignore"):
        ast.parse(data)


def _parse_yaml(data: bytes) -> None:
    import yaml

    try:
        list(yaml.parse(data))
    except yaml.YAMLError as error:
        raise ValueError(" ".join(str(error).split())) from None


@cache
def tree_sitter_language(name: str) -> "Language":
    from tree_sitter import Language

    package = "typescript" if name == "tsx" else name
    function = f"language_{name}" if package == "typescript" else "language"
    return Language(pkgutil.resolve_name(f"tree_sitter_{package}:{function}")())


def _parse_tree(language: str, data: bytes) -> None:
    from tree_sitter import Parser

    if Parser(tree_sitter_language(language)).parse(data).root_node.has_error:
        raise ValueError("invalid syntax")


TREE_SITTER_LANGUAGES = {
    **dict.fromkeys((".js", ".jsx", ".mjs", ".cjs"), "javascript"),
    **dict.fromkeys((".ts", ".mts", ".cts"), "typescript"),
    **dict.fromkeys((".sh", ".bash"), "bash"),
    **{".tsx": "tsx", ".go": "go", ".rs": "rust", ".java": "java", ".c": "c", ".h": "c"},
}
PARSERS: dict[str, Callable[[bytes], object]] = {
    **{
        suffix: partial(_parse_tree, name)
        for suffix, name in TREE_SITTER_LANGUAGES.items()
        if name != "c"  # sound code with macros in it often does not parse
    },
    **dict.fromkeys((".py", ".pyi"), _parse_python),
    **dict.fromkeys((".yaml", ".yml"), _parse_yaml),
    **dict.fromkeys((".json", ".ipynb"), json.loads),
    ".toml": lambda data: tomllib.loads(data.decode("utf-8-sig")),
}


def parse_error(path: PurePath, data: bytes) -> Exception | None:
    """None if it parses, or if its language is not known."""
    try:
        if parse := PARSERS.get(path.suffix.lower()):
            parse(data)
    except (SyntaxError, ValueError, RecursionError, MemoryError) as error:
        return error
    return None


def cause_of(error: Exception) -> str:
    cause = f"{error.msg} at line {error.lineno}" if isinstance(error, SyntaxError) else error
    return f"{cause!s:.300}"
