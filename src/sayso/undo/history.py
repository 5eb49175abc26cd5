"""The recorded turns: which one is next to undo or redo, and what some of them changed."""

from typing import NamedTuple

from sayso.undo.recorder import Recorder
from sayso.undo.restoring import Restoration, RestoreOutcome, reversed_changes
from sayso.undo.states import Change
from sayso.undo.store import RecordedTurn, Store


class NetChanges(NamedTuple):
    """What some turns did, in all. A path has several changes if someone else's came between."""

    by_path: dict[str, list[Change]]
    caveats: list[str]


def next_turn(store: Store, conversation: str, undone: bool) -> RecordedTurn | None:
    """The top of the turns to undo, or of those to redo.

    A conversation that has changed files keeps to its own, so that one undo too many does not
    take back another's work.
    """
    turns = (conversation and store.turns(conversation)) or store.turns()
    return next((turn for turn in reversed(turns) if turn.undone == undone), None)


def undo_or_redo(recorder: Recorder, turn: RecordedTurn, command_running: bool) -> RestoreOutcome:
    """Undo a turn, or redo it if it is undone."""
    changes = recorder.store.changes(turn)
    outcome = Restoration(recorder).apply(changes if turn.undone else reversed_changes(changes))
    recorder.store.mark(turn.id, not turn.undone)
    if command_running:
        recorder.tree.scan(after_command=True)  # or that command would get the blame for this
    return outcome


def changed_by(store: Store, turns: list[RecordedTurn]) -> NetChanges:
    by_path: dict[str, list[Change]] = {}
    for change in sorted((c for turn in turns for c in store.changes(turn)), key=lambda c: c.at):
        run = by_path.setdefault(change.path, [])
        if run and run[-1].is_continued_by(change):
            change = run.pop().joined(change)
        if change.before != change.after:
            run.append(change)
    caveats = dict.fromkeys(caveat for turn in turns for caveat in store.caveats(turn))
    return NetChanges(
        {path: by_path[path] for path in sorted(by_path) if by_path[path]}, [*caveats]
    )
