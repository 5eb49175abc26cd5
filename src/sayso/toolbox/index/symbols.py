"""Finds where a name is defined: `name`, `Class.name`, `module.name` or `file.py::Name`."""

import os
import re
from collections.abc import Callable

from sayso.toolbox.index.store import IndexStore, StoredChunk

PathFilter = Callable[[str], bool]

IN_FILE = re.compile(r"([^\s:]+\.\w+)::(.+)")
MAX_ANCESTORS = 50
PYTHON_BASES = re.compile(r"\s*class\s+\w+(?:\[.*?\])?\s*\(([^:]*)\)\s*:")
EXTENDED = re.compile(r"[^{]*?\b(?:extends|implements)\s([^{]*)")
GO_EMBEDDED = re.compile(r"^\s*\*?((?:\w+\.)?\w+)\s*(?://.*)?$", re.MULTILINE)
TYPE_ARGUMENTS = re.compile(r"\[[^\[\]]*\]|<[^<>]*>|\w+\s*=\s*[\w.]+|#.*")


def definitions(store: IndexStore, name: str, readable: PathFilter) -> list[StoredChunk]:
    """In any spelling of its last part. Bodies come before stubs, and code before tests."""
    file = ""
    if in_file := IN_FILE.fullmatch(name):
        file, name = in_file[1].removeprefix("./"), in_file[2]
    *owners, last = name.replace("::", ".").split(".")

    def lying_in(chunks: list[StoredChunk], owners: list[str]) -> list[StoredChunk]:
        if file:
            chunks = [chunk for chunk in chunks if f"/{chunk.path}".endswith(f"/{file}")]
        return [chunk for chunk in chunks if _lies_in(chunk, owners)]

    namesakes = [chunk for chunk in store.defining(last) if readable(chunk.path)]
    found = lying_in(namesakes, owners)
    if namesakes and owners and not found:
        for heir in lying_in(_types_called(store, owners[-1], readable), owners[:-1]):
            found += _inherited(namesakes, _ancestors(store, heir, readable))
    if file:  # `file.py::save` is the function there, although a method has its name
        found = [chunk for chunk in found if chunk.symbol == ".".join([*owners, last])] or found
    return sorted(dict.fromkeys(found), key=lambda chunk: (chunk.kind == "stub", chunk.area))


def last_part(name: str) -> str:
    """The `save` of `Cart.save` or `Cart::save`."""
    return re.split("[.:]", name)[-1]


def overridden_by(
    store: IndexStore, method: StoredChunk, readable: PathFilter
) -> list[StoredChunk]:
    """The methods of the same name in its class's ancestors."""
    owner = method.symbol.rpartition(".")[0].rpartition(".")[2]
    classes = [each for each in _types_called(store, owner, readable) if each.path == method.path]
    namesakes = list(store.defining(method.name))
    ancestors = (ancestor for each in classes for ancestor in _ancestors(store, each, readable))
    return [member for ancestor in ancestors for member in _inherited(namesakes, [ancestor])]


def _lies_in(chunk: StoredChunk, owners: list[str]) -> bool:
    module = os.path.splitext(chunk.path)[0].split("/")
    around = iter([*module, *chunk.symbol.split(".")[:-1]])
    return all(owner in around for owner in owners)  # in this order, with gaps allowed


def _types_called(store: IndexStore, name: str, readable: PathFilter) -> list[StoredChunk]:
    return [
        chunk
        for chunk in store.defining(name)
        if chunk.kind == "type" and chunk.name == name and readable(chunk.path)
    ]


def _inherited(members: list[StoredChunk], ancestors: list[StoredChunk]) -> list[StoredChunk]:
    """The members of the nearest ancestor that has any."""
    for ancestor in ancestors:
        # A method of Go's may stand in any file of its type's folder.
        place = os.path.dirname if ancestor.path.endswith(".go") else str
        own = [
            member
            for member in members
            if member.symbol == f"{ancestor.symbol}.{member.name}"
            and place(member.path) == place(ancestor.path)
        ]
        if own:
            return own
    return []


def _ancestors(store: IndexStore, heir: StoredChunk, readable: PathFilter) -> list[StoredChunk]:
    """Depth first, with a shared base after all of its heirs, as Python looks a method up."""
    found: list[StoredChunk] = []
    waiting = [heir]
    while waiting and len(found) < MAX_ANCESTORS:
        found.append(chunk := waiting.pop())
        for base in reversed(_base_names(chunk, store.text_of(chunk))):
            candidates = [each for each in _types_called(store, base, readable) if each != chunk]
            if candidates:
                waiting.append(max(candidates, key=lambda each: _nearness(each, chunk)))
    return list(reversed(dict.fromkeys(reversed(found))))


def _nearness(base: StoredChunk, heir: StoredChunk) -> int:
    return len(os.path.commonpath([base.path, heir.path]))


def _base_names(chunk: StoredChunk, text: str) -> list[str]:
    declaration = text.split("\n", max(0, chunk.named_at - chunk.line))[-1][:5000]
    if chunk.path.endswith(".go"):
        listed = " ".join(GO_EMBEDDED.findall(declaration))
    else:
        pattern = PYTHON_BASES if chunk.path.endswith(".py") else EXTENDED
        found = pattern.match(declaration if pattern is PYTHON_BASES else _plain(declaration))
        listed = _plain(found[1]) if found else ""
    return [name.rpartition(".")[2] for name in re.findall(r"[\w.]+", listed)]


def _plain(header: str) -> str:
    """Less its type arguments, which may nest, and its keyword arguments."""
    removed = 1
    while removed:
        header, removed = TYPE_ARGUMENTS.subn(" ", header)
    return header
