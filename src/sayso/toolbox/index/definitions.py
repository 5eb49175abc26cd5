"""Finds what a source file defines: Python through `ast`, other languages through tree-sitter."""

import ast
import os
import pkgutil
import warnings
from collections.abc import Iterable, Iterator
from functools import cache
from typing import TYPE_CHECKING, NamedTuple

from sayso.toolbox.index.grammars import GRAMMARS, Grammar

if TYPE_CHECKING:
    from tree_sitter import Language, Node, Query

MAX_SYMBOL_CHARACTERS = 300
PARSED = "<indexed file>"
BLOCKS = ("body", "handlers", "orelse", "finalbody")


class Definition(NamedTuple):
    """A named function, class or constant, and the lines that it spans."""

    symbol: str  # such as Class.method
    line: int  # where its name stands
    first: int
    last: int


def definitions_in(path: str, text: str) -> list[Definition]:
    """In the order of the file, outer before inner. A file that does not parse has none."""
    suffix = os.path.splitext(path)[1].lower()
    if suffix in GRAMMARS:
        return list(_from_grammar(GRAMMARS[suffix], text))
    if suffix not in (".py", ".pyi", ".pyw"):
        return []
    warnings.filterwarnings("ignore", module=PARSED)  # an odd escape is its author's business
    try:
        return list(_from_python(ast.parse(text, PARSED).body, ""))
    except (SyntaxError, ValueError, RecursionError, MemoryError):
        return []


def _from_python(nodes: Iterable[ast.stmt], owner: str) -> Iterator[Definition]:
    for node in nodes:
        last = node.end_lineno or node.lineno
        if isinstance(node, ast.FunctionDef | ast.AsyncFunctionDef | ast.ClassDef):
            first = min(part.lineno for part in (node, *node.decorator_list))
            yield Definition(owner + node.name, node.lineno, first, last)
            if isinstance(node, ast.ClassDef):
                yield from _from_python(node.body, f"{owner}{node.name}.")
        elif isinstance(node, ast.Assign | ast.AnnAssign):
            target = node.targets[0] if isinstance(node, ast.Assign) else node.target
            if isinstance(target, ast.Name) and not owner:
                yield Definition(target.id, node.lineno, node.lineno, last)
        else:
            for block in BLOCKS:
                yield from _from_python(getattr(node, block, ()), owner)


def _from_grammar(grammar: Grammar, text: str) -> Iterator[Definition]:
    from tree_sitter import Parser, QueryCursor

    language, query = _load(grammar)
    tree = Parser(language).parse(text.encode())
    found = [
        {role: nodes[0] for role, nodes in captures.items()}
        for _, captures in QueryCursor(query).matches(tree.root_node)
    ]
    around: list[tuple[int, str]] = []  # where each open definition ends, and its symbol
    for match in sorted(found, key=lambda m: (m["whole"].start_byte, -m["whole"].end_byte)):
        whole, name = match["whole"], _innermost(match.get("name") or match["scope"])
        while around and around[-1][0] < whole.end_byte:
            around.pop()
        if around and around[-1][0] == whole.end_byte and around[-1][1] == _text(name):
            continue  # two patterns found one definition
        owner = around[-1][1] if around else ""
        owner = _text(_innermost(match["owner"])) if "owner" in match else owner
        symbol = f"{owner}.{_text(name)}".lstrip(".")[-MAX_SYMBOL_CHARACTERS:]
        around.append((whole.end_byte, symbol))
        if "name" in match:
            row, column = whole.end_point  # a C macro ends at the start of the next line
            last = row + 1 if column else row
            yield Definition(symbol, name.start_point[0] + 1, whole.start_point[0] + 1, last)


@cache
def _load(grammar: Grammar) -> tuple["Language", "Query"]:
    from tree_sitter import Language, Query

    language = Language(pkgutil.resolve_name(grammar.language)())
    return language, Query(language, grammar.patterns)


def _innermost(node: "Node") -> "Node":
    """The bare name in `*name(int)`, `(*name)`, `Name<T>` or `&Name`."""
    while node.named_child_count:
        inner = (node.child_by_field_name(field) for field in ("declarator", "name", "type"))
        node = next(filter(None, inner), node.named_children[0])
    return node


def _text(node: "Node") -> str:
    return (node.text or b"").decode()
