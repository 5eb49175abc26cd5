"""The agent's record of each draft: what it is for, and how its last turn went."""

import fcntl
import os
import secrets
import time
from collections.abc import Sequence
from contextlib import suppress
from dataclasses import asdict, dataclass, replace
from datetime import datetime
from typing import Literal

from sayso.events import TurnStatus
from sayso.protocol import UsageError
from sayso.settings import Settings
from sayso.storage import read_document, remove_tree, write_document

FORMAT = 1
CLOSING_SECONDS = 6.0  # a server that was told to stop has gone by then
DraftStatus = TurnStatus | Literal["new", "working", "waiting", "applied"]


@dataclass(frozen=True)
class DraftRecord:
    """What `sayso drafts` lists, apart from the changes."""

    created: str = ""
    task: str = ""  # the first prompt
    conversation: str = ""
    status: DraftStatus = "new"
    check_passed: bool | None = None  # None if no check ran in its last turn
    added_folders: Sequence[str] = ()  # those that --add-dir gave it


class Draft:
    """One draft's folder. Only servers touch the files of the workspace in it."""

    def __init__(self, settings: Settings, name: str) -> None:
        self.id, self.folder = name, settings.drafts_folder / name
        self._copy = settings.copies_folder / name
        self._record = self.folder / "draft.json"

    @classmethod
    def new(cls, settings: Settings) -> "Draft":
        if settings.server_url:
            raise UsageError(
                "A draft needs a tool server of its own, on this machine. "
                f"Unset {settings.source('server_url')}, or run sayso where the server is."
            )
        draft = cls(settings, secrets.token_hex(4))
        added = (settings.workspace / os.path.expanduser(name) for name in settings.add_dirs)
        draft.update(
            created=datetime.now().astimezone().isoformat(timespec="microseconds"),
            added_folders=[os.path.realpath(folder) for folder in added],
        )
        return draft

    @property
    def exists(self) -> bool:
        return self._record.exists()

    @property
    def record(self) -> DraftRecord:
        return DraftRecord(**read_document(self._record, FORMAT))

    @property
    def is_open(self) -> bool:
        """Whether a server has it, in this process or another."""
        with suppress(FileNotFoundError), (self.folder / "lock").open() as lock:
            try:
                fcntl.flock(lock, fcntl.LOCK_SH | fcntl.LOCK_NB)
            except BlockingIOError:
                return True
        return False

    @property
    def is_unused(self) -> bool:
        return not (self.record.task or (self.folder / "checkpoints").exists())

    @property
    def problem(self) -> str:
        """Why its server could not start, if it could not."""
        path = self.folder / "problem"
        return path.read_text() if path.exists() else ""

    def update(self, **fields: object) -> None:
        record = replace(self.record, **fields)  # type: ignore[arg-type]
        write_document(self._record, FORMAT, asdict(record))

    def wait_until_closed(self) -> None:
        deadline = time.monotonic() + CLOSING_SECONDS
        while self.is_open:
            if time.monotonic() > deadline:
                raise UsageError(f"Draft {self.id} is open in another sayso. Close it there first.")
            time.sleep(0.02)

    def drop(self) -> None:
        self.wait_until_closed()
        self._record.unlink(missing_ok=True)  # first, so that half a draft is never applied
        remove_tree(self._copy)
        remove_tree(self.folder)


def all_drafts(settings: Settings) -> list[Draft]:
    """The newest first."""
    records = settings.drafts_folder.glob("*/draft.json")
    drafts = [Draft(settings, path.parent.name) for path in records]
    return sorted(drafts, key=lambda draft: draft.record.created, reverse=True)
