"""Remembers how each file stood when a model last read or wrote it."""

import hashlib
import threading
from pathlib import Path

from sayso.workspace.workspace import Workspace

MAX_REMEMBERED = 50_000


class SeenFiles:
    """The files that each reader has seen: a conversation, or one sub-agent within it.

    It goes by content, so a file that was saved unchanged still counts as seen.
    """

    def __init__(self, workspace: Workspace) -> None:
        self._digests: dict[tuple[str, Path], bytes] = {}
        self._lock = threading.Lock()

    def note(self, reader: str, path: Path, data: bytes) -> None:
        digest = hashlib.sha256(data).digest()
        with self._lock:
            self._digests.pop((reader, path), None)
            self._digests[reader, path] = digest
            if len(self._digests) > MAX_REMEMBERED:
                del self._digests[next(iter(self._digests))]

    def note_write(self, reader: str, path: Path, data: bytes) -> None:
        # Callers with no conversation, such as curl, share one view, which only a Read opens.
        if reader or (reader, path) in self._digests:
            self.note(reader, path, data)

    def is_stale(self, reader: str, path: Path, data: bytes) -> bool:
        """Whether the reader has seen this file, with other bytes than these."""
        seen = self._digests.get((reader, path))
        return seen is not None and seen != hashlib.sha256(data).digest()
