"""Unified diffs in n log n time. `difflib` takes minutes on a large file with many changes."""

from bisect import bisect_left
from collections import Counter
from collections.abc import Iterator
from typing import NamedTuple

from sayso.filesystem.text import lines_of, plain

CONTEXT_LINES = 3


class LineChange(NamedTuple):
    """A run of old lines, and the run of new ones that takes its place."""

    old: range
    new: range


def unified_diff(name: str, before: str | None, after: str | None) -> str:
    """`before` is None for a new file, and `after` for one that is deleted."""
    old_name = "/dev/null" if before is None else f"a/{name}"
    new_name = "/dev/null" if after is None else f"b/{name}"
    hunks = hunk_texts(before or "", after or "")
    return plain(f"--- {old_name}\n+++ {new_name}\n") + "".join(hunks)


def hunk_texts(before: str, after: str) -> list[str]:
    old, new = lines_of(before), lines_of(after)
    return [plain("".join(_hunk(hunk, old, new))) for hunk in hunks_between(old, new)]


def hunks_between(old: list[str], new: list[str]) -> list[list[LineChange]]:
    """The changes, with those that share lines of context together."""
    hunks: list[list[LineChange]] = []
    for change in line_changes(old, new):
        if not hunks or change.old.start - hunks[-1][-1].old.stop > 2 * CONTEXT_LINES:
            hunks.append([])
        hunks[-1].append(change)
    return hunks


def _hunk(changes: list[LineChange], old: list[str], new: list[str]) -> Iterator[str]:
    first, last = changes[0], changes[-1]
    lead = min(CONTEXT_LINES, first.old.start)
    tail = min(CONTEXT_LINES, len(old) - last.old.stop)
    old_span = _span(first.old.start - lead, last.old.stop + tail)
    yield f"@@ -{old_span} +{_span(first.new.start - lead, last.new.stop + tail)} @@\n"
    done = first.old.start - lead
    for change in changes:
        yield from _marked(" ", old[done : change.old.start])
        yield from _marked("-", old[change.old.start : change.old.stop])
        yield from _marked("+", new[change.new.start : change.new.stop])
        done = change.old.stop
    yield from _marked(" ", old[done : done + tail])


def _span(start: int, stop: int) -> str:
    first = start + 1 if stop > start else start  # an empty run is named by the line before it
    return f"{first},{stop - start}"


def _marked(sign: str, lines: list[str]) -> Iterator[str]:
    for line in lines:
        yield sign + line + ("" if line.endswith("\n") else "\n\\ No newline at end of file\n")


def line_changes(old: list[str], new: list[str]) -> Iterator[LineChange]:
    whole = _trimmed(old, new, range(len(old)), range(len(new)))
    i, j = whole.old.start, whole.new.start
    for next_i, next_j in [*_anchors(old, new, whole), (whole.old.stop, whole.new.stop)]:
        if next_i > i or next_j > j:
            gap = _trimmed(old, new, range(i, next_i), range(j, next_j))
            if gap.old or gap.new:
                yield gap
        i, j = next_i + 1, next_j + 1


def _trimmed(old: list[str], new: list[str], olds: range, news: range) -> LineChange:
    """Two runs of lines, without those that they share at either end."""
    room, head, tail = min(len(olds), len(news)), 0, 0
    while head < room and old[olds[head]] == new[news[head]]:
        head += 1
    while head + tail < room and old[olds[-1 - tail]] == new[news[-1 - tail]]:
        tail += 1
    return LineChange(olds[head : len(olds) - tail], news[head : len(news) - tail])


def _anchors(old: list[str], new: list[str], within: LineChange) -> list[tuple[int, int]]:
    """The longest ordered run of lines that each side has once, or else of lines left in place."""
    old_counts = Counter(old[i] for i in within.old)
    new_counts = Counter(new[j] for j in within.new)
    places = {new[j]: j for j in within.new if new_counts[new[j]] == old_counts[new[j]] == 1}
    ends: list[int] = []  # ends[n] is the lowest place in `new` that ends a run of n + 1
    links: dict[int, tuple[int, int]] = {}
    for i in within.old:
        if (j := places.get(old[i])) is not None:
            length = bisect_left(ends, j)
            ends[length : length + 1] = [j]
            links[j] = i, ends[length - 1] if length else -1
    run, j = [], ends[-1] if ends else -1
    while j >= 0:
        run.append((links[j][0], j))
        j = links[j][1]
    return run[::-1] or [(i, j) for i, j in zip(*within, strict=False) if old[i] == new[j]]
