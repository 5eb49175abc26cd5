"""Says whether the text of a file parses."""

import ast
import json
import pkgutil
import tomllib
import warnings
from collections.abc import Callable
from functools import partial
from pathlib import PurePath


def _parse_python(data: bytes) -> None:
    with warnings.catch_warnings(action="ignore"):
        ast.parse(data)


def _parse_yaml(data: bytes) -> None:
    import yaml

    try:
        list(yaml.parse(data))
    except yaml.YAMLError as error:
        raise ValueError(" ".join(str(error).split())) from None


def _parse_tree(language: str, data: bytes) -> None:
    from tree_sitter import Language, Parser

    if Parser(Language(pkgutil.resolve_name(language)())).parse(data).root_node.has_error:
        raise ValueError("invalid syntax")


TREE_SITTER_LANGUAGES = {
    **dict.fromkeys((".js", ".jsx", ".mjs", ".cjs"), "tree_sitter_javascript:language"),
    **dict.fromkeys((".ts", ".mts", ".cts"), "tree_sitter_typescript:language_typescript"),
    **dict.fromkeys((".sh", ".bash"), "tree_sitter_bash:language"),
    ".tsx": "tree_sitter_typescript:language_tsx",
    ".go": "tree_sitter_go:language",
    ".rs": "tree_sitter_rust:language",
    ".java": "tree_sitter_java:language",
}
PARSERS: dict[str, Callable[[bytes], object]] = {
    **{suffix: partial(_parse_tree, name) for suffix, name in TREE_SITTER_LANGUAGES.items()},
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
