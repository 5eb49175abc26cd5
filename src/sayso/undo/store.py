"""The database of one workspace's checkpoints, which all of its servers share."""

import fcntl
import json
import os
import sqlite3
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any, NamedTuple

from sayso.protocol import as_json
from sayso.storage import StorageError, check_format, open_for_append
from sayso.undo.states import Change, PathState, SnapshotEntry

FORMAT = 1
MAX_TURNS = 1000
MAX_STORE_BYTES = 2 << 30
TIDY_EVERY_BYTES = 64 << 20
SCHEMA = f"""
PRAGMA auto_vacuum = FULL;
PRAGMA journal_mode = WAL;
BEGIN;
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
PRAGMA user_version = {FORMAT};
COMMIT;
"""
NEXT_POSITION = "(SELECT coalesce(max(position), 0) + 1 FROM turns)"

Folders = dict[str, dict[str, SnapshotEntry]]  # by a prefix such as "src/", or "" for the root


class RecordedTurn(NamedTuple):
    """A turn that changed something. `id` is its row, and `turn` the id that its caller gave."""

    id: int
    conversation: str
    turn: str
    undone: bool


class OpenCall(NamedTuple):
    """A call that has begun. It is stored before the call runs, so it outlives a crash."""

    id: str
    conversation: str
    turn: str
    began_ns: int
    files: dict[str, SnapshotEntry | None]  # as they were; none for a command, which may change any


