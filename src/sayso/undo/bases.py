"""What each path held when a draft first changed it, which is where a three-way merge starts."""

import json
import os
from collections.abc import Container

from sayso.protocol import as_json
from sayso.undo.database import Database
from sayso.undo.states import PathState

# Only a draft's database has it.
TABLE = "CREATE TABLE IF NOT EXISTS bases (path BLOB, turn TEXT, state TEXT, UNIQUE (path, turn))"


class Bases:
    """For use inside a transaction of the draft's database, which also holds their contents."""

    def __init__(self, database: Database) -> None:
        self._run = database.run
        self._run(TABLE)

    def note_first(self, path: str, state: PathState | None) -> None:
        if not self._run("SELECT 1 FROM bases WHERE path = ?", os.fsencode(path)).fetchone():
            self.advance(path, state, "")

    def advance(self, path: str, state: PathState | None, turn: str) -> None:
        """`turn` gave the real folder this much of the draft, so it holds while the turn does."""
        self._run("REPLACE INTO bases VALUES (?, ?, ?)", os.fsencode(path), turn, as_json(state))

    def in_force(self, undone: Container[tuple[str, str]]) -> dict[str, PathState | None]:
        """`undone` has the turn and the path of each change that the user has taken back."""
        rows = self._run("SELECT path, turn, state FROM bases ORDER BY rowid")
        return {
            os.fsdecode(path): _state_from(state)
            for path, turn, state in rows
            if (turn, os.fsdecode(path)) not in undone
        }

    def turns(self) -> set[str]:
        """Those that applied some of the draft."""
        return {turn for (turn,) in self._run("SELECT DISTINCT turn FROM bases") if turn}

    def digests(self) -> set[str]:
        states = (_state_from(state) for (state,) in self._run("SELECT state FROM bases"))
        return {state.digest for state in states if state}


def _state_from(text: str) -> PathState | None:
    fields = json.loads(text)
    return PathState(*fields) if fields else None
