"""Reports what turns changed, with diffs."""

import stat
from collections.abc import Callable, Iterable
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
)
from sayso.undo.git.states import GitChange
from sayso.undo.history import net_changes
from sayso.undo.moves import moved_paths
from sayso.undo.recorder import Recorder
from sayso.undo.states import Change
from sayso.undo.store import RecordedTurn
from sayso.workspace.secrets import Secrets
from sayso.workspace.workspace import Workspace

MAX_DIFFED_BYTES = 2 << 20  # of one file
MAX_DIFF_CHARACTERS = 4 << 20  # of one answer


def describe(
    workspace: Workspace, caller: Caller, recorder: Recorder, turns: list[RecordedTurn], diffs: bool
) -> Changes:
    work = recorder.store.work([turn for turn in turns if not turn.undone])
    by_path = net_changes(work.changes)
    answer: Changes = {"files": [], "uncovered": [], "caveats": list(work.caveats)}
    if work.git:
        answer["git"] = list(dict.fromkeys(what for each in work.git for what in each.described()))
    if commits := _new_commits(work.git):
        answer["commits"] = commits
    room = MAX_DIFF_CHARACTERS
    if not by_path:
        return answer
    moved = moved_paths(work.moves, by_path)
    may_read = workspace.part(Policy).read_filter(caller)
    redaction = workspace.part(Secrets).redactor.current() if diffs else None
    for last in worth_naming(run[-1] for run in by_path.values()):
        run = by_path[last.path]
        gaps = [change.gap for change in run if change.gap]
        if gaps and last.path in moved:
            answer["files"].append(row := changed_path(run))
            if diffs:
                row["diff"] = _note(row, "moved")
            continue
        if gaps:
            answer["uncovered"].append({**changed_path(run), "reason": gaps[0]})
        if not (stored := [change for change in run if not change.gap]):
            continue
        answer["files"].append(row := changed_path(stored))
        if not redaction:
            continue
        if not may_read(Path(recorder.real_path(last.path))):
            row["diff"] = _note(row, "the contents are hidden")
        elif room <= 0:
            row["diff"] = _note(row, "left out, as the diff is too long")
        else:
            texts = (diff_of(change, recorder.database.contents) for change in stored)
            row["diff"] = redaction.text("".join(texts))
            room -= len(row["diff"])
    return answer


def _new_commits(changes: Iterable[GitChange]) -> dict[str, str]:
    first: dict[str, str] = {}
    last: dict[str, str] = {}
    for change in changes:
        for what, before, after in change.commits():
            first.setdefault(what, before)
            last[what] = after
    return {what: commit for what, commit in last.items() if commit not in ("", first[what])}


def worth_naming(all_changes: Iterable[Change]) -> list[Change]:
    """Leaves out a folder that only came or went with the files in it."""
    listed = list(all_changes)
    parents = {change.path.rpartition("/")[0] for change in listed}
    return [c for c in listed if c.path not in parents or (c.before and c.after)]


def changed_path(run: list[Change]) -> ChangedPath:
    path, before, after = run[0].path, run[0].before, run[-1].after
    kind: ChangeKind
    if not (before and after):
        kind = "created" if after else "deleted"
    else:
        kind = "mode" if len(run) == 1 and before.has_contents_of(after) else "modified"
    is_folder = all(state.is_folder for state in (before, after) if state) and (before or after)
    at = datetime.fromtimestamp(run[-1].at).astimezone().isoformat(timespec="milliseconds")
    return {"path": path + "/" if is_folder else path, "kind": kind, "at": at}


def diff_of(change: Change, contents: Callable[[str], bytes]) -> str:
    before, after, row = change.before, change.after, changed_path([change])
    text = ""
    if before and after and before.mode != after.mode:
        text = f"{quoted(row['path'])}: mode {before.mode:o} became {after.mode:o}\n"
    if row["kind"] == "mode":
        return text
    old, new = (
        contents(state.digest) if state and not state.is_folder else b""
        for state in (before, after)
    )
    if not (old or new):
        return text or _note(row, "empty")
    if is_binary(old) or is_binary(new) or max(len(old), len(new)) > MAX_DIFFED_BYTES:
        return text + _note(row, f"binary or large, {len(old):,} bytes became {len(new):,}")
    if any(state and stat.S_ISLNK(state.mode) for state in (before, after)):
        text += _note(row, "a symbolic link")
    old_text, new_text = decoded(old) if before else None, decoded(new) if after else None
    return text + unified_diff(quoted(change.path), old_text, new_text)


def _note(row: ChangedPath, remark: str) -> str:
    return f"{quoted(row['path'])}: {row['kind']} ({remark})\n"


def quoted(path: str) -> str:
    """Keeps a name with a line end in it to one line."""
    return path if path.isprintable() else repr(path)
