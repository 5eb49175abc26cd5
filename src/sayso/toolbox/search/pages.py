"""One page of Grep's findings, with a note of all that it leaves out."""

from collections.abc import Iterator
from typing import TypeVar

from sayso.protocol import Json
from sayso.toolbox.search.scope import LEFT_OUT, out_of_time
from sayso.workspace.call import ToolError

MAX_ENTRIES = 2000
MAX_CHARACTERS = 40_000

T = TypeVar("T")


class GrepPage:
    """Takes the entries that `offset` and `limit` select, as far as size and time allow."""

    def __init__(self, offset: int, limit: int, is_folder: bool) -> None:
        self.offset, self.limit = offset, min(limit or MAX_ENTRIES, MAX_ENTRIES)
        self.notes: list[str] = []
        self._is_late = False
        self._no_match = f"No match. {LEFT_OUT}" if is_folder else "No match."

    def in_time(self, findings: Iterator[T]) -> Iterator[T]:
        """Those that come before the time limit."""
        try:
            yield from findings
        except TimeoutError:
            self._is_late = True

    def take(self, entries: Iterator[str]) -> list[str]:
        taken: list[str] = []
        room = MAX_CHARACTERS
        for number, entry in enumerate(self.in_time(entries)):
            if number < self.offset:
                continue
            room -= len(entry)
            if len(taken) == self.limit or room < 0:
                more = f"For more, use offset={number}, or narrow the search."
                self.notes.append(f"Capped at {len(taken)} entries. {more}")
                break
            taken.append(entry)
        return taken

    def result(self, name: str, found: list[str] | dict[str, int]) -> Json:
        note = " ".join([*self.notes, out_of_time()] if self._is_late else self.notes)
        if found:
            return {name: found, "note": note} if note else {name: found}
        # An empty list would say that there is no match, which nobody knows.
        if self._is_late:
            raise ToolError(note)
        nothing = "No match is past that offset." if self.offset else self._no_match
        return {name: found, "note": note or nothing}
