"""Finds the lines that a failed match most likely meant."""

import heapq
import re
from collections import Counter
from difflib import SequenceMatcher

from sayso.toolbox.cuts import LINE_CUT, start_of
from sayso.toolbox.files.lookalikes import folded

MAX_SEARCHED_LINES = 200_000
MAX_SHOWN_LINES = 40
MAX_SHOWN_CHARACTERS = 4000
_WORD = re.compile(r"\w+|[^\w\s]+")


def nearest_lines(text: str, wanted: str) -> tuple[int, str] | None:
    """The number of the first such line, and the lines as they stand."""
    if text.count("\n") > MAX_SEARCHED_LINES:
        return None
    lines = text.split("\n")
    sought = wanted.strip("\n").split("\n")[:MAX_SHOWN_LINES]
    start = _by_looks(text, wanted.strip("\n"))
    if start is None:
        start = _by_equal_lines(lines, sought)
    if start is None:
        start = _by_likeness(lines, sought)
    if start is None:
        return None
    start = max(start, 0)
    nearest = "\n".join(lines[start : start + len(sought)])
    if len(nearest) > MAX_SHOWN_CHARACTERS:
        nearest = f"{start_of(nearest, MAX_SHOWN_CHARACTERS)} {LINE_CUT}"
    return start + 1, nearest


def _by_looks(text: str, wanted: str) -> int | None:
    before, found, _ = folded(text).partition(folded(wanted) or "\0")
    return before.count("\n") if found else None


def _by_equal_lines(lines: list[str], sought: list[str]) -> int | None:
    """Each line that differs only in its spaces votes, by its length, for where the text starts."""
    offsets = {_squeezed(line): offset for offset, line in enumerate(sought) if line.strip()}
    votes: Counter[int] = Counter()
    for number, line in enumerate(map(_squeezed, lines)):
        if line in offsets:
            votes[number - offsets[line]] += len(line)
    enough = sum(map(len, offsets)) / 4
    return next((start for start, weight in votes.most_common(1) if weight >= enough), None)


def _by_likeness(lines: list[str], sought: list[str]) -> int | None:
    """Shared words pick a few lines, since comparing by character is too slow for all of them."""
    longest = max(sought, key=lambda line: len(line.strip()))
    target = longest.strip()[:200]
    words = set(_WORD.findall(target))
    likely = heapq.nlargest(
        200, range(len(lines)), key=lambda n: len(words.intersection(_WORD.findall(lines[n])))
    )
    likeness = {n: SequenceMatcher(None, lines[n].strip()[:200], target).ratio() for n in likely}
    best = max(likeness, key=likeness.__getitem__)
    return best - sought.index(longest) if likeness[best] >= 0.4 else None


def _squeezed(line: str) -> str:
    return "".join(line.split())
