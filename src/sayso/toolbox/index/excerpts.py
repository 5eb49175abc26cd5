"""Picks the few lines of a chunk that a search shows."""

from typing import NamedTuple

from sayso.toolbox.cuts import part_of_line
from sayso.toolbox.index.store import StoredChunk
from sayso.toolbox.keywords import stem, stems_in

LINES = 6
LINE_CHARACTERS = 200


class SearchHit(NamedTuple):
    """One result of search_code."""

    path: str
    line: int  # of the first line of `text`
    symbol: str
    text: str


def excerpt(entry: StoredChunk, text: str, keywords: list[str], at_name: bool) -> SearchHit:
    """From the definition's name, or else from the line that holds the most keywords."""
    stems = [stem(word) for word in keywords]
    if at_name:
        start = entry.named_at - entry.line
    else:
        counts = [len(set(stems_in(line)).intersection(stems)) for line in text.split("\n")]
        start = counts.index(max(counts))
    lines = [
        cut_line(line, [*keywords, *stems]) for line in text.split("\n")[start : start + LINES]
    ]
    return SearchHit(entry.path, entry.line + start, entry.symbol, "\n".join(lines).rstrip())


def cut_line(line: str, words: list[str]) -> str:
    if len(line) <= LINE_CHARACTERS:
        return line
    found = next((place for place in map(line.lower().find, words) if place >= 0), 0)
    return part_of_line(line, found, LINE_CHARACTERS)
