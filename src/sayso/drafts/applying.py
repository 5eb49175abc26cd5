"""Writes a merge to the real folder, or its conflicts to the draft."""

import os
import stat
from collections.abc import Sequence
from pathlib import Path

from sayso.drafts.changes import DraftChanges
from sayso.drafts.merge import Merge, is_text, merged_text
from sayso.filesystem.text import encoded
from sayso.protocol import Caller
from sayso.storage import StorageError, write_private
from sayso.undo.recorder import Recorder
from sayso.undo.states import Change, PathState
from sayso.undo.transaction import RestoreRequest


def apply_steps(
    draft: DraftChanges, steps: Sequence[Change], recorder: Recorder, caller: Caller
) -> dict[str, str]:
    """Make the steps as a redo would, so that its journal covers a kill, and undo takes them back.

    Gives each path that could not be written, with the reason.
    """
    with recorder.caught_up() as command_running:
        for step in steps:
            if step.after and not step.after.is_folder:
                recorder.database.keep_or_mend(step.after.digest, draft.bytes_of(step.after))
        turn = recorder.store.add_undone(caller.conversation, caller.turn, steps)
        request = RestoreRequest([turn], is_undo=False)
        if changed := list(recorder.transactions.plan(request).conflicts):
            raise StorageError(f"Nothing was applied: {changed[0]} has just changed. Try again.")
        done = recorder.transactions.run(request)
        if command_running:
            recorder.refresh()  # or that command would get the blame for this
    return done.conflicts


def mark_conflicts(draft: DraftChanges) -> dict[str, str]:
    """Give the draft the user's side of each conflict in text, for a model to settle.

    No server may have the draft open. Gives the paths that it marked, each with its conflict.
    """
    conflicts = Merge(draft, draft.changes).conflicts
    bases: dict[str, PathState | None] = {}
    for path, base, own, *_ in (change for change in draft.changes if change.path in conflicts):
        real, own_path = draft.real(path), Path(draft.view.own_path(path))
        has_folder = own_path.parent.resolve() == own_path.parent and own_path.parent.is_dir()
        if not (has_folder and all(is_text(draft, state) for state in (real, own) if state)):
            continue
        if real:
            merged = merged_text(draft, base, real, own) if own else None
            if own and not merged:
                continue
            write_private(own_path, encoded(merged.text) if merged else draft.bytes_of(real))
            os.chmod(own_path, stat.S_IMODE((own or real).mode))
        bases[path] = real
    draft.advance_bases(bases)
    return {path: conflicts[path] for path in bases}
