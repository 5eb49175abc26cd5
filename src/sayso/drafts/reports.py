"""Shows a draft's changes, and narrows them to those that the user picked."""

import hashlib
from collections.abc import Mapping

from sayso.drafts.changes import DraftChanges
from sayso.drafts.merge import is_text
from sayso.filesystem.diffs import hunk_texts
from sayso.filesystem.merging import with_hunks
from sayso.filesystem.text import decoded, encoded
from sayso.policy.policy import Policy
from sayso.protocol import Caller, UsageError
from sayso.protocol.operations.drafts import DraftDiff, DraftFile, Pick
from sayso.undo.reports import MAX_DIFFED_BYTES, changed_path, diff_of, quoted, worth_naming
from sayso.undo.requests import with_reasons
from sayso.undo.states import Change, folders_above
from sayso.workspace.secrets import Secrets
from sayso.workspace.workspace import Workspace


def describe_draft(workspace: Workspace, draft: DraftChanges, caller: Caller) -> DraftDiff:
    may_read = workspace.part(Policy).read_filter(caller)
    redact = workspace.part(Secrets).redactor.current().text
    files: list[DraftFile] = []
    for change in worth_naming(draft.changes):
        row, hunks = changed_path([change]), list[str]()
        if not may_read(workspace.root / change.path):
            diff = f"{quoted(change.path)}: {row['kind']} (the contents are hidden)\n"
        else:
            diff = redact(diff_of(change, draft.contents.__getitem__))
            hunks = [redact(hunk) for hunk in _hunks_of(draft, change)]
        _, _, lines = diff.partition("\n@@")
        files.append(
            {
                **row,
                "diff": diff,
                "hunks": hunks,
                "added": lines.count("\n+"),
                "removed": lines.count("\n-"),
                "version": version_of(change),
            }
        )
    left_out = with_reasons(draft.left_out)
    return {"files": files, "left_out": left_out, "was_applied": draft.was_applied}


def picked(draft: DraftChanges, picks: Mapping[str, Pick]) -> list[Change]:
    """The folders that come or go with a picked file are among them."""
    picks = {path.rstrip("/"): pick for path, pick in picks.items()}
    above = {folder for path in picks for folder in folders_above(path)}
    changes = []
    for change in draft.changes:
        if pick := picks.get(change.path):
            if pick.version != version_of(change):
                raise UsageError(f"The draft changed {change.path} while you chose. Pick again.")
            if pick.hunks is not None and change.after:
                before, after = draft.bytes_of(change.before), draft.bytes_of(change.after)
                data = encoded(with_hunks(decoded(before), decoded(after), pick.hunks))
                change = change._replace(after=draft.file_with(change.after.mode, data))
            changes.append(change)
        elif change.path in above and not (change.before and change.after):
            changes.append(change)
    return changes


def version_of(change: Change) -> str:
    return hashlib.sha256(ascii((change.before, change.after)).encode()).hexdigest()[:16]


def _hunks_of(draft: DraftChanges, change: Change) -> list[str]:
    before, after = draft.bytes_of(change.before), draft.bytes_of(change.after)
    is_edit = is_text(draft, change.before) and is_text(draft, change.after)
    if not is_edit or max(len(before), len(after)) > MAX_DIFFED_BYTES:
        return []
    return hunk_texts(decoded(before), decoded(after))
