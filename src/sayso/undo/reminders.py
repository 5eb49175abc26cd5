"""What a conversation's model has yet to be told of an undo or a redo."""

import hashlib
from pathlib import Path

from sayso.storage import read_document, write_document
from sayso.workspace.workspace import Workspace

FORMAT = 1
MAX_REMINDERS = 20


def leave_reminder(workspace: Workspace, conversation: str, text: str) -> None:
    path = _path(workspace, conversation)
    texts = [*read_document(path, FORMAT).get("texts", ()), text]
    write_document(path, FORMAT, {"texts": texts[-MAX_REMINDERS:]})


def take_reminders(workspace: Workspace, conversation: str) -> list[str]:
    """Each is given once. With none waiting, this costs one failed `open`."""
    path = _path(workspace, conversation)
    if texts := list(read_document(path, FORMAT).get("texts", ())):
        path.unlink(missing_ok=True)
    return texts


def _path(workspace: Workspace, conversation: str) -> Path:
    name = hashlib.sha256(conversation.encode()).hexdigest()[:16]  # any client chooses the id
    return workspace.own_state / "checkpoints" / "reminders" / f"{name}.json"
