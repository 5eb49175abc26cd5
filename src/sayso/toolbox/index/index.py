"""The code index: a cache of the workspace's text that is checked against it at every use."""

import asyncio
import fcntl
import os
import sqlite3
import threading
import time
import zlib
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from dataclasses import dataclass
from functools import cache
from itertools import islice
from stat import S_ISREG
from typing import TypeVar

from sayso.filesystem.listing import walk
from sayso.policy.policy import Policy
from sayso.protocol import Caller
from sayso.storage import open_for_append
from sayso.toolbox.index.chunks import Chunk, chunks_of
from sayso.toolbox.index.store import IndexStore
from sayso.workspace.call import ToolError
from sayso.workspace.secrets import Secrets
from sayso.workspace.stamps import stamp_fields
from sayso.workspace.workspace import Workspace

T = TypeVar("T")

MAX_FILES = 200_000
MAX_FILE_BYTES = 2_000_000
STEP_SECONDS = 0.4  # between chances to cancel, or to show progress
SKIPPED_FOLDERS = frozenset(("node_modules", "site-packages", "__pycache__"))
# A file can change twice in one tick of its clock, so a young file's stamp proves nothing.
SETTLING_NANOSECONDS = 2_000_000_000
UNSETTLED = 0
DAMAGE = (sqlite3.Error, UnicodeDecodeError)  # SQLite's message may quote the bad byte
NOT_DAMAGE = (
    *(sqlite3.SQLITE_BUSY, sqlite3.SQLITE_LOCKED),
    *(sqlite3.SQLITE_FULL, sqlite3.SQLITE_CANTOPEN),
)


@dataclass(frozen=True)
class IndexProgress:
    """How much of the workspace the index holds."""

    files: int
    waiting: int  # of those, not read yet


class Index:
    """Keeps the stored index in step with the files, and rebuilds it when it is damaged."""

    def __init__(self, workspace: Workspace) -> None:
        self._root = workspace.root
        self._path = workspace.own_state / "index.sqlite"
        self._real_index = workspace.state / self._path.name  # a draft starts from that
        self._policy = workspace.part(Policy)
        self._secrets = workspace.part(Secrets)
        self._salt = zlib.crc32(ascii(self._secrets.patterns).encode())  # new rules, new stamps
        self._lock = threading.RLock()
        self._store: IndexStore | None = None
        self._waiting: list[str] = []
        self._files: int | None = None  # until the first look

    def readable_by(self, caller: Caller) -> Callable[[str], bool]:
        """Whether the caller's rules let it see an indexed path."""
        allowed = self._policy.read_filter(caller)
        return cache(lambda path: allowed(self._root / path))

    async def ask(
        self, question: Callable[[IndexStore], T], seconds: float
    ) -> tuple[T, IndexProgress]:
        """Answer from the text as it is now. After `seconds`, from the files read so far."""
        deadline = time.monotonic() + seconds

        def attempt(store: IndexStore) -> tuple[T, IndexProgress] | None:
            progress = self._step(store, look=True)
            if progress.waiting and time.monotonic() < deadline:
                return None
            return store.read(question), progress

        while not (answer := await asyncio.to_thread(self._use, attempt)):
            while self._waiting and time.monotonic() < deadline:
                await asyncio.to_thread(self.step, look=False)
        return answer

    def step(self, look: bool) -> IndexProgress:
        """Read files for a moment. With `look`, first find out which have changed."""
        return self._use(lambda store: self._step(store, look))

    def discard(self) -> None:
        with self._alone():
            self._discard()

    def text_of(self, path: str) -> str:
        """A file as the index reads it. One that is secret, binary, huge or a link is empty."""
        file = self._root / path
        try:
            status = file.lstat()
            is_small = S_ISREG(status.st_mode) and status.st_size <= MAX_FILE_BYTES
            data = file.read_bytes() if is_small and not self._secrets.is_secret(file) else b""
        except OSError:
            return ""
        if b"\0" in data:
            return ""
        return data.decode("utf-8-sig", "replace").replace("\r\n", "\n").replace("\r", " ")

    async def close(self) -> None:
        await asyncio.to_thread(self._close)

    def _close(self) -> None:
        with self._lock:
            if self._store:
                self._store.close()
            self._store = None

    def _discard(self) -> None:
        self._close()
        for suffix in ("", "-journal"):
            self._path.with_name(self._path.name + suffix).unlink(missing_ok=True)

    @contextmanager
    def _alone(self) -> Iterator[None]:
        """No other thread or process uses the file meanwhile, so none finds it half discarded."""
        with self._lock, open(open_for_append(self._path.with_suffix(".lock"))) as lock:
            fcntl.flock(lock, fcntl.LOCK_EX)
            yield

    def _use(self, work: Callable[[IndexStore], T]) -> T:
        try:
            with self._alone():
                try:
                    return work(self._opened())
                except DAMAGE as error:
                    if getattr(error, "sqlite_errorcode", 0) & 0xFF in NOT_DAMAGE:
                        raise
                self._discard()
                return work(self._opened())
        except (*DAMAGE, OSError) as error:
            self._close()
            raise ToolError(
                f"The index in {self._path} cannot be used: {error}. Grep needs none."
            ) from error

    def _opened(self) -> IndexStore:
        if not self._store or self._store.is_replaced():
            self._close()
            self._store, self._files = IndexStore(self._path, self._real_index), None
            self._store.prepare()
        return self._store

    def _step(self, store: IndexStore, look: bool) -> IndexProgress:
        if look or self._files is None:
            self._look(store)
        deadline = time.monotonic() + STEP_SECONDS
        read: list[tuple[str, int, list[Chunk]]] = []
        while self._waiting and (not read or time.monotonic() < deadline):
            path = self._waiting.pop()
            read.append((path, *self._read(path)))
        store.add(read)
        return IndexProgress(self._files or 0, len(self._waiting))

    def _look(self, store: IndexStore) -> None:
        """Drop what has changed or gone at once, so that it is never found. Queue what is new."""
        stamps = {}
        for path, entry in islice(walk(self._root, enter=_is_indexed_folder), MAX_FILES + 1):
            try:
                stamps[path] = self._stamp(entry.stat(follow_symlinks=False))
            except OSError:
                continue  # gone since it was listed
        if len(stamps) > MAX_FILES:
            raise ToolError(
                f"This folder has over {MAX_FILES:,} files, too many to index. "
                "Name some of its folders in .gitignore, or use Grep."
            )
        known = store.stamps()
        self._files, self._waiting = len(stamps), []
        if stamps != known:
            store.remove([path for path, stamp in known.items() if stamps.get(path) != stamp])
            self._waiting = sorted(stamps.keys() - store.stamps().keys(), reverse=True)

    def _stamp(self, status: os.stat_result) -> int:
        return hash((self._salt, *stamp_fields(status)))

    def _read(self, path: str) -> tuple[int, list[Chunk]]:
        stamp = UNSETTLED
        with suppress(OSError):
            status = (self._root / path).lstat()
            if abs(time.time_ns() - status.st_ctime_ns) > SETTLING_NANOSECONDS:
                stamp = self._stamp(status)
        return stamp, chunks_of(path, self.text_of(path))


def _is_indexed_folder(folder: str) -> bool:
    return folder.rpartition("/")[2] not in SKIPPED_FOLDERS
