"""Answers "who calls NAME" and "who imports FILE", by parsing the files that hold the name."""

import ast
import re
from collections.abc import Callable, Iterator
from functools import partial

from sayso.toolbox.index.chunks import PROSE
from sayso.toolbox.index.definitions import definitions_in
from sayso.toolbox.index.excerpts import Redact, SearchHit, cut_line
from sayso.toolbox.index.imports import ImportedName
from sayso.toolbox.index.parsing import grammar_of, matches_of, python_tree, text_of
from sayso.toolbox.index.store import IndexStore
from sayso.toolbox.index.symbols import PathFilter, last_part


def references(
    store: IndexStore,
    sought: str | ImportedName,
    wanted: PathFilter,
    read: Callable[[str], str],
    redact: Redact,
) -> Iterator[SearchHit]:
    """Each line that calls or imports it, in code before tests. Files are parsed as needed."""
    lines_in: Callable[[str, str], Iterator[int]]
    if isinstance(sought, str):
        # A parser does not know the type of `x` in `x.save()`, so only the last part counts.
        name = last_part(sought)
        words, lines_in = [name], partial(_calling_lines, name)
    else:
        words, lines_in = sought.words, sought.lines_in
    for path in filter(wanted, store.files_holding(words)):
        text = read(path)
        if numbers := sorted(set(lines_in(path, text))):
            lines, defined = text.split("\n"), definitions_in(path, text)
            for number in numbers:
                around = [each.symbol for each in defined if each.first <= number <= each.last]
                line = cut_line(lines[number - 1].strip(), words, redact)
                yield SearchHit(path, number, around[-1] if around else "", line)


def _calling_lines(name: str, path: str, text: str) -> Iterator[int]:
    if name not in text:
        return
    if grammar := grammar_of(path):
        source = text.encode()
        for match in matches_of(grammar, grammar.calls, source):
            if text_of(match["callee"], source) == name:
                yield match["callee"].start_point[0] + 1
    elif tree := python_tree(path, text):
        yield from _python_calls(tree, name)
    elif not path.lower().endswith(PROSE):  # with no parser, it has to look like a call
        called = re.compile(rf"(?<!def )(?<!fun )(?<!func )(?<!function )\b{re.escape(name)}\(")
        yield from (n for n, line in enumerate(text.split("\n"), 1) if called.search(line))


def _python_calls(tree: ast.Module, name: str) -> Iterator[int]:
    nodes = list(ast.walk(tree))
    aliases = {node.asname for node in nodes if isinstance(node, ast.alias) and node.name == name}
    called = [node.func for node in nodes if isinstance(node, ast.Call)]
    called += [decorator for node in nodes for decorator in getattr(node, "decorator_list", ())]
    for callee in called:
        match callee:
            case ast.Name(own) | ast.Attribute(attr=own) if own == name or own in aliases:
                yield callee.end_lineno or callee.lineno
