"""What an MCP server offers, and the copy that stands in while a slow one starts."""

import hashlib
from contextlib import suppress
from dataclasses import asdict, dataclass, field
from pathlib import Path

from sayso.protocol import Json
from sayso.settings.mcp import ServerEntry
from sayso.storage import read_document, write_document

FORMAT = 1


@dataclass(frozen=True)
class Offer:
    """One server's lists, each item in the protocol's own JSON."""

    tools: list[Json] = field(default_factory=list)
    prompts: list[Json] = field(default_factory=list)
    resources: list[Json] | None = None  # None if it serves none. It may serve more than it lists
    instructions: str = ""
    problems: list[str] = field(default_factory=list)  # with a part of the lists


class SlowStartCache:
    """Holds a server's last offer for as long as it starts too slowly for the first prompt."""

    def __init__(self, folder: Path, entry: ServerEntry) -> None:
        key = hashlib.sha256(ascii(vars(entry)).encode()).hexdigest()[:16]
        self._path = folder / f"slow-{key}.json"

    def load(self) -> Offer | None:
        with suppress(OSError, TypeError):
            if document := read_document(self._path, FORMAT):
                return Offer(**document)
        return None

    def keep(self, offer: Offer | None) -> None:
        with suppress(OSError):  # it only saves a wait
            if offer:
                write_document(self._path, FORMAT, asdict(offer))
            else:
                self._path.unlink(missing_ok=True)
