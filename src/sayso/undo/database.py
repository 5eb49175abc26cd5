"""The SQLite file of one workspace's checkpoints: its formats, its lock and its stored bytes."""

import fcntl
import hashlib
import os
import sqlite3
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

from sayso.storage import StorageError, check_format, open_for_append

# Each script leads to the next format. A new database runs them all.
MIGRATIONS = (
    """
    CREATE TABLE blobs (digest TEXT PRIMARY KEY, data BLOB);
    CREATE TABLE folders (path BLOB PRIMARY KEY, entries TEXT);
    CREATE TABLE calls (id TEXT PRIMARY KEY, call TEXT);
    CREATE TABLE turns (
        id INTEGER PRIMARY KEY, conversation TEXT, turn TEXT, undone INTEGER, position INTEGER);
    CREATE INDEX turns_in_order ON turns (position);
    CREATE TABLE changes (turn INTEGER REFERENCES turns ON DELETE CASCADE, path BLOB, change TEXT);
    CREATE INDEX changes_of_turn ON changes (turn, path);
    CREATE TABLE caveats (
        turn INTEGER REFERENCES turns ON DELETE CASCADE, text TEXT, UNIQUE (turn, text));
    CREATE TABLE counters (revision INTEGER, tidy_bytes INTEGER);
    INSERT INTO counters VALUES (0, 0);
    """,
    """
    CREATE TABLE moves (turn INTEGER REFERENCES turns ON DELETE CASCADE, move TEXT);
    CREATE TABLE git_changes (turn INTEGER REFERENCES turns ON DELETE CASCADE, change TEXT);
    CREATE TABLE repositories (path BLOB PRIMARY KEY, stamps TEXT, tracked TEXT, state TEXT);
    CREATE TABLE summaries (path BLOB PRIMARY KEY, summary TEXT) WITHOUT ROWID;
    CREATE TABLE journal (entry TEXT);
    ALTER TABLE counters ADD COLUMN rules TEXT DEFAULT '';
    """,
)
FORMAT = len(MIGRATIONS)
MAX_LOG_BYTES = 8 << 20


class Database:
    """All servers of a workspace share it. Every method but `close` is for use in `transaction`."""

    def __init__(self, path: Path) -> None:
        self.path = path
        self._connection: sqlite3.Connection | None = None
        self._inode = 0

    @contextmanager
    def transaction(self, forget: Callable[[], None]) -> Iterator[None]:
        """Shut out every other thread and server, and store all that the body does or nothing.

        `forget` is called when what was read or written earlier no longer holds.
        """
        with open(open_for_append(self.path.with_name("lock"))) as lock:
            fcntl.flock(lock, fcntl.LOCK_EX)
            try:
                # The user may remove the history while a server runs.
                is_same_file = self.path.exists() and self.path.stat().st_ino == self._inode
                if not (self._connection and is_same_file):
                    self.close()
                    forget()
                    self._connection = self._connect()
                    self._inode = self.path.stat().st_ino
                with self._connection:
                    yield
            except BaseException as error:
                forget()
                if not isinstance(error, sqlite3.Error):
                    raise
                raise StorageError(
                    f"The checkpoints in {self.path.parent} cannot be used ({error}). Free some "
                    "disk space, or remove that folder to start a new history."
                ) from error

    def commit_to_disk(self) -> None:
        """Store what was done so far, so that it outlasts a power cut. The lock stays held."""
        assert self._connection, "only inside a transaction"
        self._connection.commit()
        self.run("PRAGMA wal_checkpoint(FULL)").fetchall()

    def close(self) -> None:
        if self._connection:
            self._connection.close()
        self._connection = None

    def run(self, statement: str, *values: object) -> sqlite3.Cursor:
        assert self._connection, "only inside a transaction"
        return self._connection.execute(statement, values)

    def value(self, query: str, *values: object) -> Any:
        """The first column of the first row, or None."""
        row = self.run(query, *values).fetchone()
        return row and row[0]

    def size(self) -> int:
        pages = self.value("PRAGMA page_count") - self.value("PRAGMA freelist_count")
        return int(pages * self.value("PRAGMA page_size"))

    def keep(self, digest: str, data: bytes) -> None:
        self.run("INSERT OR IGNORE INTO blobs VALUES (?, ?)", digest, data)

    def keep_or_mend(self, digest: str, data: bytes) -> None:
        """For bytes that are about to leave the workspace, and must not rest on a damaged copy."""
        if self.contents(digest) != data:
            self.run("REPLACE INTO blobs VALUES (?, ?)", digest, data)

    def contents(self, digest: str) -> bytes:
        return bytes(
            self.value("SELECT CAST(data AS BLOB) FROM blobs WHERE digest = ?", digest) or b""
        )

    def intact_size(self, digest: str) -> int | None:
        """The size of the stored bytes, or None if they are missing or damaged."""
        data = self.contents(digest)
        return len(data) if hashlib.sha256(data).hexdigest() == digest else None

    def drop_blobs_except(self, needed: set[str]) -> None:
        stored = {digest for (digest,) in self.run("SELECT digest FROM blobs")}
        for digest in stored - needed:
            self.run("DELETE FROM blobs WHERE digest = ?", digest)

    def _connect(self) -> sqlite3.Connection:
        if not self.path.exists():
            os.close(open_for_append(self.path))  # SQLite gives its other files this one's mode
        connection = sqlite3.connect(self.path, check_same_thread=False)
        [version] = connection.execute("PRAGMA user_version").fetchone()
        check_format(self.path, {"format": version}, FORMAT)
        connection.executescript(
            "PRAGMA synchronous = NORMAL; PRAGMA foreign_keys = ON;"
            f"PRAGMA journal_size_limit = {MAX_LOG_BYTES};"
        )
        if version < FORMAT:
            connection.executescript(
                "PRAGMA auto_vacuum = FULL; PRAGMA journal_mode = WAL;"
                f"BEGIN; {''.join(MIGRATIONS[version:])} PRAGMA user_version = {FORMAT}; COMMIT;"
            )
        return connection
