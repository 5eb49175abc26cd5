"""Has a language server say where each call or import goes, so that namesakes can be left out.

Asking for a definition's references would be one request, but a server leaves out each call whose
type it cannot tell, and each file that it has not indexed. Here those are kept.
"""

import re
import time
from collections.abc import Callable, Collection, Mapping
from itertools import groupby
from pathlib import Path
from typing import NamedTuple
from urllib.parse import unquote, urlsplit

from sayso.protocol import Json
from sayso.toolbox.index.excerpts import SearchHit
from sayso.toolbox.index.imports import ImportedName
from sayso.toolbox.index.index import SKIPPED_FOLDERS, Index
from sayso.toolbox.index.store import IndexStore
from sayso.toolbox.index.symbols import PathFilter, definitions, last_part, overridden_by
from sayso.toolbox.language.checking import LanguageServers
from sayso.toolbox.language.connection import ServerFailed
from sayso.toolbox.language.languages import language_of
from sayso.toolbox.language.server import LanguageServer
from sayso.workspace.call import ToolError
from sayso.workspace.workspace import Workspace

MAX_SECONDS = 20.0


class Sought(NamedTuple):
    """The project's own function, class or module that a question is about."""

    names: Collection[str]
    is_at: Callable[[str, int], bool | None]  # whether what goes to this path and line reaches it
    has_namesakes: bool
    # Both are by the path and line of a hit.
    last_lines: Mapping[tuple[str, int], int] = {}
    guesses: Collection[tuple[str, int]] = ()  # left out, unless a server confirms them


class ResolvedHits(NamedTuple):
    hits: list[SearchHit]
    unresolved: int  # of those, how many only have the right name
    problem: str = ""


def callee_of(store: IndexStore, symbol: str, readable: PathFilter) -> Sought | None:
    if not (meant := definitions(store, symbol, readable)):
        return None
    name = last_part(symbol)
    reaching = {*meant, *(base for each in meant for base in overridden_by(store, each, readable))}
    others = (each for each in store.defining(name) if each.name == name and each not in reaching)
    namesakes = {(each.path, each.named_at) for each in others if each.kind != "stub"}
    # What goes to a variable or an interface may reach it too.
    return Sought([name], lambda path, line: (path, line) not in namesakes, bool(namesakes))


def module_of(imported: ImportedName) -> Sought | None:
    if not (names := imported.names):
        return None
    return Sought(
        names, imported.is_at, imported.has_namesakes, imported.last_lines, imported.guesses
    )


async def without_namesakes(
    workspace: Workspace, sought: Sought, hits: list[SearchHit], most: int
) -> ResolvedHits:
    """It stops once it has kept `most`."""
    deadline = time.monotonic() + MAX_SECONDS
    kept: list[SearchHit] = []
    unresolved, problem = 0, ""
    for path, grouped in groupby(hits, key=lambda hit: hit.path):
        in_file = list(grouped)
        verdicts: list[bool | None] = [None] * len(in_file)
        language = language_of(Path(path))
        server = language and workspace.part(LanguageServers).server_for(language)
        if server and not problem and time.monotonic() < deadline:
            try:
                verdicts = await _verdicts(workspace, server, sought, in_file)
            except (ServerFailed, ToolError, OSError, LookupError, TypeError) as error:
                problem = f"{server.name} failed ({error})."
        for hit, verdict in zip(in_file, verdicts, strict=True):
            if verdict or (verdict is None and (path, hit.line) not in sought.guesses):
                kept.append(hit)
                unresolved += verdict is None
        if len(kept) >= most:
            break
    return ResolvedHits(kept, unresolved, problem)


async def _verdicts(
    workspace: Workspace, server: LanguageServer, sought: Sought, hits: list[SearchHit]
) -> list[bool | None]:
    """For the hits in one file: whether each may reach what is sought, or None if unknown."""
    file, text = workspace.root / hits[0].path, workspace.part(Index).text_of(hits[0].path)
    lines, verdicts = text.split("\n"), list[bool | None]()
    name = re.compile(rf"\b(?:{'|'.join(map(re.escape, sought.names))})\b")
    async with server.lock:
        await server.start()
        was_open = file in server.files
        if not was_open:
            server.show(file, text)
        for hit in hits:
            last = sought.last_lines.get((hit.path, hit.line), hit.line)
            is_current = server.files[file].text == text
            answers: set[bool | None] = set()
            for number, line in enumerate(lines[hit.line - 1 : last], hit.line):
                for found in name.finditer(line if is_current else ""):
                    places = await _targets(server, file, number, line[: found.start()])
                    answers |= {_reaches(workspace.root, sought, *at) for at in places} or {None}
            verdicts.append(True if True in answers else False if answers == {False} else None)
        if not was_open:  # or its old errors would be reported after the next edit
            server.forget(file)
    return verdicts


async def _targets(
    server: LanguageServer, file: Path, line: int, before: str
) -> list[tuple[Path, int]]:
    position = {"line": line - 1, "character": len(before.encode("utf-16-le")) // 2}
    about = {"textDocument": {"uri": file.as_uri()}, "position": position}
    answer = await server.connection.ask("textDocument/definition", about) or []
    locations: list[Json] = answer if isinstance(answer, list) else [answer]
    return [
        (Path(unquote(urlsplit(each["uri"]).path)), each["range"]["start"]["line"] + 1)
        for each in locations
    ]


def _reaches(root: Path, sought: Sought, file: Path, line: int) -> bool | None:
    """What goes to a library does not."""
    if not file.is_relative_to(root) or SKIPPED_FOLDERS.intersection(file.relative_to(root).parts):
        return False
    return sought.is_at(file.relative_to(root).as_posix(), line)
