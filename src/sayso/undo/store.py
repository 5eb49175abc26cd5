"""The stored history: the calls in progress, and what each turn changed."""

import json
import os
from collections.abc import Callable, Iterable, Iterator, Sequence
from typing import NamedTuple

from sayso.protocol import as_json
from sayso.undo.database import Database
from sayso.undo.git.states import GitChange
from sayso.undo.states import Change, Move, SnapshotEntry

MAX_TURNS = 1000
MAX_STORE_BYTES = 2 << 30
TIDY_EVERY_BYTES = 64 << 20
TABLES_OF_A_TURN = ("changes", "moves", "git_changes", "caveats")


class RecordedTurn(NamedTuple):
    """A turn that changed something. `id` is its row, and `turn` the id that its caller gave.

    A turn that is partly undone has a row for each part.
    """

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
    files: dict[str, SnapshotEntry | None]  # those recorded by name, as they were
    is_command: bool  # it may change any path


class Work(NamedTuple):
    """What a call or some turns did, in order. A move's paths are among the changes too."""

    changes: Sequence[Change] = ()
    moves: Sequence[Move] = ()
    git: Sequence[GitChange] = ()
    caveats: Sequence[str] = ()  # sentences on what was not recorded

    def reversed(self) -> "Work":
        """The work that takes this back."""
        return Work(
            [change.reversed() for change in self.changes[::-1]],
            [move.reversed() for move in self.moves[::-1]],
            [change.reversed() for change in self.git[::-1]],
            self.caveats,
        )


