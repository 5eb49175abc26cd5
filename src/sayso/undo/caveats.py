"""What a turn did that has no path to be named by, and that undo cannot take back."""

from typing import TYPE_CHECKING

from sayso.undo.states import REBUILDABLE

if TYPE_CHECKING:
    from sayso.protocol.operations.changes import Changes

MAX_NAMED = 5

BACKGROUND = "What a background command changed after it had started."
OVERLAP = "Another turn's command ran at the same time, so a change may be counted with either."
PUSHED = "A push: the remote keeps what it was sent."
REFTABLE = "What changed in git: this repository keeps its refs in a reftable."
GIT_AFTER_CRASH = "What changed in git: the server had stopped, so it may be your own work."
OUTSIDE = "What git did to the repository's files outside this workspace."


def folders_left_out(folders: set[str]) -> str:
    shallow_first = sorted(folders, key=lambda folder: (folder.count("/"), folder))
    named = ", ".join(_first_few([folder or "./" for folder in shallow_first]))
    which = "folders that are unreadable, or that the snapshot had no time or room for"
    return f"What commands changed in {which}: {named}."


def beyond_undo(changes: "Changes") -> list[str]:
    """What the user should hear of as a turn ends, as phrases."""
    lost = (row for row in changes["uncovered"] if row["reason"] != REBUILDABLE)
    phrases = _first_few([f"{row['path']} ({row['reason']})" for row in lost])
    has_changes = changes["files"] or phrases
    for caveat in changes["caveats"]:
        if caveat in (PUSHED, REFTABLE, OUTSIDE) or (has_changes and caveat != OVERLAP):
            phrases.append(caveat[0].lower() + caveat[1:-1])
    return phrases


def _first_few(names: list[str]) -> list[str]:
    more = len(names) - MAX_NAMED
    return [*names[:MAX_NAMED], f"{more:,} more"] if more > 0 else names
