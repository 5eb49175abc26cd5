"""Has a language server say where each call of a name goes, so that namesakes can be left out.

Asking for a definition's references would be one request, but a server leaves out each call whose
type it cannot tell, and each file that it has not indexed. Here those are kept.
"""

import re
import time
from itertools import groupby
from pathlib import Path
from typing import NamedTuple
from urllib.parse import unquote, urlsplit

from sayso.protocol import Json
from sayso.toolbox.index.excerpts import SearchHit
from sayso.toolbox.index.index import SKIPPED_FOLDERS, Index
from sayso.toolbox.index.store import IndexStore, StoredChunk
from sayso.toolbox.index.symbols import PathFilter, definitions, last_part, overridden_by
from sayso.toolbox.language.checking import LanguageServers
from sayso.toolbox.language.connection import ServerFailed
from sayso.toolbox.language.languages import language_of
from sayso.toolbox.language.server import LanguageServer
from sayso.workspace.call import ToolError
from sayso.workspace.workspace import Workspace

MAX_SECONDS = 20.0


class Callee(NamedTuple):
    """The project's own function or class that a question is about."""

    name: str
    namesakes: list[StoredChunk]  # a call that goes to one of these cannot reach it


class ResolvedCalls(NamedTuple):
    hits: list[SearchHit]
    unresolved: int  # of those, how many only have the right name
    problem: str = ""


def callee_of(store: IndexStore, symbol: str, readable: PathFilter) -> Callee | None:
    if not (meant := definitions(store, symbol, readable)):
        return None
    name = last_part(symbol)
    reaching = {*meant, *(base for each in meant for base in overridden_by(store, each, readable))}
    others = (each for each in store.defining(name) if each.name == name and each not in reaching)
    return Callee(name, [each for each in others if each.kind != "stub"])


async def without_namesakes(
    workspace: Workspace, callee: Callee, hits: list[SearchHit], most: int
) -> ResolvedCalls:
    """It stops once it has kept `most`."""
    deadline = time.monotonic() + MAX_SECONDS
    kept: list[SearchHit] = []
    unresolved, problem = 0, ""
    for path, grouped in groupby(hits, key=lambda hit: hit.path):
        calls = list(grouped)
        verdicts: list[bool | None] = [None] * len(calls)
        language = language_of(Path(path))
        server = language and workspace.part(LanguageServers).server_for(language)
        if server and not problem and time.monotonic() < deadline:
            try:
                verdicts = await _verdicts(workspace, server, callee, calls)
            except (ServerFailed, ToolError, OSError, LookupError, TypeError) as error:
                problem = f"{server.name} failed ({error})."
        kept += [hit for hit, verdict in zip(calls, verdicts, strict=True) if verdict is not False]
        unresolved += verdicts.count(None)
        if len(kept) >= most:
            break
    return ResolvedCalls(kept, unresolved, problem)


async def _verdicts(
    workspace: Workspace, server: LanguageServer, callee: Callee, calls: list[SearchHit]
) -> list[bool | None]:
    """For the calls in one file: whether each may reach the callee, or None if it is not known."""
    file, text = workspace.root / calls[0].path, workspace.part(Index).text_of(calls[0].path)
    lines, verdicts = text.split("\n"), list[bool | None]()
    async with server.lock:
        await server.start()
        was_open = file in server.files
        if not was_open:
            server.show(file, text)
        for call in calls:
            is_current = server.files[file].text == text and call.line <= len(lines)
            line = lines[call.line - 1] if is_current else ""
            targets = [
                await _targets(server, file, call.line, line[: found.start()])
                for found in re.finditer(rf"\b{re.escape(callee.name)}\b", line)
            ]
            if targets and all(targets):
                places = (place for each in targets for place in each)
                verdicts.append(any(_may_reach(workspace.root, callee, *at) for at in places))
            else:
                verdicts.append(None)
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


def _may_reach(root: Path, callee: Callee, file: Path, line: int) -> bool:
    """A library's function does not, nor does a namesake. A variable or an interface may."""
    if not file.is_relative_to(root) or SKIPPED_FOLDERS.intersection(file.relative_to(root).parts):
        return False
    return not any(root / each.path == file and each.named_at == line for each in callee.namesakes)
