"""Searches the project by symbol, by message or in plain words."""

import os
import re
from collections.abc import Callable
from itertools import islice
from typing import TYPE_CHECKING, Annotated

from pydantic import Field

from sayso.filesystem.globs import glob_regex, literal
from sayso.protocol import Example, Json
from sayso.protocol.searches import MAX_RESULTS, reference_question
from sayso.workspace.call import Call, ToolError
from sayso.workspace.secrets import Secrets
from sayso.workspace.tool import Guide

if TYPE_CHECKING:
    from sayso.toolbox.index.excerpts import SearchHit
    from sayso.toolbox.index.store import IndexStore

MAX_QUERY_CHARACTERS = 10_000
USUAL_RESULTS = 8
USUAL_REFERENCES = 40  # each is one line

INDEXING_SECONDS = 60
SEARCH_CODE = Guide(
    (
        Example("Which code loads the configuration?", {"query": "load configuration"}),
        Example("Find the definition of parseHeader.", {"query": "parseHeader"}),
        Example("What raises 'quota exceeded'?", {"query": "quota exceeded"}),
    ),
    returns=("results",),
)


async def search_code(
    query: Annotated[str, Field(max_length=MAX_QUERY_CHARACTERS)],
    call: Call,
    limit: Annotated[int | None, Field(ge=1, le=MAX_RESULTS)] = None,
    path: Annotated[str, Field(max_length=1000, description="A folder, file or glob.")] = "",
) -> Json:
    """Ranked search of the project for a symbol, an error message or a plain question.
    Also answers "who calls NAME" and "who imports FILE"."""
    from sayso.toolbox.index.imports import ImportedName
    from sayso.toolbox.index.index import Index
    from sayso.toolbox.index.ranking import search
    from sayso.toolbox.index.references import references
    from sayso.toolbox.index.resolving import Sought, callee_of, module_of, without_namesakes

    if not query.strip():
        raise ToolError("The query is empty. Give a symbol, an error message or a question.")
    index = call.workspace.part(Index)
    readable, is_in_path = index.readable_by(call.caller), _path_filter(path, call)
    redact = call.workspace.part(Secrets).redactor.current().text
    question = reference_question(query)
    most = limit or (USUAL_REFERENCES if question else USUAL_RESULTS)

    def is_wanted(file: str) -> bool:
        return is_in_path(file) and readable(file)

    def find(store: "IndexStore") -> "tuple[list[SearchHit], Sought | None]":
        if path and not any(map(is_wanted, store.stamps())):
            raise ToolError(f"No indexed file is in {path}. Name a folder, a file or a glob.")
        if not question:
            return search(store, query, is_wanted, most, redact), None
        name = question.name
        imported = None if question.relation == "call" else ImportedName(store, name)
        found = references(store, imported or name, is_wanted, index.text_of, redact)
        sought = module_of(imported) if imported else callee_of(store, name, readable)
        return list(islice(found, (MAX_RESULTS if sought else most) + 1)), sought

    (hits, sought), progress = await index.ask(find, INDEXING_SECONDS)
    notes, is_cut = [], len(hits) > MAX_RESULTS
    if question and sought:
        hits, unresolved, problem = await without_namesakes(call.workspace, sought, hits, most + 1)
        if problem or (unresolved and sought.has_namesakes):
            doubt = f"Some are matched by name alone, and may {question.relation} a namesake."
            notes.append(f"{problem} {doubt}")
    if is_cut or len(hits) > most:
        notes.append(
            f"These are the first {min(most, len(hits))}. Raise the limit, or give a path."
        )
    if progress.waiting:
        notes.append(f"{progress.waiting} files are not indexed yet. Search again for those.")
    result: Json = {"results": [hit._asdict() for hit in hits[:most]]}
    return result | {"note": " ".join(notes).strip()} if notes else result


def _path_filter(path: str, call: Call) -> Callable[[str], bool]:
    """A glob with no slash matches at any depth, and a folder holds all that is below it."""
    place = os.path.relpath(call.workspace.root / path.strip(), call.workspace.root)
    if place == ".":
        return lambda file: True
    if (call.workspace.root / place).exists():
        place = literal(place)
    elif "/" not in place:
        place = f"**/{place}"
    pattern = re.compile(f"(?:{glob_regex(place)})(?:/.*)?", re.DOTALL)
    return lambda file: bool(pattern.fullmatch(file))
