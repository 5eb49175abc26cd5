"""What Grep asks of a search engine, and what it gets back."""

from collections.abc import Generator, Iterable, Iterator
from dataclasses import dataclass
from typing import NamedTuple, Protocol


@dataclass(frozen=True)
class Query:
    pattern: str
    ignore_case: bool
    multiline: bool
    only_matching: bool
    before: int
    after: int
    names: tuple[str, ...]  # globs of which a file's name must match one, if there are any


class Line(NamedTuple):
    path: str
    number: int
    text: str
    column: int | None  # where the first match starts; None for a line of context


class Engine(Protocol):
    """Both methods raise TimeoutError at the time limit, after giving what they found."""

    skipped: list[str]  # files too large to search

    def files(self, *, counting: bool) -> Iterator[tuple[str, int]]:
        """The files that match, in any order. If `counting`, each with its number of lines."""

    def lines(self, paths: Iterable[str]) -> Generator[Line, None, None]:
        """The matching lines of these files, with their context, in order."""
