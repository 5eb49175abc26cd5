"""Works out what a mention means: a file, a folder, or a definition."""

import os
import re
from typing import TYPE_CHECKING, NamedTuple

from sayso.protocol import Caller
from sayso.routes.mentions.syntax import Mention, Spelling
from sayso.workspace.call import ToolError
from sayso.workspace.workspace import Workspace

if TYPE_CHECKING:
    from sayso.toolbox.index.store import IndexStore

INDEXING_SECONDS = 20
SYMBOL_OR_FILE = re.compile(r"[\w$.][\w$./:-]*")


class MentionTarget(NamedTuple):
    """A file, a range of its lines, or a folder that a mention may mean."""

    path: str  # a folder's ends in a slash
    first: int = 0
    last: int = 0
    symbol: str = ""

    def __str__(self) -> str:
        lines = f":{self.first}-{self.last}" if self.first else ""
        return f"{self.path}{lines}" + (f" ({self.symbol})" if self.symbol else "")


async def targets_of(mention: Mention, workspace: Workspace, caller: Caller) -> list[MentionTarget]:
    """Everything that it could mean. A path that exists comes before any search."""
    for name, first, last in mention.spellings:
        path = os.path.join(workspace.root, os.path.expanduser(name.replace("\0", "")))
        if os.path.isfile(path):
            return [MentionTarget(name, first, last)]
        if os.path.isdir(path) and not mention.decorates:
            return [MentionTarget(os.path.join(name, ""))]
    wanted = mention.spellings[-1]
    if mention.decorates or not SYMBOL_OR_FILE.fullmatch(wanted.name):
        return []
    return await _from_index(wanted, workspace, caller)


async def _from_index(
    wanted: Spelling, workspace: Workspace, caller: Caller
) -> list[MentionTarget]:
    from sayso.toolbox.index.index import Index
    from sayso.toolbox.index.symbols import definitions

    index = workspace.part(Index)
    readable, own_name = index.readable_by(caller), re.split("[.:]", wanted.name)[-1]

    def find(store: "IndexStore") -> list[MentionTarget]:
        files = sorted(path for path in store.stamps() if path.endswith(f"/{wanted.name}"))
        return [
            MentionTarget(path, wanted.first, wanted.last) for path in files if readable(path)
        ] or [
            MentionTarget(entry.path, entry.first, entry.last, entry.symbol)
            for entry in definitions(store, wanted.name, readable)
            if entry.name == own_name
        ]

    targets, progress = await index.ask(find, INDEXING_SECONDS)
    if progress.waiting:
        raise ToolError("The index is not built yet. Run `sayso index`, or name the file.")
    return targets
