"""Reports what turns changed, and what an undo or a redo did."""

import stat
from collections.abc import Iterable, Sequence
from datetime import datetime
from pathlib import Path

from sayso.filesystem.diffs import unified_diff
from sayso.filesystem.text import decoded, is_binary
from sayso.policy.policy import Policy
from sayso.protocol import Caller
from sayso.protocol.operations.changes import (
    ChangedPath,
    ChangeKind,
    Changes,
    RestoreReport,
    SkippedPath,
)
from sayso.undo.history import changed_by, next_turn, undo_or_redo
from sayso.undo.recorder import Recorder
from sayso.undo.reminders import leave_reminder
from sayso.undo.states import Change, PathState
from sayso.undo.store import RecordedTurn
from sayso.workspace.secrets import Secrets
from sayso.workspace.workspace import Workspace

MAX_DIFFED_BYTES = 2 << 20  # of one file
MAX_DIFF_CHARACTERS = 4 << 20  # of one answer
MAX_NAMED = 30  # paths in each list that the model is given


def restore(
    workspace: Workspace, caller: Caller, recorder: Recorder, remind_caller: bool, redo: bool
) -> RestoreReport:
    """Undo or redo the next turn. Its model is told at its next prompt."""
    with recorder.caught_up() as command_running:
        if not (turn := next_turn(recorder.store, caller.conversation, undone=redo)):
            return {"turn": None}
        outcome = undo_or_redo(recorder, turn, command_running)
        report: RestoreReport = {
            "turn": turn.turn,
            "conversation": turn.conversation,
            "restored": [_row([step]) for step in _worth_naming(outcome.restored)],
            "conflicts": _with_reasons(outcome.conflicts),
            "uncovered": _with_reasons(outcome.uncovered),
            "caveats": recorder.store.caveats(turn),
        }
        for conversation in {turn.conversation, remind_caller and caller.conversation}:
            if conversation:
                leave_reminder(workspace, conversation, _reminder(report, redo))
    return report


def _with_reasons(reasons: dict[str, str]) -> list[SkippedPath]:
    return [{"path": path, "reason": reasons[path]} for path in sorted(reasons)]


def _reminder(report: RestoreReport, redo: bool) -> str:
    def named(rows: Sequence[ChangedPath | SkippedPath]) -> str:
        more = f" and {len(rows) - MAX_NAMED:,} more" if len(rows) > MAX_NAMED else ""
        return ", ".join(_quoted(row["path"]) for row in rows[:MAX_NAMED]) + more or "none"

    done = "redid" if redo else "undid"
    now = "as that turn left them" if redo else "reverted to how they were before it"
    text = f"The user {done} a turn's changes. Files now {now}: {named(report['restored'])}."
    if left := report["conflicts"] + report["uncovered"]:
        text += f" Left as they were: {named(left)}."
    return f"{text} Read a file again before you rely on it."


def describe(
    workspace: Workspace, caller: Caller, recorder: Recorder, turns: list[RecordedTurn], diffs: bool
) -> Changes:
    by_path, caveats = changed_by(recorder.store, [turn for turn in turns if not turn.undone])
    answer: Changes = {"files": [], "uncovered": [], "caveats": caveats}
    room = MAX_DIFF_CHARACTERS
    if not by_path:
        return answer
    may_read = workspace.part(Policy).read_filter(caller)
    redaction = workspace.part(Secrets).redactor.current() if diffs else None
    for last in _worth_naming(run[-1] for run in by_path.values()):
        run = by_path[last.path]
        if gaps := [change.gap for change in run if change.gap]:
            answer["uncovered"].append({**_row(run), "reason": gaps[0]})
        if not (stored := [change for change in run if not change.gap]):
            continue
        answer["files"].append(row := _row(stored))
        if not redaction:
            continue
        if not may_read(Path(recorder.real_path(last.path))):
            row["diff"] = _note(row, "the contents are hidden")
        elif room <= 0:
            row["diff"] = _note(row, "left out, as the diff is too long")
        else:
            row["diff"] = redaction.text("".join(_diff_of(recorder, change) for change in stored))
            room -= len(row["diff"])
    return answer


def _worth_naming(all_changes: Iterable[Change]) -> list[Change]:
    """Leaves out a folder that only came or went with the files in it."""
    listed = list(all_changes)
    parents = {change.path.rpartition("/")[0] for change in listed}
    return [c for c in listed if c.path not in parents or (c.before and c.after)]


def _row(run: list[Change]) -> ChangedPath:
    path, before, after = run[0].path, run[0].before, run[-1].after
    kind: ChangeKind
    if not (before and after):
        kind = "created" if after else "deleted"
    else:
        kind = "mode" if len(run) == 1 and _same_contents(before, after) else "modified"
    is_folder = all(state.is_folder for state in (before, after) if state) and (before or after)
    at = datetime.fromtimestamp(run[-1].at).astimezone().isoformat(timespec="milliseconds")
    return {"path": path + "/" if is_folder else path, "kind": kind, "at": at}


def _same_contents(before: PathState, after: PathState) -> bool:
    return (stat.S_IFMT(before.mode), before.digest) == (stat.S_IFMT(after.mode), after.digest)


def _diff_of(recorder: Recorder, change: Change) -> str:
    before, after, row = change.before, change.after, _row([change])
    text = ""
    if before and after and before.mode != after.mode:
        text = f"{_quoted(row['path'])}: mode {before.mode:o} became {after.mode:o}\n"
    if row["kind"] == "mode":
        return text
    old, new = (
        recorder.store.contents(state) if state and not state.is_folder else b""
        for state in (before, after)
    )
    if not (old or new):
        return text or _note(row, "empty")
    if is_binary(old) or is_binary(new) or max(len(old), len(new)) > MAX_DIFFED_BYTES:
        return text + _note(row, f"binary or large, {len(old):,} bytes became {len(new):,}")
    if any(state and stat.S_ISLNK(state.mode) for state in (before, after)):
        text += _note(row, "a symbolic link")
    name = _quoted(change.path)
    lines = unified_diff(name, decoded(old) if before else None, decoded(new))
    return text + (lines if after else lines.replace(f"\n+++ b/{name}\n", "\n+++ /dev/null\n", 1))


def _note(row: ChangedPath, remark: str) -> str:
    return f"{_quoted(row['path'])}: {row['kind']} ({remark})\n"


def _quoted(path: str) -> str:
    """Keeps a name with a line end in it to one line."""
    return path if path.isprintable() else repr(path)
