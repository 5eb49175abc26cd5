"""Remembers how each file stood when a model last read or wrote it."""

import hashlib
import threading
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from itertools import islice
from pathlib import Path
from typing import Literal

from sayso.workspace.stamps import stamps_of
from sayso.workspace.workspace import Workspace, fingerprint

MAX_READERS = 1000
MAX_REMEMBERED = 10_000  # files of one reader
MAX_WATCHED = 500  # the latest of those, during each of its commands
MAX_WATCHED_BYTES = 32 << 20  # of one file

# "own": the reader made the last change, with an Edit, a command or a hook, but has not seen all
# that the file now holds. "stale": somebody else has changed it since.
Familiarity = Literal["unseen", "current", "own", "stale"]


class SeenFiles:
    """The files that each reader has seen: a conversation, or one sub-agent within it.

    It goes by content, so a file that was saved unchanged still counts as seen.
    """

    def __init__(self, workspace: Workspace) -> None:
        # By reader and path, the digests of the file's states that the reader knows of.
        self._states: dict[str, dict[Path, dict[str, Familiarity]]] = {}
        self._lock = threading.Lock()

    def note(self, reader: str, path: Path, data: bytes, how: Familiarity = "current") -> None:
        digest = hashlib.sha256(data).hexdigest()
        with self._lock:
            files = self._states[reader] = self._states.pop(reader, {})
            files.pop(path, None)  # so that the oldest comes first
            files[path] = {digest: how}
            if len(files) > MAX_REMEMBERED:
                del files[next(iter(files))]
            if len(self._states) > MAX_READERS:
                del self._states[next(iter(self._states))]

    def note_write(self, reader: str, path: Path, data: bytes, is_whole: bool) -> None:
        # Callers with no conversation, such as curl, share one view, which only a Read opens.
        if reader or path in self._states.get(reader, {}):
            self.note(reader, path, data, "current" if is_whole else "own")

    def familiarity(self, reader: str, path: Path, data: bytes) -> Familiarity:
        """What the reader knows of a file that holds these bytes."""
        known = self._states.get(reader, {}).get(path)
        return known.get(hashlib.sha256(data).hexdigest(), "stale") if known else "unseen"

    @contextmanager
    def making_changes(self, reader: str) -> Iterator[None]:
        """What changes meanwhile is the reader's own doing, as with `sed -i` or a formatter."""
        before = {path: stamps_of(path) for path in self._latest(reader)}
        try:
            yield
        finally:
            for path in self._latest(reader):  # now with the file that this call wrote first
                after = stamps_of(path)
                if after and after != before.get(path) and after[0].size <= MAX_WATCHED_BYTES:
                    with suppress(OSError, KeyError):
                        self._states[reader][path].setdefault(fingerprint(path), "own")

    def _latest(self, reader: str) -> list[Path]:
        with self._lock:
            return list(islice(reversed(self._states.get(reader, {})), MAX_WATCHED))