class Store:
    """Reads and writes the history's tables, inside one of the database's transactions."""

    def __init__(self, database: Database) -> None:
        self._database, self._run = database, database.run

    def open_calls(self) -> list[OpenCall]:
        rows = self._run("SELECT call FROM calls ORDER BY rowid")
        return [_call_from(text) for (text,) in rows]

    def open_call(self, call: OpenCall) -> None:
        self._run("INSERT INTO calls VALUES (?, ?)", call.id, as_json(call))

    def close_call(self, call: OpenCall) -> None:
        self._run("DELETE FROM calls WHERE id = ?", call.id)

    def turns(self, conversation: str | None = None) -> list[RecordedTurn]:
        """In the order that they were last changed, undone or redone."""
        rows = self._run(
            "SELECT id, conversation, turn, undone FROM turns "
            "WHERE conversation = coalesce(?, conversation) ORDER BY position",
            conversation,
        )
        return [RecordedTurn(*row) for row in rows]

    def work(self, turns: Sequence[RecordedTurn]) -> Work:
        """What these turns did, one after the other."""

        def stored(column: str, table: str) -> list[str]:
            query = f"SELECT {column} FROM {table} WHERE turn = ? ORDER BY rowid"
            return [text for turn in turns for (text,) in self._run(query, turn.id)]

        return Work(
            [Change.from_json(json.loads(text)) for text in stored("change", "changes")],
            [Move(*json.loads(text)) for text in stored("move", "moves")],
            [GitChange(*json.loads(text)) for text in stored("change", "git_changes")],
            list(dict.fromkeys(stored("text", "caveats"))),
        )

    def record(self, conversation: str, turn: str, work: Work) -> None:
        """Add to a turn, which then is the next to undo."""
        if not any(work):
            return
        if (row := self._standing_row(conversation, turn)) is None:
            self._keep_turns(MAX_TURNS - 1)
            row = self._new_row(conversation, turn)
        self._put_on_top(row, undone=False)
        for change in work.changes:
            self._add_change(row, change)
        for move in work.moves:
            self._run("INSERT INTO moves VALUES (?, ?)", row, as_json(move))
        for git_change in work.git:
            self._run("INSERT INTO git_changes VALUES (?, ?)", row, as_json(git_change))
        for caveat in work.caveats:
            self._run("INSERT OR IGNORE INTO caveats VALUES (?, ?)", row, caveat)
        self._drop_if_without(row, "changes", "git_changes", "caveats")

    def add_undone(self, conversation: str, turn: str, changes: Sequence[Change]) -> RecordedTurn:
        """Store changes that are yet to be made. A redo of what this gives makes them."""
        row = self._new_row(conversation, turn)
        self._put_on_top(row, undone=True)
        for change in changes:
            self._add_change(row, change)
        return RecordedTurn(row, conversation, turn, undone=True)

    def mark_undone(self, turn: RecordedTurn) -> None:
        self._put_on_top(turn.id, undone=True)

    def mark_part_undone(self, turn: RecordedTurn, paths: Iterable[str]) -> None:
        """Split these paths off, as the next thing to redo."""
        part = self._new_row(turn.conversation, turn.turn)
        self._put_on_top(part, undone=True)
        split = "UPDATE changes SET turn = ? WHERE turn = ? AND path = ?"
        for path in paths:
            self._run(split, part, turn.id, os.fsencode(path))
        self._run("INSERT INTO moves SELECT ?, move FROM moves WHERE turn = ?", part, turn.id)
        self._drop_if_without(turn.id, "changes", "git_changes", "caveats")

    def mark_redone(self, turn: RecordedTurn) -> None:
        """A part joins the rest of its turn again."""
        if (rest := self._standing_row(turn.conversation, turn.turn)) is None:
            self._put_on_top(turn.id, undone=False)
            return
        copies = (
            "DELETE FROM moves WHERE turn = ? AND move IN (SELECT move FROM moves WHERE turn = ?)"
        )
        self._run(copies, turn.id, rest)
        for table in TABLES_OF_A_TURN:
            self._run(f"UPDATE OR IGNORE {table} SET turn = ? WHERE turn = ?", rest, turn.id)
        self._run("DELETE FROM turns WHERE id = ?", turn.id)
        self._put_on_top(rest, undone=False)

    def tidy(self, snapshot_digests: Callable[[], set[str]]) -> None:
        """As the store grows, drop the contents that nothing needs, and then the oldest turns."""
        database = self._database
        if database.size() < database.value("SELECT tidy_bytes FROM counters") + TIDY_EVERY_BYTES:
            return
        in_snapshot = snapshot_digests()
        database.drop_blobs_except(in_snapshot.union(self._digests()))
        while database.size() > MAX_STORE_BYTES and (count := len(self.turns())) > 1:
            self._keep_turns(count * 3 // 4)
            database.drop_blobs_except(in_snapshot.union(self._digests()))
        self._run("UPDATE counters SET tidy_bytes = ?", database.size())

    def _digests(self) -> Iterator[str]:
        for call in self.open_calls():
            yield from (entry.state.digest for entry in call.files.values() if entry)
        for turn in self.turns():
            work = self.work([turn])
            for change in work.changes:
                yield from (state.digest for state in (change.before, change.after) if state)
            for git_change in work.git:
                yield from git_change.digests()

    def _standing_row(self, conversation: str, turn: str) -> int | None:
        """The row of what is not undone of this turn."""
        query = "SELECT id FROM turns WHERE conversation = ? AND turn = ? AND NOT undone"
        row: int | None = self._database.value(query, conversation, turn)
        return row

    def _new_row(self, conversation: str, turn: str) -> int:
        self._run("INSERT INTO turns VALUES (NULL, ?, ?, 0, 0)", conversation, turn)
        return int(self._database.value("SELECT last_insert_rowid()"))

    def _put_on_top(self, row: int, undone: bool) -> None:
        top = "(SELECT max(position) + 1 FROM turns)"
        self._run(f"UPDATE turns SET undone = ?, position = {top} WHERE id = ?", undone, row)

    def _drop_if_without(self, row: int, *tables: str) -> None:
        queries = (f"SELECT 1 FROM {table} WHERE turn = ?" for table in tables)
        if not any(self._database.value(query, row) for query in queries):
            self._run("DELETE FROM turns WHERE id = ?", row)

    def _add_change(self, row: int, change: Change) -> None:
        """Join it to the path's last change, unless someone else's came between them."""
        path = os.fsencode(change.path)
        find = "SELECT rowid, change FROM changes WHERE turn = ? AND path = ? ORDER BY rowid DESC"
        if found := self._run(find, row, path).fetchone():
            last = Change.from_json(json.loads(found[1]))
            if last.is_continued_by(change):
                self._run("DELETE FROM changes WHERE rowid = ?", found[0])
                change = last.joined(change)
        if change.before != change.after:
            self._run("INSERT INTO changes VALUES (?, ?, ?)", row, path, as_json(change))

    def _keep_turns(self, count: int) -> None:
        older = "SELECT id FROM turns ORDER BY position DESC LIMIT -1 OFFSET ?"
        self._run(f"DELETE FROM turns WHERE id IN ({older})", count)


def _call_from(text: str) -> OpenCall:
    name, conversation, turn, began_ns, files, *rest = json.loads(text)
    entries = {path: entry and SnapshotEntry.from_json(entry) for path, entry in files.items()}
    is_command = rest[0] if rest else not files  # in format 1, a command named no file
    return OpenCall(name, conversation, turn, began_ns, entries, is_command)
