"""Decides which paths a snapshot stores, within its limits of files, bytes and time."""

import os
import time
from collections import deque
from contextlib import suppress
from itertools import islice

from sayso.filesystem.ignores import IgnoresByFolder, ignores_above
from sayso.undo.states import GIT, HUGE, IGNORED, OVER_LIMIT, SECRET, SnapshotEntry
from sayso.workspace.secrets import Secrets
from sayso.workspace.workspace import Workspace

MAX_FILE_BYTES = 20 << 20
MAX_FILES = 100_000
MAX_BYTES = 1 << 30
SMALL_FILE_BYTES = 256 << 10  # half of MAX_BYTES is kept for these, so data cannot crowd out code
MAX_SECONDS = 8.0
MAX_RESUMED_SECONDS = 2.0  # so that a huge folder does not hold up every command for long
SAMPLED_ENTRIES = 50


class Coverage:
    """Says why a path is left out of a snapshot, and counts what the snapshot holds."""

    def __init__(self, workspace: Workspace) -> None:
        root, self._secrets = workspace.root, workspace.part(Secrets)
        self._prefix = os.path.join(root, "")
        self._ignores = IgnoresByFolder(root, lambda: ignores_above(root, root))
        self._deadline = 0.0
        self.files = self.bytes = 0

    def start_clock(self, resumed: bool) -> None:
        self._deadline = time.monotonic() + (MAX_RESUMED_SECONDS if resumed else MAX_SECONDS)

    @property
    def out_of_time(self) -> bool:
        return time.monotonic() > self._deadline

    def count(self, entry: SnapshotEntry | None, sign: int) -> None:
        if entry:
            self.files += sign
            self.bytes += sign * entry.stored_bytes

    def forget_ignore_files(self) -> None:
        self._ignores.clear()

    def rule_against(self, folder: str, name: str, is_folder: bool) -> str:
        """Why a path is left out however much room there is, or ""."""
        if name == ".git":
            return GIT
        path = self._prefix + folder + name
        if self._ignores[os.path.dirname(path)].cover(path, name, is_folder):
            return IGNORED
        return SECRET if self._secrets.is_secret(path) else ""

    def limit_against(self, size: int) -> str:
        """Why there is no room for one more file, or ""."""
        if size > MAX_FILE_BYTES:
            return HUGE
        full = self.bytes + size > (MAX_BYTES if size <= SMALL_FILE_BYTES else MAX_BYTES // 2)
        return OVER_LIMIT if full or self.out_of_time else ""

    def names_in(self, folder: int, is_new: bool) -> list[str] | None:
        """What an open folder holds, or None if that is more than there is room for."""
        if is_new and self.out_of_time:
            return None
        room = max(0, MAX_FILES - self.files) if is_new else MAX_FILES
        with os.scandir(folder) as entries:
            names = [entry.name for entry in islice(entries, room + 1)]
        return names if len(names) <= room else None


def split(folder: str) -> tuple[str, str]:
    """From "a/b/", the parent "a/" and the name "b"."""
    parent, slash, name = folder[:-1].rpartition("/")
    return parent + slash, name


def sampled_change_times(folder: str) -> int:
    """A number that changes when one of the first few entries under a folder does."""
    pending = deque([folder])
    times: list[int] = []
    while pending:
        with suppress(OSError), os.scandir(pending.popleft()) as entries:
            for entry in entries:
                if len(times) == SAMPLED_ENTRIES:
                    return sum(times)
                times.append(entry.stat(follow_symlinks=False).st_ctime_ns)
                if entry.is_dir(follow_symlinks=False):
                    pending.append(entry.path)
    return sum(times)
