"""Parses a source file, within limits. Past them there is no tree, and the file is plain lines."""

import ast
import os
import re
import time
import warnings
from functools import cache
from itertools import islice
from typing import TYPE_CHECKING

from sayso.syntax import TREE_SITTER_LANGUAGES, tree_sitter_language
from sayso.toolbox.index.grammars import GRAMMARS, Grammar

if TYPE_CHECKING:
    from tree_sitter import Node, Query

PYTHON = (".py", ".pyi", ".pyw")
PARSED = "<indexed file>"
MAX_TOKENS = 300_000  # a tree takes up to 600 bytes for each
TOKEN = re.compile(r"\w+|[^\w\s]")
MAX_PARSE_SECONDS = 1.5  # of processor time, so that a busy machine gives the same index
READ_BYTES = 4096

Captures = dict[str, "Node"]


def grammar_of(path: str) -> Grammar | None:
    return GRAMMARS.get(TREE_SITTER_LANGUAGES.get(os.path.splitext(path)[1].lower(), ""))


def python_tree(path: str, text: str) -> ast.Module | None:
    if not path.lower().endswith(PYTHON) or _has_too_many_tokens(text):
        return None
    warnings.filterwarnings("ignore", module=PARSED)  # an odd escape is its author's business
    try:
        return ast.parse(text, PARSED)
    except (SyntaxError, ValueError, RecursionError, MemoryError):
        return None


def _has_too_many_tokens(text: str) -> bool:
    return len(text) > MAX_TOKENS and any(islice(TOKEN.finditer(text), MAX_TOKENS, None))


def matches_of(grammar: Grammar, patterns: str, source: bytes) -> list[Captures]:
    """What each match of the tree-sitter patterns captured. Read a node with `text_of`."""
    from tree_sitter import Parser, QueryCursor

    if _has_too_many_tokens(source.decode()):
        return []
    cursor = QueryCursor(_query(grammar, patterns))
    deadline = time.thread_time() + MAX_PARSE_SECONDS

    def is_late(*progress: object) -> bool:
        return time.thread_time() > deadline

    def read(offset: int, point: object) -> bytes:
        """Once the time is up, the file seems to end."""
        return b"" if is_late() else source[offset : offset + READ_BYTES]

    tree = Parser(tree_sitter_language(grammar.language)).parse(read)
    if is_late():
        return []
    matches = cursor.matches(tree.root_node, progress_callback=is_late)
    if is_late():
        return []
    return [{role: nodes[0] for role, nodes in captures.items()} for _, captures in matches]


def text_of(node: "Node", source: bytes) -> str:
    return source[node.start_byte : node.end_byte].decode(errors="replace")


@cache
def _query(grammar: Grammar, patterns: str) -> "Query":
    from tree_sitter import Query

    return Query(tree_sitter_language(grammar.language), patterns)
