"""Finds the place that is to be changed, since a small model will change a file on a guess."""

import re
from collections.abc import Sequence
from pathlib import PurePosixPath

from sayso.events import ToolResult
from sayso.file_roles import TEST_FILE
from sayso.models.guided.client import Asker, NarrowQuestion
from sayso.models.guided.history import Exchange, ModelMove
from sayso.models.guided.menu import OPEN
from sayso.protocol import Json

FILE_NAME = re.compile(r"\w[\w/-]+\.[a-z]+")
NEW_FILE = "a new file"
HIT_LINES = 3
WHICH_FILE = NarrowQuestion("You name the file that must be changed to do a task.")


def is_unnamed_test(path: str, exchanges: Sequence[Exchange]) -> bool:
    """Left to itself, a small model mends a failure by changing the test."""
    name = PurePosixPath(path).name
    return bool(TEST_FILE.search(path)) and not any(name in each.request for each in exchanges)


def is_known(path: str, exchanges: Sequence[Exchange]) -> bool:
    """Whether the user named it, or the model has found it."""
    for exchange in exchanges:
        if path in exchange.request:
            return True
        for call, result in (made for move in exchange.moves for made in move.made):
            found = (
                (*paths_found(result), *result.result.get("files", ()))
                if call.kind == "search"
                else ()
            )
            if path in found or (call.kind == "read" and result.result.get("file_path") == path):
                return True
    return False


def untouched_files(exchanges: Sequence[Exchange]) -> list[str]:
    """Those that the request names, and that no call or attachment has had to do with."""
    touched = [message.text for exchange in exchanges for message in exchange.context]
    for call, result in (made for each in exchanges for move in each.moves for made in move.made):
        touched += paths_found(result) if call.kind == "search" else [str(call.arguments)]
    named = map(PurePosixPath, FILE_NAME.findall(exchanges[-1].request))
    return [str(path) for path in named if not any(path.name in text for text in touched)]


def paths_found(search: ToolResult) -> list[str]:
    """The file of each line or passage that a search shows."""
    lines, hits = search.result.get("matches", ()), search.result.get("results", ())
    return [*(line.partition(":")[0] for line in lines), *(hit["path"] for hit in hits)]


def read_first(path: str, exchange: Exchange) -> ModelMove | None:
    """Another file of its kind that the request names, such as the one that is to be tested."""
    if path not in exchange.request or exchange.moves:
        return None
    target = PurePosixPath(path)
    for other in map(PurePosixPath, FILE_NAME.findall(exchange.request)):
        if other.suffix == target.suffix and other.name != target.name:
            return ModelMove(OPEN, {"file_path": str(other)})
    return None


async def pick_file(asker: Asker, request: str, hits: Sequence[Json], guess: str) -> str:
    """One of the files that a search found, or else the guess, as the name of a new one."""
    paths = list(dict.fromkeys(hit["path"] for hit in hits))
    if not paths or paths[0] == guess:
        return guess
    shown = [f"{hit['path']}:\n" + "\n".join(hit["text"].split("\n")[:HIT_LINES]) for hit in hits]
    question = "\n\n".join([*shown, f"Task: {request}"])
    picked = await asker.pick(WHICH_FILE, question, [*paths, NEW_FILE])
    return guess if picked == NEW_FILE else picked