class Store:
    """Every method but `close` is for use inside `transaction`."""

    def __init__(self, path: Path) -> None:
        self.path = path
        self._db: sqlite3.Connection | None = None
        self._inode = 0

    @contextmanager
    def transaction(self, forget: Callable[[], None]) -> Iterator[None]:
        """Shut out every other thread and server, and store all that the body does or nothing.

        `forget` is called when what was read or written earlier no longer holds.
        """
        with open(open_for_append(self.path.with_name("lock"))) as lock:
            fcntl.flock(lock, fcntl.LOCK_EX)
            try:
                if not (self._db and self.path.exists() and self.path.stat().st_ino == self._inode):
                    self.close()  # the user may remove the history while a server runs
                    forget()
                    self._db, self._inode = self._connect(), self.path.stat().st_ino
                with self._db:
                    yield
            except BaseException as error:
                forget()
                if not isinstance(error, sqlite3.Error):
                    raise
                raise StorageError(
                    f"The checkpoints in {self.path.parent} cannot be used ({error}). Free some "
                    "disk space, or remove that folder to start a new history."
                ) from error

    def close(self) -> None:
        if self._db:
            self._db.close()
        self._db = None

    def keep(self, digest: str, data: bytes) -> None:
        self._run("INSERT OR IGNORE INTO blobs VALUES (?, ?)", digest, data)

    def contents(self, state: PathState) -> bytes:
        return bytes(self._one("SELECT data FROM blobs WHERE digest = ?", state.digest))

    # The last snapshot

    def revision(self) -> int:
        return int(self._one("SELECT revision FROM counters"))

    def folders(self) -> Folders:
        return {
            os.fsdecode(path): {
                name: SnapshotEntry.from_json(e) for name, e in json.loads(text).items()
            }
            for path, text in self._run("SELECT * FROM folders")
        }

    def save_folders(self, folders: Folders, changed: set[str]) -> None:
        for folder in changed:
            path = os.fsencode(folder)
            if folder in folders:
                self._run("REPLACE INTO folders VALUES (?, ?)", path, as_json(folders[folder]))
            else:
                self._run("DELETE FROM folders WHERE path = ?", path)
        if changed:
            self._run("UPDATE counters SET revision = revision + 1")

    # Calls in progress

    def open_calls(self) -> list[OpenCall]:
        rows = self._run("SELECT call FROM calls ORDER BY rowid")
        return [_call_from(text) for (text,) in rows]

    def open_call(self, call: OpenCall) -> None:
        self._run("INSERT INTO calls VALUES (?, ?)", call.id, as_json(call))

    def close_call(self, call: OpenCall) -> None:
        self._run("DELETE FROM calls WHERE id = ?", call.id)

    # History

    def turns(self, conversation: str | None = None) -> list[RecordedTurn]:
        """In the order that they were last changed, undone or redone."""
        rows = self._run(
            "SELECT id, conversation, turn, undone FROM turns "
            "WHERE conversation = coalesce(?, conversation) ORDER BY position",
            conversation,
        )
        return [RecordedTurn(*row) for row in rows]

    def changes(self, turn: RecordedTurn) -> list[Change]:
        rows = self._run("SELECT change FROM changes WHERE turn = ? ORDER BY rowid", turn.id)
        return [_change_from(text) for (text,) in rows]

    def caveats(self, turn: RecordedTurn) -> list[str]:
        return [text for (text,) in self._run("SELECT text FROM caveats WHERE turn = ?", turn.id)]

    def mark(self, turn: int, undone: bool) -> None:
        """Put a turn on top of those to redo, or of those to undo."""
        update = f"UPDATE turns SET undone = ?, position = {NEXT_POSITION} WHERE id = ?"
        self._run(update, undone, turn)

    def record(self, call: OpenCall, changes: list[Change], caveat: str = "") -> None:
        if not (changes or caveat):
            return
        turn = self._turn_of(call)
        self.mark(turn, undone=False)
        if caveat:
            self._run("INSERT OR IGNORE INTO caveats VALUES (?, ?)", turn, caveat)
        for change in changes:
            self._add_change(turn, change)
        self._run(
            "DELETE FROM turns WHERE id = ?1 AND NOT EXISTS (SELECT 1 FROM changes WHERE turn = ?1)"
            " AND NOT EXISTS (SELECT 1 FROM caveats WHERE turn = ?1)",
            turn,
        )

    def tidy(self) -> None:
        """As the store grows, drop the contents that nothing needs, and then the oldest turns."""
        if self._size() < self._one("SELECT tidy_bytes FROM counters") + TIDY_EVERY_BYTES:
            return
        self._drop_unused_blobs()
        while self._size() > MAX_STORE_BYTES and (count := len(self.turns())) > 1:
            self._keep_turns(count * 3 // 4)
            self._drop_unused_blobs()
        self._run("UPDATE counters SET tidy_bytes = ?", self._size())

    def _turn_of(self, call: OpenCall) -> int:
        key = call.conversation, call.turn
        find = "SELECT id FROM turns WHERE conversation = ? AND turn = ? AND NOT undone"
        if self._one(find, *key) is None:
            self._keep_turns(MAX_TURNS - 1)
            self._run("INSERT INTO turns VALUES (NULL, ?, ?, 0, 0)", *key)
        return int(self._one(find, *key))

    def _add_change(self, turn: int, change: Change) -> None:
        """Join it to the path's last change, unless someone else's came between them."""
        path = os.fsencode(change.path)
        find = "SELECT rowid, change FROM changes WHERE turn = ? AND path = ? ORDER BY rowid DESC"
        row = self._run(find, turn, path).fetchone()
        if row and (last := _change_from(row[1])).is_continued_by(change):
            self._run("DELETE FROM changes WHERE rowid = ?", row[0])
            change = last.joined(change)
        if change.before != change.after:
            self._run("INSERT INTO changes VALUES (?, ?, ?)", turn, path, as_json(change))

    def _keep_turns(self, count: int) -> None:
        older = "SELECT id FROM turns ORDER BY position DESC LIMIT -1 OFFSET ?"
        self._run(f"DELETE FROM turns WHERE id IN ({older})", count)

    def _drop_unused_blobs(self) -> None:
        entries = [entry for call in self.open_calls() for entry in call.files.values()]
        entries += (entry for folder in self.folders().values() for entry in folder.values())
        states = [entry.state if entry else None for entry in entries]
        for turn in self.turns():
            states += (state for c in self.changes(turn) for state in (c.before, c.after))
        stored = {digest for (digest,) in self._run("SELECT digest FROM blobs")}
        for digest in stored - {state.digest for state in states if state}:
            self._run("DELETE FROM blobs WHERE digest = ?", digest)

    def _size(self) -> int:
        pages = self._one("PRAGMA page_count") - self._one("PRAGMA freelist_count")
        return int(pages * self._one("PRAGMA page_size"))

    def _connect(self) -> sqlite3.Connection:
        if not self.path.exists():
            os.close(open_for_append(self.path))  # SQLite gives its other files this one's mode
        db = sqlite3.connect(self.path, check_same_thread=False)
        [version] = db.execute("PRAGMA user_version").fetchone()
        check_format(self.path, {"format": version}, FORMAT)
        db.executescript(
            "PRAGMA synchronous = NORMAL; PRAGMA foreign_keys = ON;"
            f"PRAGMA journal_size_limit = {8 << 20}; {'' if version else SCHEMA}"
        )
        return db

    def _run(self, statement: str, *values: object) -> sqlite3.Cursor:
        assert self._db, "only inside a transaction"
        return self._db.execute(statement, values)

    def _one(self, query: str, *values: object) -> Any:
        row = self._run(query, *values).fetchone()
        return row and row[0]


def _change_from(text: str) -> Change:
    path, before, after, in_place, at = json.loads(text)
    return Change(path, before and PathState(*before), after and PathState(*after), in_place, at)


def _call_from(text: str) -> OpenCall:
    name, conversation, turn, began_ns, files = json.loads(text)
    entries = {path: entry and SnapshotEntry.from_json(entry) for path, entry in files.items()}
    return OpenCall(name, conversation, turn, began_ns, entries)
