"""Turns what differs after a call into that call's work, without what it cannot answer for."""

import stat
from collections.abc import Sequence

from sayso.undo.moves import find_moves
from sayso.undo.states import AFTER_CRASH, GIT, MOVED_IN, Difference, is_within
from sayso.undo.store import Work


def work_from(differences: Sequence[Difference], began_ns: int, end_ns: int | None) -> Work:
    """`end_ns` is given for a call whose server died: the latest time at which it may have run."""
    differences = [each for each in differences if not _is_placeholder(each)]
    late = _not_from_the_call(differences, began_ns, end_ns) if end_ns else set()
    moves = find_moves(differences)
    # What the user moved away after a crash is not gone.
    moved_away = {move.source for move in moves if move.target in late}
    gaps = dict.fromkeys(_moved_in(differences, began_ns), MOVED_IN)
    gaps |= dict.fromkeys(late, AFTER_CRASH)
    changes = [
        each.as_change(gaps.get(each.path, ""))
        for each in differences
        if not (moved_away and not each.new and is_within(each.path, moved_away))
    ]
    return Work(changes, [move for move in moves if move.target not in late])


def _is_placeholder(difference: Difference) -> bool:
    """The sandbox's stand-in for a missing `.sayso` or file, which a background job keeps there."""
    path, old, new = difference
    return all(
        entry.state.mode & stat.S_ISVTX
        and (path == ".sayso" or (stat.S_ISREG(entry.state.mode) and not entry.stamp.size))
        for entry in (old, new)
        if entry
    )


def _not_from_the_call(differences: Sequence[Difference], began_ns: int, end_ns: int) -> set[str]:
    """What changed after it. A folder that is moved in brings files that are older than it."""
    arrived = {path: new for path, _, new in differences if new}
    was_folder = {path for path, old, _ in differences if old and old.state.is_folder}
    covered = {old.stamp.inode for _, old, _ in differences if old}
    late = {
        path
        for path, new in arrived.items()
        if new.stamp.changed_ns > end_ns
        or (new.stamp.changed_ns < began_ns and new.stamp.inode not in covered)
    }
    new_folders = {path for path in late - was_folder if arrived[path].state.is_folder}
    return late | {path for path in arrived if is_within(path, new_folders)}


def _moved_in(differences: Sequence[Difference], began_ns: int) -> set[str]:
    """Old files that turned up while something uncovered changed. Undo must not delete them, as
    they may have come from there."""
    if not any(
        old and old.state.gap not in ("", GIT) and (old.state.is_folder or not new)
        for _, old, new in differences
    ):
        return set()
    covered = {old.stamp.inode for _, old, _ in differences if old and not old.state.gap}
    return {
        path
        for path, _, new in differences
        if new and not new.state.is_folder
        if new.stamp.modified_ns < began_ns and new.stamp.inode not in covered
    }
