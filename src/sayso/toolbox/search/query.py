"""What Grep asks of a search engine, and what it gets back."""

from collections.abc import Generator, Iterable, Iterator
from dataclasses import dataclass
from typing import NamedTuple, Protocol


@dataclass(frozen=True)
class GrepQuery:
    """A pattern, and the options that change which lines it finds."""

    pattern: str
    ignore_case: bool
    multiline: bool
    only_matching: bool
    before: int
    after: int
    names: tuple[str, ...]  # globs of which a file's name must match one, if there are any


class FoundLine(NamedTuple):
    """A line that matches, or a line of context around one."""

    path: str
    number: int
    text: str
    column: int | None  # where the first match starts; None for a line of context


class SearchEngine(Protocol):
    """Each method raises TimeoutError at the time limit, after giving what it found."""

    def files(self) -> Iterator[str]:
        """The files that match, in any order."""

    def counts(self, paths: list[str]) -> Iterator[tuple[str, int]]:
        """Each of these files with its number of matching lines, in order."""

    def lines(self, paths: Iterable[str]) -> Generator[FoundLine, None, None]:
        """The matching lines of these files, with their context, in order."""
