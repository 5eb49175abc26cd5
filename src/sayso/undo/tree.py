"""The last snapshot of the workspace, which each new one brings up to date."""

import heapq
import os
import stat
import time

from sayso.filesystem.ignores import IGNORE_FILES
from sayso.undo.coverage import Coverage, sampled_change_times, split
from sayso.undo.states import (
    IGNORED,
    OVER_LIMIT,
    UNREADABLE,
    Difference,
    SnapshotEntry,
    is_settled,
    read_entry,
    unstored_entry,
)
from sayso.undo.store import Folders, Store
from sayso.undo.watcher import Watcher
from sayso.workspace.stamps import FileStamp, stamp_fields
from sayso.workspace.workspace import Workspace

# The watcher misses writes through a memory map or a new hard link. So it is not asked in a small
# tree, where checking every file costs little, nor once the last such check has grown old.
WATCH_FROM_FILES = 300
SWEEP_AFTER_SECONDS = 60.0

Found = dict[str, os.stat_result | None]  # by name; None for what has gone


class Tree:
    """What each covered path held when it was last looked at."""

    def __init__(self, workspace: Workspace, store: Store) -> None:
        self._root = os.path.join(workspace.root, "")
        self._own_state = {str(workspace.settings.state), str(workspace.state.parent)}
        self._store, self._coverage, self._watcher = store, Coverage(workspace), Watcher()
        self._folders: Folders = {}
        self._revision: int | None = None  # of the stored snapshot that `_folders` holds
        self._listed: dict[str, FileStamp] = {}  # a folder's names hold while its stamp does
        self._unwatched: set[str] = set()
        self._swept = 0.0
        self._ran_out_of_time = False
        self._review_due = True  # whether what is covered must be decided afresh
        self.left_out: set[str] = set()  # the folders past the limits, or newly unreadable

    def scan(self, after_command: bool) -> list[Difference]:
        """Take a snapshot. After a command, say what differs, and cover what was covered before.

        Otherwise, a command that edits an ignore file would seem to create or delete files.
        """
        changed = self._watcher.changed()
        if self._revision != self._store.revision():
            self._load()
            changed = None
        self._after_command = after_command
        self._differences: dict[str, Difference] = {}
        self._unsaved: set[str] = set()
        self._found_hard_link = False
        self._coverage.start_clock(resumed=self._ran_out_of_time and not after_command)

        overdue = not after_command and time.monotonic() - self._swept > SWEEP_AFTER_SECONDS
        if changed is None or overdue or self._coverage.files < WATCH_FROM_FILES:
            self._sweep(review=self._review_due and not after_command)
        else:
            self._walk({"", *changed, *self._unwatched})
            if self._found_hard_link:
                self._sweep()
        if self._review_due and not after_command and not self._coverage.out_of_time:
            self._sweep(review=True)
        self._review_due |= self._coverage.out_of_time
        self._ran_out_of_time |= self._coverage.out_of_time

        self._store.save_folders(self._folders, self._unsaved)
        self._revision = self._store.revision()
        return [d for d in self._differences.values() if d.is_real]

    def known(self, path: str) -> SnapshotEntry | None:
        folder, name = split(path + "/")
        return self._folders.get(folder, {}).get(name)

    def forget(self) -> None:
        """Read the stored snapshot again, as it may not be the one in memory."""
        self._revision = None

    def close(self) -> None:
        self._watcher.close()

    def _load(self) -> None:
        self._folders, self._listed, self._unwatched = self._store.folders(), {}, set()
        self._coverage.forget_ignore_files()
        self._coverage.files = self._coverage.bytes = 0
        self.left_out, self._review_due = set(), True
        for folder, entries in self._folders.items():
            for name, entry in entries.items():
                self._count(folder + name, entry, +1)

    def _sweep(self, review: bool = False) -> None:
        self._swept = time.monotonic()
        self._walk({"", *self._folders}, review)
        self._review_due &= not review

    def _walk(self, folders: set[str], review: bool = False) -> None:
        """Shallow folders first: a parent knows what has gone, and limits cut off the deepest."""
        queue = sorted((folder.count("/"), folder) for folder in folders)
        while queue:
            depth, folder = heapq.heappop(queue)
            if not self._is_covered(folder):
                continue
            for child in self._visit(folder, review):
                if child not in folders:
                    heapq.heappush(queue, (depth + 1, child))

    def _is_covered(self, folder: str) -> bool:
        if folder:
            return _is_walked(self.known(folder[:-1]))
        return folder in self._folders or not self._after_command

    def _visit(self, folder: str, review: bool) -> list[str]:
        """Update one folder's entries, and give those of its folders that need a visit."""
        try:
            found = self._look_into(folder, review)
        except OSError:
            if self._after_command and folder in self._folders:
                self.left_out.add(folder)  # it stays covered, so that undo can give its mode back
            else:
                self._give_up(folder, UNREADABLE)
            return []
        if found is None:
            self._give_up(folder, OVER_LIMIT)
            return []
        if folder not in self._folders:
            self._folders[folder] = {}
            self._unsaved.add(folder)
        self.left_out.discard(folder)
        entries = self._folders[folder]
        if any(_edits_rules(name, entries.get(name), found) for name in IGNORE_FILES):
            self._coverage.forget_ignore_files()
            self._review_due = True
        for name, info in found.items():
            self._put(folder, name, info and self._entry(folder, name, info, entries.get(name)))
        return [f"{folder}{name}/" for name in found if _is_walked(entries.get(name))]

    def _look_into(self, folder: str, review: bool) -> Found | None:
        """The names that may have changed. This loop is where a large tree's time goes."""
        entries = self._folders.get(folder, {})
        path = (self._root + folder).rstrip("/") or "/"
        descriptor = os.open(path, os.O_RDONLY | os.O_DIRECTORY | os.O_NOFOLLOW)
        try:
            names = self._names_in(folder, descriptor)
            if names is None:
                return None
            found: Found = dict.fromkeys(entries.keys() - names) if names is not entries else {}
            for name in names:
                try:
                    info = os.lstat(name, dir_fd=descriptor)
                except FileNotFoundError:
                    found[name] = None
                    continue
                old = entries.get(name)
                if review or not (old and old.settled and old.stamp == stamp_fields(info)):
                    found[name] = info
            return found
        except OSError:
            self._listed.pop(folder, None)
            raise
        finally:
            os.close(descriptor)

    def _names_in(
        self, folder: str, descriptor: int
    ) -> list[str] | dict[str, SnapshotEntry] | None:
        info = os.fstat(descriptor)
        if self._listed.get(folder) == stamp_fields(info):
            return self._folders[folder]
        if not self._watcher.watch(self._root + folder, folder):
            self._unwatched.add(folder)
        if is_settled(info):
            self._listed[folder] = FileStamp.of(info)
        names = self._coverage.names_in(descriptor, bool(folder) and folder not in self._folders)
        return names and [n for n in names if self._root + folder + n not in self._own_state]

    def _entry(
        self, folder: str, name: str, info: os.stat_result, old: SnapshotEntry | None
    ) -> SnapshotEntry:
        path, is_folder = self._root + folder + name, stat.S_ISDIR(info.st_mode)
        same_kind = old if old and old.state.is_folder == is_folder else None
        if self._after_command and old and (not old.state.gap or (is_folder and same_kind)):
            gap = old.state.gap
        else:
            gap = self._coverage.rule_against(folder, name, is_folder)
        if not (gap or is_folder):
            if info.st_nlink > 1:  # it can change through another name, in another folder
                self._unwatched.add(folder)
                self._found_hard_link = True
            was_stored = same_kind and not same_kind.state.gap
            if old and was_stored and old.settled and old.stamp == stamp_fields(info):
                return old
            if not (old and was_stored and (self._after_command or info.st_size <= old.stamp.size)):
                gap = self._coverage.limit_against(info.st_size)
        if not gap:
            return read_entry(path, info, self._store.keep, old)
        if is_folder and folder:
            self._watcher.watch(path, folder)
        elif is_folder and gap == IGNORED:
            return unstored_entry(info, gap, sampled_change_times(path))._replace(settled=False)
        return unstored_entry(info, gap)

    def _give_up(self, folder: str, gap: str) -> None:
        """Stop covering a folder. What it held has not been deleted, so that is no difference."""
        self._drop(folder, deleted=False)
        parent, name = split(folder)
        if not folder:
            self.left_out.add(folder)
        elif entry := self.known(folder[:-1]):
            state = entry.state._replace(digest=str(tuple(entry.stamp)), gap=gap)
            self._put(parent, name, entry._replace(state=state))

    def _put(self, folder: str, name: str, new: SnapshotEntry | None) -> None:
        entries, path = self._folders[folder], folder + name
        if (old := entries.get(name)) == new:
            return
        if _is_walked(old) and not _is_walked(new):
            self._drop(path + "/", deleted=True)
        if new:
            entries[name] = new
        else:
            del entries[name]
        self._unsaved.add(folder)
        self._count(path, old, -1)
        self._count(path, new, +1)
        if self._after_command:
            first = self._differences.get(path)
            self._differences[path] = Difference(path, first.old if first else old, new)

    def _drop(self, top: str, deleted: bool) -> None:
        pending = [top]
        while pending:
            folder = pending.pop()
            self._listed.pop(folder, None)
            self._unwatched.discard(folder)
            self.left_out.discard(folder)
            if folder in self._folders:
                self._unsaved.add(folder)
            for name, entry in self._folders.pop(folder, {}).items():
                self._count(path := folder + name, entry, -1)
                if deleted and self._after_command:
                    self._differences[path] = Difference(path, entry, None)
                if _is_walked(entry):
                    pending.append(path + "/")

    def _count(self, path: str, entry: SnapshotEntry | None, sign: int) -> None:
        self._coverage.count(entry, sign)
        if entry and entry.state.gap == OVER_LIMIT and entry.state.is_folder:
            (self.left_out.add if sign > 0 else self.left_out.discard)(path + "/")


def _is_walked(entry: SnapshotEntry | None) -> bool:
    return bool(entry and entry.state.is_folder and not entry.state.gap)


def _edits_rules(name: str, old: SnapshotEntry | None, found: Found) -> bool:
    if name == ".git" or name not in found:
        return False
    info = found[name]
    return (old and old.stamp) != (info and stamp_fields(info))
