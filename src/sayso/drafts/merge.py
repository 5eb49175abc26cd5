"""Works out how a draft's changes join those that the user made meanwhile. It writes nothing."""

import os
import stat
from collections.abc import Sequence

from sayso.drafts.changes import DraftChanges
from sayso.filesystem.merging import MergedText, has_marks, merge_texts
from sayso.filesystem.text import decoded, encoded, is_binary
from sayso.undo.planning import NEW_FOLDER
from sayso.undo.states import Change, PathState, folders_above

SAME_LINES = "you and the draft changed the same lines"
BOTH_CREATED = "you and the draft each have a new version of it"
BOTH_CHANGED = "you and the draft both changed it, and it is not text"
USER_DELETED = "you deleted it, and the draft changed it"
DRAFT_DELETED = "you changed it, and the draft deleted it"
HOLDS_MORE = "the draft replaced this folder, and you have other files in it"
NOT_A_FOLDER = "the draft has files in it, and here it is not a folder"
STILL_MARKED = "the draft's version still has the marks of a conflict"


class MergeConflict(Exception):
    """Its message is the reason."""


class Merge:
    """Steps go from what the real folder holds to what it should."""

    def __init__(self, draft: DraftChanges, changes: Sequence[Change]) -> None:
        self._draft = draft
        self._steps: dict[str, Change] = {}
        self.conflicts: dict[str, str] = {}  # each path, with the reason
        for change in changes:
            real = draft.real(change.path)
            try:
                if (wanted := self._merged(change.before, real, change.after)) != real:
                    self._steps[change.path] = Change.now(change.path, real, wanted)
            except MergeConflict as conflict:
                self.conflicts[change.path] = str(conflict)
        self._keep_folders_in_use()
        self._add_parents()

    @property
    def steps(self) -> list[Change]:
        return sorted(self._steps.values(), key=lambda step: step.path)

    def _merged(
        self, base: PathState | None, real: PathState | None, own: PathState | None
    ) -> PathState | None:
        if own and has_marks(decoded(self._draft.bytes_of(own))):
            raise MergeConflict(STILL_MARKED)
        if real in (base, own):
            return own
        if not real:
            if own and own.is_folder and base and base.is_folder:
                return None
            raise MergeConflict(USER_DELETED)
        if not own:
            if real.has_contents_of(base):
                return None
            raise MergeConflict(DRAFT_DELETED)
        if stat.S_IFMT(real.mode) != stat.S_IFMT(own.mode) or real.gap:
            raise MergeConflict(BOTH_CHANGED if base else BOTH_CREATED)
        mode = own.mode if base and own.mode != base.mode else real.mode
        if own.has_contents_of(base) or own.has_contents_of(real):
            return real._replace(mode=mode)
        if real.has_contents_of(base):
            return own._replace(mode=mode)
        if not base:
            raise MergeConflict(BOTH_CREATED)
        if not (merged := merged_text(self._draft, base, real, own)):
            raise MergeConflict(BOTH_CHANGED)
        if merged.has_conflict:
            raise MergeConflict(SAME_LINES)
        return self._draft.file_with(mode, encoded(merged.text))

    def _keep_folders_in_use(self) -> None:
        """A folder that the draft removed stays for what the user has put in it."""
        for step in reversed(self.steps):  # each before the folder that holds it
            if not _is_folder(step.before) or _is_folder(step.after):
                continue
            names = os.listdir(os.path.join(self._draft.root, step.path))
            if any(f"{step.path}/{name}" not in self._steps for name in names):
                del self._steps[step.path]
                if step.after:
                    self.conflicts[step.path] = HOLDS_MORE

    def _add_parents(self) -> None:
        parents = {up for step in self.steps if step.after for up in folders_above(step.path)}
        for folder in parents:
            step = self._steps.get(folder)
            state = step.after if step else self._draft.real(folder)
            if not (state or step):
                wanted = self._draft.own(folder) or NEW_FOLDER
                self._steps[folder] = Change.now(folder, None, wanted)
            elif not _is_folder(state):
                self.conflicts.setdefault(folder, NOT_A_FOLDER)


def merged_text(draft: DraftChanges, *base_real_own: PathState | None) -> MergedText | None:
    """None unless each version is a text file, or absent."""
    if not all(is_text(draft, state) for state in base_real_own if state):
        return None
    return merge_texts(*(decoded(draft.bytes_of(state)) for state in base_real_own))


def is_text(draft: DraftChanges, state: PathState | None) -> bool:
    is_file = state and stat.S_ISREG(state.mode) and not state.gap
    return bool(is_file) and not is_binary(draft.bytes_of(state))


def _is_folder(state: PathState | None) -> bool:
    return bool(state and state.is_folder)
