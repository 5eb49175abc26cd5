"""Picks the few lines of a chunk that a search shows."""

from collections.abc import Callable
from typing import NamedTuple

from sayso.toolbox.cuts import part_of_line
from sayso.toolbox.index.store import StoredChunk
from sayso.toolbox.keywords import stem, stems_in

Redact = Callable[[str], str]  # applied before a line is cut, so that no half of a secret shows

LINES = 6
LINE_CHARACTERS = 200


class SearchHit(NamedTuple):
    """One result of search_code."""

    path: str
    line: int  # of the first line of `text`
    symbol: str
    text: str


def excerpt(
    chunk: StoredChunk, text: str, keywords: list[str], at_name: bool, redact: Redact
) -> SearchHit:
    """From the definition's name, or else from the line that holds the most keywords."""
    stems, lines = [stem(word) for word in keywords], text.split("\n")
    if at_name:
        start = chunk.named_at - chunk.line
    else:
        wanted = set(stems)
        counts = [len(wanted.intersection(stems_in(line))) for line in lines]
        start = counts.index(max(counts))
    shown = [cut_line(line, [*keywords, *stems], redact) for line in lines[start : start + LINES]]
    return SearchHit(chunk.path, chunk.line + start, chunk.symbol, "\n".join(shown).rstrip())


def cut_line(line: str, words: list[str], redact: Redact) -> str:
    if len(line) <= LINE_CHARACTERS:
        return line
    found = next((place for place in map(line.lower().find, words) if place >= 0), 0)
    return part_of_line(line, found, LINE_CHARACTERS, redact)
