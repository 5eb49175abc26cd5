"""Decides which paths a snapshot stores, within its limits of files, bytes and time."""

import hashlib
import os
import time
from itertools import islice
from pathlib import Path

from sayso.filesystem.ignores import IgnoresByFolder, ignores_above
from sayso.undo.folders import Folders
from sayso.undo.rebuildable import REBUILDABLE_PATTERNS, looks_rebuildable
from sayso.undo.states import (
    GIT,
    HUGE,
    OVER_LIMIT,
    REBUILDABLE,
    SECRET,
    folders_above,
)
from sayso.workspace.secrets import Secrets
from sayso.workspace.workspace import Workspace

MAX_FILE_BYTES = 20 << 20
MAX_FILES = 100_000
MAX_BYTES = 1 << 30
# Data must not crowd out code. So large and ignored files may fill only half of the bytes, and
# ignored folders only three quarters of the paths.
SMALL_FILE_BYTES = 256 << 10
IGNORED_SHARE_OF_FILES = 0.75
MAX_SECONDS = 8.0
MAX_RESUMED_SECONDS = 2.0  # so that a huge folder does not hold up every command for long


class Coverage:
    """Says why a real path is left out of a snapshot."""

    def __init__(self, workspace: Workspace) -> None:
        self._root, self._secrets = workspace.root, workspace.part(Secrets)
        self._ignores: dict[str, IgnoresByFolder] = {}  # by the top folder, with a slash
        self._in_build_output: dict[str, bool] = {}
        self._tracked_files: frozenset[str] = frozenset()
        self._tracked: set[str] = set()  # those, and the folders above them
        self._fingerprint = ""
        self._deadline = 0.0

    def start(
        self, tops: set[str], held: Folders, tracked_files: frozenset[str], resumed: bool
    ) -> None:
        """Get ready for one snapshot of these real folders, which adds to `held`."""
        self._held = held
        if tops != self._ignores.keys():
            self._ignores = {top: IgnoresByFolder(Path(top)) for top in sorted(tops, reverse=True)}
        if tracked_files != self._tracked_files:
            self._tracked_files, self._fingerprint = tracked_files, ""
            self._tracked = {up for path in tracked_files for up in (path, *folders_above(path))}
        self._in_build_output.clear()
        self._deadline = time.monotonic() + (MAX_RESUMED_SECONDS if resumed else MAX_SECONDS)

    @property
    def out_of_time(self) -> bool:
        return time.monotonic() > self._deadline

    def fingerprint(self) -> str:
        """Differs when the rules do, apart from the ignore files that a snapshot itself sees."""
        if not self._fingerprint:
            ignores = ignores_above(self._root, self._root).entering(str(self._root)).as_text()
            rules = (self._secrets.patterns, REBUILDABLE_PATTERNS, sorted(self._tracked_files))
            self._fingerprint = hashlib.sha256(ascii((ignores, rules)).encode()).hexdigest()
        return self._fingerprint

    def forget_ignore_files(self) -> None:
        self._fingerprint = ""
        for ignores in self._ignores.values():
            ignores.clear()

    def is_ignored(self, path: str, is_folder: bool) -> bool:
        top = next(top for top in self._ignores if path.startswith(top))
        return self._ignores[top].cover(path, is_folder)

    def rule_against(self, path: str, is_folder: bool, is_covered: bool) -> str:
        """Why a path is left out however much room there is, or "".

        What is covered stays so when it becomes ignored, as by a turn that then deletes it.
        """
        if path.endswith("/.git"):
            return GIT
        if not is_covered and self._is_rebuildable(path, is_folder):
            return REBUILDABLE
        return SECRET if self._secrets.is_secret(path) else ""

    def limit_against(self, path: str, size: int) -> str:
        """Why there is no room for one more file, or ""."""
        if size > MAX_FILE_BYTES:
            return HUGE
        total = self._held.stored_bytes + size
        if total > MAX_BYTES or self.out_of_time:
            return OVER_LIMIT
        if total > MAX_BYTES // 2 and (size > SMALL_FILE_BYTES or self.is_ignored(path, False)):
            return OVER_LIMIT
        return ""

    def names_in(self, folder: int, is_new: bool, is_ignored: bool) -> list[str] | None:
        """What an open folder holds, or None if that is more than there is room for."""
        if is_new and self.out_of_time:
            return None
        limit = int(MAX_FILES * IGNORED_SHARE_OF_FILES) if is_ignored else MAX_FILES
        room = max(0, limit - self._held.name_count) if is_new else MAX_FILES
        with os.scandir(folder) as entries:
            names = [entry.name for entry in islice(entries, room + 1)]
        return names if len(names) <= room else None

    def _is_rebuildable(self, path: str, is_folder: bool) -> bool:
        if path in self._tracked:
            return False
        is_output = looks_rebuildable(path, is_folder) or self._is_output(os.path.dirname(path))
        return is_output and self.is_ignored(path, is_folder)

    def _is_output(self, folder: str) -> bool:
        """A cache often holds its own ignore file, so that only what is in it is ignored."""
        if os.path.join(folder, "") in self._ignores:
            return False
        if folder not in self._in_build_output:
            is_output = looks_rebuildable(folder, True) or self._is_output(os.path.dirname(folder))
            self._in_build_output[folder] = is_output
        return self._in_build_output[folder]
