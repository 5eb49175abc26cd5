"""The recorded turns: which ones a request means, and what some of them changed in all."""

from collections import Counter
from collections.abc import Sequence

from sayso.protocol import UsageError
from sayso.undo.moves import Renaming, net_moves
from sayso.undo.states import Change, folders_above, is_within
from sayso.undo.store import RecordedTurn, Store, Work


def next_turn(store: Store, conversation: str, undone: bool) -> RecordedTurn | None:
    """The top of the turns to undo, or of those to redo.

    A conversation that has changed files keeps to its own, so that one undo too many does not
    take back another's work.
    """
    turns = (conversation and store.turns(conversation)) or store.turns()
    return next((turn for turn in reversed(turns) if turn.undone == undone), None)


def paths_meant_by(work: Work, named: Sequence[str]) -> list[str]:
    """The changed paths at or under these, with their names before or after a move, and the
    folders that come or go with them."""
    changes = {change.path: change for change in work.changes}
    for name in named:
        if name != "." and not any(is_within(path, {name}) for path in changes):
            raise UsageError(
                f"The last turn did not change {name}. `sayso diff` shows what it did."
            )
    chosen = {path for path in changes if "." in named or is_within(path, named)}
    moves = net_moves(work.moves)
    for other_name in (Renaming(moves), Renaming(move.reversed() for move in moves)):
        chosen |= changes.keys() & map(other_name, chosen)

    staying = Counter(up for path in changes.keys() - chosen for up in folders_above(path))
    for folder in sorted(changes.keys() & {up for p in chosen for up in folders_above(p)})[::-1]:
        before, after = changes[folder].before, changes[folder].after
        must_come_back = before and before.is_folder and not (after and after.is_folder)
        if folder not in chosen and (must_come_back or not (before or staying[folder])):
            chosen.add(folder)
            staying.subtract(folders_above(folder))
    return sorted(chosen)


def net_changes(changes: Sequence[Change]) -> dict[str, list[Change]]:
    """By path. A path has several changes if someone else's came between them."""
    by_path: dict[str, list[Change]] = {}
    for change in sorted(changes, key=lambda change: change.at):
        run = by_path.setdefault(change.path, [])
        if run and run[-1].is_continued_by(change):
            change = run.pop().joined(change)
        if change.before != change.after:
            run.append(change)
    return {path: by_path[path] for path in sorted(by_path) if by_path[path]}
