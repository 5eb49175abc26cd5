"""Reads a file's imports, and tells which of them reach a given file, module or name."""

import ast
import posixpath
import re
from collections.abc import Iterator
from typing import NamedTuple

from sayso.toolbox.index.parsing import (
    PYTHON,
    Captures,
    grammar_of,
    matches_of,
    python_tree,
    text_of,
)
from sayso.toolbox.index.store import IndexStore

Module = tuple[str, ...]  # shop/cart.py and shop.cart are both ("shop", "cart")

FOLDER_FILES = ("__init__", "index", "mod")  # each is imported by the name of its folder
PACKAGE_ROOTS = ("crate", "self", "super", "@", "~", "", ".", "..")
MAX_RUST_PATHS = 1000


class Import(NamedTuple):
    """One thing that a line imports. A relative one is given from the workspace's root."""

    line: int
    module: Module
    names: tuple[str, ...] = ()  # taken from it; any may be a module in its turn
    last_line: int = 0  # where those names are, if the statement is wrapped


class ImportedName:
    """What "who imports" asks after: a file, a module, a package from outside, or a definition."""

    def __init__(self, store: IndexStore, name: str) -> None:
        self._asked = _module_of_file(name) if _is_source(name) else _split(name)
        sources = list(filter(_is_source, store.stamps()))
        self._known = {path: _module_of_file(path) for path in sources}
        if _is_source(name):
            ending = f"/{posixpath.normpath(name)}"
            self._files = [path for path in sources if f"/{path}".endswith(ending)]
        else:
            self._files = [path for path in sources if _ends_with(self._known[path], self._asked)]
        # A file that imports it holds one of these. `from . import x` names no module.
        self.words = list({*self._asked[-1:], *(self._known[path][-1] for path in self._files)})
        self._modules, self._all = {self._known[p] for p in self._files}, set(self._known.values())
        self.names = {module[-1] for module in self._modules}  # empty if it is no file of ours
        self.has_namesakes = any(m[-1] in self.names for m in self._all - self._modules if m)
        # By path and line, of what `lines_in` has given: for a language server to go on from.
        self.last_lines: dict[tuple[str, int], int] = {}
        self.guesses: set[tuple[str, int]] = set()
        if any(_is_folder_file(path) for path in self._files):
            self.words += ["import", "require", "use"]

    def lines_in(self, path: str, text: str) -> Iterator[int]:
        for each in _imports_in(path, text):
            reached = [each.module, *((*each.module, name) for name in each.names)]
            place = path, each.line
            if any(self._is_reached_by(module, path) for module in reached):
                self.guesses.discard(place)
            elif place not in self.last_lines and self._may_be_alias(each.module, path):
                self.guesses.add(place)
            else:
                continue
            self.last_lines[place] = max(each.line, each.last_line)
            yield each.line

    def is_at(self, path: str, line: int) -> bool | None:
        """None for a file that may only hand it on, such as a build's output."""
        if (module := self._known.get(path)) and module[-1] in self.names:
            return module in self._modules
        return None

    def _may_be_alias(self, imported: Module, importer: str) -> bool:
        """As `@app/cart` and `@cart` may be, for src/cart.ts."""
        if not imported or imported in self._all or importer.endswith(PYTHON):
            return False
        return imported[-1].lstrip("@~#$") in self.names

    def _is_reached_by(self, imported: Module, importer: str) -> bool:
        if not self._files:  # `yaml` is reached by `yaml.loader`, and `Cart` by `shop.cart.Cart`
            ends = range(1, len(imported) + 1)
            return any(_ends_with(imported[:end], self._asked) for end in ends)
        return any(self._leads_to(imported, file, importer) for file in self._files)

    def _leads_to(self, imported: Module, file: str, importer: str) -> bool:
        module = self._known[file]
        if file.endswith((".go", ".java")):  # these are imported by a longer name than their path
            return _ends_with(imported, module) or _ends_with(module, imported)
        if not _ends_with(module, imported):
            return False
        # `import types` means the library's, and not the project's own package's types.py.
        folder = "/".join(module[: -len(imported)])
        is_package = f"{folder}/__init__.py" in self._known
        return not (is_package and importer.endswith(PYTHON))


def _imports_in(path: str, text: str) -> Iterator[Import]:
    if grammar := grammar_of(path):
        source = text.encode()
        for match in matches_of(grammar, grammar.imports, source):
            if "loader" in match and text_of(match["loader"], source) not in ("import", "require"):
                continue
            line, written = match["module"].start_point[0] + 1, text_of(match["module"], source)
            if path.endswith(".rs"):
                for module in _rust_paths(written):
                    yield Import(line, module[:-1], module[-1:], line + written.count("\n"))
            else:
                names = _words_before(match, source)
                yield Import(line, _resolved(written.strip('"<>`'), path), names)
    elif tree := python_tree(path, text):
        yield from _python_imports(tree, path)


def _words_before(match: Captures, source: bytes) -> tuple[str, ...]:
    """The `a` and `b` of `import { a, b } from "c"`."""
    clause = text_of(match["statement"], source) if "statement" in match else ""
    return tuple(re.findall(r"[\w$]+", "".join(re.findall(r"\{(.*)\}", clause, re.DOTALL))))


def _python_imports(tree: ast.Module, path: str) -> Iterator[Import]:
    for node in ast.walk(tree):
        if isinstance(node, ast.Import):
            yield from (Import(node.lineno, _split(alias.name)) for alias in node.names)
        elif isinstance(node, ast.ImportFrom):
            package = tuple(path.split("/")[: -node.level])
            names = tuple(alias.name for alias in node.names)
            module = package + _split(node.module or "")
            yield Import(node.lineno, module, names, node.end_lineno or 0)


def _rust_paths(written: str) -> Iterator[Module]:
    """`crate::a::{b, c::d}` gives (a, b) and (a, c, d)."""
    open_groups: list[Module] = [()]
    current: Module = ()
    for token in re.findall(r"\bas\s+\w+|\w+|[{},*]", f"{written},")[:MAX_RUST_PATHS]:
        if token == "{":
            open_groups.append(current)
        elif token in ",}":
            if current:
                yield current
            if token == "}" and len(open_groups) > 1:
                open_groups.pop()
            current = open_groups[-1] if token == "," else ()
        elif token not in PACKAGE_ROOTS and " " not in token:
            current += (token,)


def _resolved(written: str, importer: str) -> Module:
    if importer.endswith(".java"):
        return _split(written)
    if written.startswith("."):
        written = posixpath.normpath(posixpath.join(posixpath.dirname(importer), written))
    if _is_source(written) and not importer.endswith(".go"):
        return _module_of_file(written)
    module = _split(written)
    return module[:-1] if module[-1:] == ("index",) else module


def _module_of_file(path: str) -> Module:
    module = _split(posixpath.splitext(path)[0])
    return module[:-1] if _is_folder_file(path) and len(module) > 1 else module


def _is_folder_file(path: str) -> bool:
    return path.endswith(".go") or posixpath.basename(path).partition(".")[0] in FOLDER_FILES


def _is_source(path: str) -> bool:
    return path.lower().endswith(PYTHON) or bool(grammar_of(path))


def _split(name: str) -> Module:
    return tuple(part for part in re.split(r"[./]|::", name) if part not in PACKAGE_ROOTS)


def _ends_with(whole: Module, end: Module) -> bool:
    return bool(end) and whole[-len(end) :] == end
