"""Joins two edits of one text, and takes part of an edit."""

from collections.abc import Container, Iterable, Iterator
from typing import NamedTuple

from sayso.filesystem.diffs import LineChange, hunks_between, line_changes
from sayso.filesystem.text import lines_of

MARKS = ("<<<<<<< the user's", "=======", ">>>>>>> the draft's")


class MergedText(NamedTuple):
    """With a conflict, the text holds both versions, between marks."""

    text: str
    has_conflict: bool


def merge_texts(base: str, users: str, drafts: str) -> MergedText:
    """As in git, two changes conflict when they overlap or touch, unless they are the same."""
    old, sides = lines_of(base), (lines_of(users), lines_of(drafts))
    line_end = "\r\n" if "\r\n" in users else "\n"
    parts: list[str] = []
    done, has_conflict = 0, False
    for span, changes in _overlapping(old, sides):
        by_user, by_draft = (_edited(old, sides[n], changes[n], span) for n in (0, 1))
        parts += old[done : span.start]
        done = span.stop
        if changes[0] and changes[1] and by_user != by_draft:
            has_conflict = True
            pieces = filter(None, (MARKS[0], by_user, MARKS[1], by_draft, MARKS[2]))
            parts += (piece if piece.endswith("\n") else piece + line_end for piece in pieces)
        else:
            parts.append(by_user if changes[0] else by_draft)
    return MergedText("".join(parts + old[done:]), has_conflict)


def has_marks(text: str) -> bool:
    return any(line.rstrip() in (MARKS[0], MARKS[2]) for line in lines_of(text))


def with_hunks(before: str, after: str, numbers: Container[int]) -> str:
    """`before`, with only these hunks of its diff to `after`."""
    old, new = lines_of(before), lines_of(after)
    hunks = (hunk for number, hunk in enumerate(hunks_between(old, new)) if number in numbers)
    return _edited(old, new, (change for hunk in hunks for change in hunk), range(len(old)))


def _overlapping(
    old: list[str], sides: tuple[list[str], list[str]]
) -> Iterator[tuple[range, list[list[LineChange]]]]:
    """Each run of old lines that is changed, with what each side does to it."""
    of_both = [(change, n) for n, new in enumerate(sides) for change in line_changes(old, new)]
    span = range(0)
    group: list[list[LineChange]] = []
    for change, side in sorted(of_both, key=lambda pair: pair[0].old.start):
        if not group or change.old.start > span.stop:
            if group:
                yield span, group
            span, group = change.old, [[], []]
        span = range(span.start, max(span.stop, change.old.stop))
        group[side].append(change)
    if group:
        yield span, group


def _edited(old: list[str], new: list[str], changes: Iterable[LineChange], span: range) -> str:
    lines: list[str] = []
    done = span.start
    for change in changes:
        lines += old[done : change.old.start] + new[change.new.start : change.new.stop]
        done = change.old.stop
    return "".join(lines + old[done : span.stop])
