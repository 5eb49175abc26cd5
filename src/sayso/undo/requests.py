"""Answers a request to undo or redo: picks the turns, restores them, and says what was done."""

import os
import shutil
import stat
from collections.abc import Sequence
from pathlib import Path
from threading import Event

from sayso.protocol import Caller
from sayso.protocol.operations.changes import ChangedPath, Redo, RestoreReport, SkippedPath, Undo
from sayso.storage import write_private, writing
from sayso.undo.history import next_turn, paths_meant_by
from sayso.undo.planning import RestorePlan
from sayso.undo.recorder import Recorder
from sayso.undo.reminders import leave_reminder
from sayso.undo.reports import changed_path, quoted, worth_naming
from sayso.undo.states import Change, PathState
from sayso.undo.transaction import RestoreRequest

MAX_NAMED = 30  # paths in each list that the model is given


def undo_or_redo(
    request: Undo | Redo, recorder: Recorder, caller: Caller, stop: Event | None
) -> RestoreReport:
    with recorder.caught_up(may_finish_restore=not request.preview) as command_running:
        cut_off = recorder.transactions.unfinished_request()
        if cut_off and _is_opposite(request, cut_off):
            return _report(recorder, cut_off, recorder.transactions.take_back_unfinished(), [])
        chosen = _chosen(request, recorder, caller)
        if not chosen.turns:
            recorder.transactions.take_back_unfinished()
            return {"turn": None}
        caveats = [] if chosen.paths else recorder.store.work(chosen.turns).caveats
        if request.preview:
            return _report(recorder, chosen, recorder.transactions.plan(chosen), caveats)

        done = recorder.transactions.run(chosen, stop)
        if command_running:
            recorder.refresh()  # or that command would get the blame for this
        report = _report(recorder, chosen, done, caveats)
        if copies := _set_aside(recorder, done):
            report["copies"] = str(copies)
        told = {turn.conversation for turn in chosen.turns} if request.remind_author else set()
        for conversation in told | {caller.conversation if request.remind_caller else ""}:
            if conversation:
                leave_reminder(recorder.workspace, conversation, _reminder(report, chosen))
    return report


def _is_opposite(request: Undo | Redo, cut_off: RestoreRequest) -> bool:
    """After a redo or a draft's apply was killed, a plain undo means that, and no earlier turn."""
    is_undo = isinstance(request, Undo)
    is_plain = not (request.turns or (isinstance(request, Undo) and request.paths))
    return is_plain and is_undo != cut_off.is_undo


def _chosen(request: Undo | Redo, recorder: Recorder, caller: Caller) -> RestoreRequest:
    store, is_undo = recorder.store, isinstance(request, Undo)
    if request.turns:
        named = (turn for turn in store.turns()[::-1] if turn.turn in request.turns)
        return RestoreRequest([turn for turn in named if turn.undone != is_undo], is_undo)
    if not (turn := next_turn(store, caller.conversation, undone=not is_undo)):
        return RestoreRequest([], is_undo)
    if isinstance(request, Redo) or not request.paths:
        return RestoreRequest([turn], is_undo)
    work = store.work([turn])
    changed = {change.path for change in work.changes}
    names = [_recorded_name(recorder, path, changed) for path in request.paths]
    return RestoreRequest([turn], is_undo, paths_meant_by(work, names))


def _recorded_name(recorder: Recorder, path: str, changed: set[str]) -> str:
    """As it is written, or else behind the links that lead to its folder."""
    workspace = recorder.workspace
    whole = Path(os.path.normpath(recorder.real_path(os.path.expanduser(path))))
    if workspace.shown(whole) in changed:
        return workspace.shown(whole)
    return workspace.shown(workspace.resolve(str(whole.parent)) / whole.name)


def _report(
    recorder: Recorder, chosen: RestoreRequest, plan: RestorePlan, caveats: Sequence[str]
) -> RestoreReport:
    steps = [step for step in plan.steps if step.before != step.after]
    rows = [changed_path([step]) for step in worth_naming(steps)]
    for source, target, _ in plan.renames:
        ends = [path for path in map(recorder.real_path, (source, target)) if os.path.lexists(path)]
        state = PathState(os.lstat(ends[0]).st_mode if ends else stat.S_IFREG)
        rows.append(changed_path([Change.now(source, state, None)]))
        rows.append(changed_path([Change.now(target, None, state)]))
    return {
        "turn": chosen.turns[0].turn,
        "turns": list(dict.fromkeys(turn.turn for turn in chosen.turns)),
        "conversation": chosen.turns[0].conversation,
        "restored": sorted(rows, key=lambda row: row["path"]),
        "git": [what for change in plan.git for what in change.described()],
        "conflicts": with_reasons(plan.conflicts),
        "uncovered": with_reasons(plan.uncovered),
        "caveats": list(caveats),
    }


def with_reasons(reasons: dict[str, str]) -> list[SkippedPath]:
    return [{"path": path, "reason": reasons[path]} for path in sorted(reasons)]


def _set_aside(recorder: Recorder, plan: RestorePlan) -> Path | None:
    """Put the versions that a conflict kept out of the workspace where the user can reach them."""
    folder = recorder.database.path.with_name("conflicts")
    shutil.rmtree(folder, ignore_errors=True)
    for path, digest in plan.withheld.items():
        with writing(folder):
            write_private(folder / path.lstrip("/"), recorder.database.contents(digest))
    return folder if plan.withheld else None


def _reminder(report: RestoreReport, chosen: RestoreRequest) -> str:
    def named(rows: Sequence[ChangedPath | SkippedPath]) -> str:
        more = f" and {len(rows) - MAX_NAMED:,} more" if len(rows) > MAX_NAMED else ""
        return ", ".join(quoted(row["path"]) for row in rows[:MAX_NAMED]) + more or "none"

    done = "undid" if chosen.is_undo else "redid"
    count = len(report["turns"])
    whose = f"{count} turns'" if count > 1 else "part of a turn's" if chosen.paths else "a turn's"
    now = "reverted to how they were before it" if chosen.is_undo else "as that turn left them"
    text = f"The user {done} {whose} changes. Files now {now}: {named(report['restored'])}."
    if report["git"]:
        text += f" In git, so are: {', '.join(report['git'][:MAX_NAMED])}."
    if left := report["conflicts"] + report["uncovered"]:
        text += f" Left as they were: {named(left)}."
    return f"{text} Read a file again before you rely on it."
