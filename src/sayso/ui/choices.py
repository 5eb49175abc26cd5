"""A numbered list to choose from, which typed words narrow."""

from collections.abc import Sequence
from typing import NamedTuple

SHOWN_CHOICES = 15


class Choice(NamedTuple):
    """One row, and any more text that a search should find it by."""

    label: str
    searched: str = ""


class ChoiceList:
    """Rows keep their numbers as the list narrows, and a typed number puts its row first."""

    def __init__(self, choices: Sequence[Choice]) -> None:
        self._choices = choices
        self._texts = [f"{choice.label} {choice.searched}".casefold() for choice in choices]
        self._typed = ""
        self.matches = list(range(len(choices)))
        self.position = 0  # in `matches`

    def narrow(self, typed: str) -> None:
        if typed == self._typed:
            return
        words = typed.casefold().split()
        found = [n for n, text in enumerate(self._texts) if all(word in text for word in words)]
        if (number := self.numbered(typed)) is not None:
            found = [number, *(index for index in found if index != number)]
        self._typed, self.matches, self.position = typed, found, 0

    def numbered(self, typed: str) -> int | None:
        number = int(typed) if typed.strip().isdecimal() and len(typed) < 9 else 0
        return number - 1 if 1 <= number <= len(self._choices) else None

    def move(self, step: int) -> None:
        self.position = (self.position + step) % max(1, len(self.matches))

    @property
    def current(self) -> int | None:
        return self.matches[self.position] if self.matches else None

    def rows(self, room: int = SHOWN_CHOICES) -> list[tuple[int | None, str]]:
        """The rows around the current one, each with its index."""
        start = max(0, self.position - room + 1)
        shown = self.matches[start : start + room]
        rows: list[tuple[int | None, str]]
        rows = [(index, f"{index + 1:>2}  {self._choices[index].label}") for index in shown]
        if more := len(self.matches) - start - len(shown):
            rows.append((None, f"    and {more:,} more"))
        return rows or [(None, "    Nothing matches.")]
