"""Searches the project by symbol, by message or in plain words."""

from typing import Annotated

from pydantic import Field

from sayso.protocol import Example, Json
from sayso.workspace.call import Call, ToolError
from sayso.workspace.tool import Guide

MAX_QUERY_CHARACTERS = 10_000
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
    limit: Annotated[int, Field(ge=1, le=50)] = 8,
) -> Json:
    """Ranked search of the project for a symbol, an error message or a plain question."""
    from sayso.toolbox.index.index import Index
    from sayso.toolbox.index.ranking import search

    if not query.strip():
        raise ToolError("The query is empty. Give a symbol, an error message or a question.")
    index = call.workspace.part(Index)
    readable = index.readable_by(call.caller)
    hits, progress = await index.ask(
        lambda store: search(store, query, readable, limit), INDEXING_SECONDS
    )
    result: Json = {"results": [hit._asdict() for hit in hits]}
    if progress.waiting:
        result["note"] = f"{progress.waiting} files are not indexed yet. Search again for those."
    return result
