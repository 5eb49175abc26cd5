"""The operations on the history of changes. Its store loads only where there is a history."""

from threading import Event

from sayso.protocol import Caller
from sayso.protocol.operations.changes import (
    Changes,
    DiffLastTurn,
    ListChanges,
    ListUndoneTurns,
    Redo,
    RestoreReport,
    Undo,
    UndoneTurns,
)
from sayso.undo.checkpoints import Checkpoints
from sayso.workspace.workspace import Workspace


def restore(
    request: Undo | Redo, workspace: Workspace, caller: Caller, stop: Event | None = None
) -> RestoreReport:
    """Setting `stop` cuts it off at its next step, as a crash would."""
    checkpoints = workspace.part(Checkpoints)
    if not checkpoints.database.exists():
        return {"turn": None}
    from sayso.undo.requests import undo_or_redo

    return undo_or_redo(request, checkpoints.recorder(), caller, stop)


def diff_last_turn(request: DiffLastTurn, workspace: Workspace, caller: Caller) -> Changes:
    checkpoints = workspace.part(Checkpoints)
    if not checkpoints.database.exists():
        return _no_changes()
    from sayso.undo.history import next_turn
    from sayso.undo.reports import describe

    recorder = checkpoints.recorder()
    with recorder.caught_up():
        if not (last := next_turn(recorder.store, caller.conversation, undone=False)):
            return _no_changes()
        turns = recorder.store.turns(last.conversation) if request.whole_conversation else [last]
        return describe(workspace, caller, recorder, turns, diffs=True)


def list_changes(request: ListChanges, workspace: Workspace, caller: Caller) -> Changes:
    checkpoints = workspace.part(Checkpoints)
    if not checkpoints.database.exists():
        return _no_changes()
    from sayso.undo.reports import describe

    recorder = checkpoints.recorder()
    conversation = caller.conversation if request.conversation is None else request.conversation
    with recorder.caught_up():
        turns = recorder.store.turns(conversation)
        chosen = [each for each in turns if request.turn in ("", each.turn)]
        return describe(workspace, caller, recorder, chosen, request.diffs)


def list_undone_turns(
    request: ListUndoneTurns, workspace: Workspace, caller: Caller
) -> UndoneTurns:
    checkpoints, undone = workspace.part(Checkpoints), dict[str, bool]()
    if checkpoints.database.exists():
        recorder = checkpoints.recorder()
        with recorder.caught_up():
            for part in recorder.store.turns(request.conversation):
                undone[part.turn] = undone.get(part.turn, False) or part.undone
    return {"undone": undone}


def _no_changes() -> Changes:
    return {"files": [], "uncovered": [], "caveats": []}
