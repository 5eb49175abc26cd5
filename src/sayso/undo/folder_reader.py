"""Looks at one folder on the disk: which of its names may have changed, and what each now holds."""

import os
import stat
from collections import deque
from contextlib import suppress

from sayso.undo.coverage import Coverage
from sayso.undo.folders import Folders, FolderSummary, hash_of_stamps, split
from sayso.undo.states import (
    IGNORED_OVER_LIMIT,
    REBUILDABLE,
    Keep,
    SnapshotEntry,
    is_settled,
    read_entry,
    unstored_entry,
)
from sayso.undo.watcher import Watcher
from sayso.workspace.stamps import FileStamp, stamp_fields
from sayso.workspace.workspace import Workspace

SAMPLED_ENTRIES = 50
Found = dict[str, os.stat_result | None]  # by name; None for what has gone


class NoRoomError(Exception):
    """A folder holds more than the snapshot has room or time for."""


class FolderReader:
    """Compares folders with one loaded snapshot, and has each watched from then on."""

    def __init__(
        self,
        workspace: Workspace,
        folders: Folders,
        coverage: Coverage,
        watcher: Watcher,
        keep: Keep,
    ) -> None:
        self._root = os.path.join(workspace.root, "")
        own_state = (workspace.settings.state, workspace.state.parent)
        self._passed_over = {str(path) for path in (*own_state, workspace.root)}
        self._folders, self._coverage, self._watcher, self._keep = folders, coverage, watcher, keep
        self._watched: dict[str, int] = {}  # the inode that is watched under each name
        self.unwatched: set[str] = set()
        self.found_hard_link = False
        for path in folders.gaps:
            if path.endswith("/"):
                self._watch_uncovered(path)

    def real_path(self, path: str) -> str:
        return path if path.startswith("/") else self._root + path

    def look_into(self, folder: str, is_new: bool, is_ignored: bool, all_names: bool) -> Found:
        """The names that may have changed, or with `all_names`, each one."""
        path = self.real_path(folder).rstrip("/") or "/"
        descriptor = os.open(path, os.O_RDONLY | os.O_DIRECTORY | os.O_NOFOLLOW)
        try:
            info = os.fstat(descriptor)
            summary = self._folders.saved_summary(folder)
            if summary and summary.stamp != list(stamp_fields(info)):
                summary = None  # it may hold other names now
            if not (summary and self._watched.get(folder) == info.st_ino):
                self._watch(folder, info)
            if summary and not all_names and _is_unchanged(summary, descriptor):
                return {}
            if summary:
                names = list(self._folders.entries(folder))
            else:
                names = self._names_in(folder, descriptor, is_new, is_ignored)
            found = self._compared(folder, descriptor, names, all_names)
            self._folders.note_listing(folder, FileStamp.of(info) if is_settled(info) else None)
            return found
        finally:
            os.close(descriptor)

    def entry(
        self, folder: str, name: str, info: os.stat_result, after_command: bool
    ) -> SnapshotEntry:
        """What a name holds now. After a command, it stays as covered as it was before."""
        old = self._folders.entries(folder).get(name)
        path, is_folder = self.real_path(folder + name), stat.S_ISDIR(info.st_mode)
        same_kind = old if old and old.state.is_folder == is_folder else None
        stored = same_kind if same_kind and not same_kind.state.gap else None
        if after_command and old and (not old.state.gap or (is_folder and same_kind)):
            gap = old.state.gap
        else:
            gap = self._coverage.rule_against(path, is_folder, is_covered=bool(stored))
        if not (gap or is_folder):
            if info.st_nlink > 1:  # it can change through another name, in another folder
                self._folders.note_hard_link(folder)
                self.found_hard_link = True
            if stored and stored.settled and stored.stamp == stamp_fields(info):
                return stored
            if not (stored and (after_command or info.st_size <= stored.stamp.size)):
                gap = self._coverage.limit_against(path, info.st_size)
        if gap:
            return self.unstored(folder, name, info, gap)
        return read_entry(path, info, self._keep, old)

    def unstored(self, folder: str, name: str, info: os.stat_result, gap: str) -> SnapshotEntry:
        """An entry by which a change can at least be noticed."""
        if not stat.S_ISDIR(info.st_mode):
            return unstored_entry(info, gap)
        self._watch_uncovered(f"{folder}{name}/")
        if folder or gap not in (REBUILDABLE, IGNORED_OVER_LIMIT):
            return unstored_entry(info, gap)
        sample = _sampled_change_times(self.real_path(name))
        return unstored_entry(info, gap, sample)._replace(settled=False)

    def forget(self, folder: str) -> None:
        self._watched.pop(folder, None)
        self.unwatched.discard(folder)

    def _names_in(self, folder: str, descriptor: int, is_new: bool, is_ignored: bool) -> list[str]:
        names = self._coverage.names_in(descriptor, is_new, is_ignored)
        if names is None:
            raise NoRoomError
        prefix = self.real_path(folder)
        return [name for name in names if prefix + name not in self._passed_over]

    def _compared(self, folder: str, descriptor: int, names: list[str], all_names: bool) -> Found:
        entries = self._folders.entries(folder)
        found: Found = dict.fromkeys(entries.keys() - names)
        for name in names:
            try:
                info = os.lstat(name, dir_fd=descriptor)
            except FileNotFoundError:
                found[name] = None
                continue
            old = entries.get(name)
            if all_names or not (old and old.settled and old.stamp == stamp_fields(info)):
                found[name] = info
        return found

    def _watch(self, folder: str, info: os.stat_result) -> None:
        self._watched[folder] = info.st_ino
        if not self._watcher.watch(self.real_path(folder), folder, info.st_dev):
            self.unwatched.add(folder)

    def _watch_uncovered(self, folder: str) -> None:
        """Its parent holds the only sign of a change in it, so the parent gets the visit."""
        if parent := split(folder)[0]:
            self._watcher.watch(self.real_path(folder[:-1]), parent)


def _is_unchanged(summary: FolderSummary, descriptor: int) -> bool:
    """This is where a large tree's time goes."""
    names = summary.names.split("/") if summary.names else ()
    try:
        stamps = [stamp_fields(os.lstat(name, dir_fd=descriptor)) for name in names]
    except FileNotFoundError:
        return False
    return hash_of_stamps(stamps) == summary.stamps_hash


def _sampled_change_times(folder: str) -> int:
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
