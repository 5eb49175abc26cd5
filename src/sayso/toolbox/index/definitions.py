"""Finds what a source file defines: Python through `ast`, other languages through tree-sitter."""

import ast
from collections.abc import Iterable, Iterator
from typing import TYPE_CHECKING, Literal, NamedTuple

from sayso.toolbox.index.grammars import Grammar
from sayso.toolbox.index.parsing import grammar_of, matches_of, python_tree, text_of

if TYPE_CHECKING:
    from tree_sitter import Node

# A stub is a function that is only declared here: an overload, a signature, an abstract method.
DefinitionKind = Literal["function", "stub", "type", "value"]

MAX_SYMBOL_CHARACTERS = 300
BLOCKS = ("body", "handlers", "orelse", "finalbody")
DECLARATION_FILES = (".pyi", ".d.ts", ".d.mts", ".d.cts")


class Definition(NamedTuple):
    """A named function, class or constant, and the lines that it spans."""

    symbol: str  # such as Class.method
    line: int  # where its name stands
    first: int
    last: int
    kind: DefinitionKind


def definitions_in(path: str, text: str) -> list[Definition]:
    """In the order of the file, outer before inner. A file that does not parse has none."""
    if grammar := grammar_of(path):
        found = list(_from_grammar(grammar, text.encode()))
    else:
        tree = python_tree(path, text)
        found = list(_from_python(tree.body, "")) if tree else []
    if path.lower().endswith(DECLARATION_FILES):
        return [definition._replace(kind="stub") for definition in found]
    return found


def _from_python(nodes: Iterable[ast.stmt], owner: str) -> Iterator[Definition]:
    for node in nodes:
        last = node.end_lineno or node.lineno
        if isinstance(node, ast.FunctionDef | ast.AsyncFunctionDef | ast.ClassDef):
            symbol = owner + node.name
            first = min(part.lineno for part in (node, *node.decorator_list))
            if isinstance(node, ast.ClassDef):
                yield Definition(symbol, node.lineno, first, last, "type")
                yield from _from_python(node.body, f"{symbol}.")
            else:
                is_stub = all(map(_does_nothing, node.body))
                yield Definition(
                    symbol, node.lineno, first, last, "stub" if is_stub else "function"
                )
        elif isinstance(node, ast.Assign | ast.AnnAssign):
            target = node.targets[0] if isinstance(node, ast.Assign) else node.target
            if isinstance(target, ast.Name) and not owner:
                yield Definition(target.id, node.lineno, node.lineno, last, "value")
        else:
            for block in BLOCKS:
                yield from _from_python(getattr(node, block, ()), owner)


def _does_nothing(statement: ast.stmt) -> bool:
    match statement:
        case ast.Pass() | ast.Expr(ast.Constant()):
            return True
        case ast.Raise(ast.Name(error) | ast.Call(ast.Name(error))):
            return error == "NotImplementedError"
    return False


def _from_grammar(grammar: Grammar, source: bytes) -> Iterator[Definition]:
    found = matches_of(grammar, grammar.definitions, source)
    around: list[tuple[int, str]] = []  # where each open definition ends, and its symbol
    for match in sorted(found, key=lambda m: (m["whole"].start_byte, -m["whole"].end_byte)):
        whole, name_node = match["whole"], _innermost(match.get("name") or match["scope"])
        name = text_of(name_node, source)
        while around and around[-1][0] < whole.end_byte:
            around.pop()
        if around and around[-1] == (whole.end_byte, name):
            continue  # two patterns found one definition
        owner = around[-1][1] if around else ""
        if "owner" in match:
            owner = text_of(_innermost(match["owner"]), source)
        symbol = f"{owner}.{name}".lstrip(".")[-MAX_SYMBOL_CHARACTERS:]
        around.append((whole.end_byte, symbol))
        if "name" in match and not _is_required(whole, source):
            row, column = whole.end_point  # a C macro ends at the start of the next line
            last = row + 1 if column else row
            line, first = name_node.start_point[0] + 1, whole.start_point[0] + 1
            yield Definition(symbol, line, first, last, _kind_of(whole))


def _is_required(whole: "Node", source: bytes) -> bool:
    """`const path = require("path")` is an import, and defines nothing."""
    value = whole.child_by_field_name("value")
    return bool(value and source.startswith(b"require(", value.start_byte))


def _kind_of(whole: "Node") -> DefinitionKind:
    node = whole.child_by_field_name("value") or whole.child_by_field_name("right") or whole
    if whole.type == "type_alias_declaration":
        return "type"
    if any(word in node.type for word in ("function", "method", "macro_definition")):
        has_body = node.child_by_field_name("body") or "macro" in node.type
        return "function" if has_body else "stub"
    if any(word in whole.type for word in ("variable", "var_", "const", "static", "field", "proc")):
        return "value"
    return "type"


def _innermost(node: "Node") -> "Node":
    """The bare name in `*name(int)`, `(*name)`, `Name<T>` or `&Name`."""
    while node.named_child_count:
        inner = (node.child_by_field_name(field) for field in ("declarator", "name", "type"))
        node = next(filter(None, inner), node.named_children[0])
    return node
