"""The last snapshot of the workspace, which each new one brings up to date."""

import heapq
import os
import stat
import time
from collections.abc import Iterator

from sayso.filesystem.draft_view import view_of
from sayso.filesystem.ignores import IGNORE_FILES
from sayso.undo.bases import Bases
from sayso.undo.coverage import Coverage, sampled_change_times, split
from sayso.undo.database import Database
from sayso.undo.folders import Folders, FolderSummary, hash_of_stamps
from sayso.undo.states import (
    GIT,
    IGNORED_OVER_LIMIT,
    OVER_LIMIT,
    REBUILDABLE,
    UNREADABLE,
    Difference,
    SnapshotEntry,
    is_settled,
    read_entry,
    unstored_entry,
)
from sayso.undo.watcher import Watcher
from sayso.workspace.stamps import FileStamp, stamp_fields
from sayso.workspace.workspace import Workspace

# The watcher misses writes through a memory map or a new hard link. So it is not asked in a small
# tree, where checking every file costs little, nor once the last such check has grown old.
WATCH_FROM_FILES = 300
SWEEP_AFTER_SECONDS = 60.0
WORTH_RETRYING = (OVER_LIMIT, IGNORED_OVER_LIMIT, UNREADABLE)

Found = dict[str, os.stat_result | None]  # by name; None for what has gone


class NoRoomError(Exception):
    """A folder holds more than the snapshot has room or time for."""


class Tree:
    """What each covered path held when it was last looked at."""

    def __init__(self, workspace: Workspace, database: Database) -> None:
        self._root = os.path.join(workspace.root, "")
        own_state = (workspace.settings.state, workspace.state.parent)
        self._passed_over = {str(path) for path in (*own_state, workspace.root)}
        self._database, self._coverage, self._watcher = database, Coverage(workspace), Watcher()
        self._revision: int | None = None  # of the stored snapshot that `_folders` holds
        self._reviewed: set[str] = set()  # folders in which what is covered is decided afresh
        self._swept = 0.0
        self._ran_out_of_time = False
        self._draft = workspace.settings.draft and view_of(workspace.root, workspace.settings.draft)

    def load(self) -> None:
        """Read the stored snapshot, if another server has changed it."""
        if self._revision == (revision := self._database.value("SELECT revision FROM counters")):
            return
        self._folders, self._revision = Folders(self._database), revision
        summaries = self._folders.summaries
        self._coverage.forget_ignore_files()
        self._coverage.files = sum(summary.name_count for summary in summaries.values())
        self._coverage.bytes = sum(summary.stored_bytes for summary in summaries.values())
        # Why each uncovered path is so. A folder's path ends in a slash.
        self.gaps = {
            folder + name: gap
            for folder, summary in summaries.items()
            for name, gap in summary.gaps.items()
        }
        self.added = {f for f in summaries if f.startswith("/") and split(f)[0] not in summaries}
        self._closed: set[str] = set()  # folders that a command made unreadable, or a whole top
        self._watched: dict[str, int] = {}  # the inode that is watched under each name
        self._unwatched: set[str] = set()
        self._sweep_due = self._retry_due = True
        for path in self.gaps:
            if path.endswith("/"):
                self._watch_uncovered(path)

    def forget(self) -> None:
        """Read the stored snapshot again, as it may not be the one in memory."""
        self._revision = None

    def close(self) -> None:
        self._watcher.close()

    def refresh(self, added: set[str], tracked_files: frozenset[str]) -> None:
        """Take in what the user has done, and decide afresh what is covered if the rules differ.

        `added` are the folders outside the workspace to cover, each with a final slash.
        """
        self.load()
        self._start(added | self.added, tracked_files, after_command=False)
        for top in self.added - added:
            self._drop(top, deleted=False)
        self._sweep_due |= self.added != added
        self.added = added
        if self._retry_due:
            left_out = (path for path, gap in self.gaps.items() if gap in WORTH_RETRYING)
            self._reviewed = {split(path.rstrip("/") + "/")[0] for path in left_out}
        self._sweep_due |= time.monotonic() - self._swept > SWEEP_AFTER_SECONDS
        if not self._rules_differ():
            self._walk_changed()
        if self._rules_differ():  # the walk may have met an edited ignore file
            self._reviewed = set(self._folders)
            self._sweep()
            self._database.run("UPDATE counters SET rules = ?", self._coverage.fingerprint())
        self._retry_due = False
        self._finish()

    def differences(self, tracked_files: frozenset[str]) -> list[Difference]:
        """What a command has changed. This covers what was covered before it.

        Otherwise, a command that edits an ignore file would seem to create or delete files.
        """
        self.load()
        self._start(self.added, tracked_files, after_command=True)
        self._walk_changed()
        self._finish()
        return [difference for difference in self._differences.values() if difference.is_real]

    def known(self, path: str) -> SnapshotEntry | None:
        self.load()
        folder, name = split(path + "/")
        return self._folders.entries(folder).get(name)

    def names_of(self, inode: int) -> list[str]:
        """The covered paths of a file that has hard links."""
        folders = self._folders.with_hard_links
        return [path for path, entry in self._entries_of(folders) if entry.stamp.inode == inode]

    def digests(self) -> set[str]:
        self.load()
        digests = {entry.state.digest for _, entry in self._entries_of(set(self._folders))}
        return digests | Bases(self._database).digests() if self._draft else digests

    @property
    def repositories(self) -> list[str]:
        return [path.rstrip("/") for path, gap in self.gaps.items() if gap == GIT]

    @property
    def left_out(self) -> set[str]:
        """The folders past the limits, or newly unreadable."""
        over_limit = (path for path, gap in self.gaps.items() if gap == OVER_LIMIT)
        return self._closed | {path for path in over_limit if path.endswith("/")}

    def _entries_of(self, folders: set[str]) -> Iterator[tuple[str, SnapshotEntry]]:
        for folder in folders:
            for name, entry in self._folders.entries(folder).items():
                yield folder + name, entry

    def _start(self, tops: set[str], tracked_files: frozenset[str], after_command: bool) -> None:
        self._after_command = after_command
        self._differences: dict[str, Difference] = {}
        self._reviewed = set()
        self._found_hard_link = False
        resumed = self._ran_out_of_time and not after_command
        self._coverage.start({self._root, *tops}, tracked_files, resumed)

    def _finish(self) -> None:
        self._retry_due |= self._coverage.out_of_time
        self._ran_out_of_time |= self._coverage.out_of_time
        self._folders.save()
        self._revision = self._database.value("SELECT revision FROM counters")

    def _rules_differ(self) -> bool:
        return bool(
            self._database.value("SELECT rules FROM counters") != self._coverage.fingerprint()
        )

    def _walk_changed(self) -> None:
        changed = self._watcher.changed()
        # Under a draft's overlay, the user's own changes come with no event.
        is_watched = self._coverage.files >= WATCH_FROM_FILES and not self._draft
        if changed is not None and is_watched and not self._sweep_due:
            always = {"", *self.added, *self._unwatched, *self._folders.with_hard_links}
            self._walk(always | changed | self._reviewed)
            if not self._found_hard_link:
                return
        self._sweep()

    def _sweep(self) -> None:
        self._swept, self._sweep_due = time.monotonic(), False
        self._walk({"", *self.added, *self._folders})

    def _walk(self, folders: set[str]) -> None:
        """Shallow folders first, so that a parent knows what has gone.

        The limits cut off new folders that are ignored, and then the deepest.
        """
        queue = sorted((False, folder.count("/"), folder) for folder in folders)
        queued = set(folders)
        while queue:
            is_ignored, depth, folder = heapq.heappop(queue)
            if not self._is_covered(folder):
                continue
            for child in self._visit(folder, is_ignored):
                if child in self._folders and child in queued:
                    continue
                is_new = child not in self._folders
                ignored = is_new and self._coverage.is_ignored(self._real(child[:-1]), True)
                queued.add(child)
                heapq.heappush(queue, (ignored, depth + 1, child))

    def _is_covered(self, folder: str) -> bool:
        if folder in self._folders:
            return True
        if self._is_top(folder):
            return not self._after_command
        return _is_walked(self.known(folder[:-1]))

    def _is_top(self, folder: str) -> bool:
        return not folder or folder in self.added

    def _visit(self, folder: str, is_ignored: bool) -> list[str]:
        """Update one folder's entries, and give those of its folders that need a visit."""
        try:
            found = self._look_into(folder, is_ignored)
        except NoRoomError:
            self._give_up(folder, IGNORED_OVER_LIMIT if is_ignored else OVER_LIMIT)
            return []
        except OSError:
            if self._after_command and folder in self._folders:
                self._closed.add(folder)  # it stays covered, so that undo can give its mode back
            else:
                self._give_up(folder, UNREADABLE)
            return []
        self._closed.discard(folder)
        if not found:
            return []
        entries = self._folders.entries(folder)
        if any(_edits_rules(name, entries.get(name), found) for name in IGNORE_FILES):
            self._coverage.forget_ignore_files()
            self._database.run("UPDATE counters SET rules = ''")
        for name, info in found.items():
            self._put(folder, name, info and self._entry(folder, name, info, entries.get(name)))
        return [f"{folder}{name}/" for name in found if _is_walked(entries.get(name))]

    def _look_into(self, folder: str, is_ignored: bool) -> Found:
        """The names that may have changed."""
        path = self._real(folder).rstrip("/") or "/"
        descriptor = os.open(path, os.O_RDONLY | os.O_DIRECTORY | os.O_NOFOLLOW)
        try:
            own_info = os.fstat(descriptor)
            summary = self._folders.saved_summary(folder)
            has_same_names = summary and summary.stamp == list(stamp_fields(own_info))
            if not (has_same_names and self._watched.get(folder) == own_info.st_ino):
                self._watch(folder, own_info)
            is_reviewed = folder in self._reviewed
            if (
                summary
                and has_same_names
                and not is_reviewed
                and _is_unchanged(summary, descriptor)
            ):
                return {}

            entries = self._folders.entries(folder)
            names = (
                list(entries) if has_same_names else self._names_in(folder, descriptor, is_ignored)
            )
            found: Found = dict.fromkeys(entries.keys() - names)
            for name in names:
                try:
                    info = os.lstat(name, dir_fd=descriptor)
                except FileNotFoundError:
                    found[name] = None
                    continue
                old = entries.get(name)
                if is_reviewed or not (old and old.settled and old.stamp == stamp_fields(info)):
                    found[name] = info
            self._folders.note_listing(
                folder, FileStamp.of(own_info) if is_settled(own_info) else None
            )
            return found
        finally:
            os.close(descriptor)

    def _watch(self, folder: str, info: os.stat_result) -> None:
        self._watched[folder] = info.st_ino
        if not self._watcher.watch(self._real(folder), folder, info.st_dev):
            self._unwatched.add(folder)

    def _names_in(self, folder: str, descriptor: int, is_ignored: bool) -> list[str]:
        is_new = folder not in self._folders and not self._is_top(folder)
        names = self._coverage.names_in(descriptor, is_new, is_ignored)
        if names is None:
            raise NoRoomError
        prefix = self._real(folder)
        return [name for name in names if prefix + name not in self._passed_over]

    def _entry(
        self, folder: str, name: str, info: os.stat_result, old: SnapshotEntry | None
    ) -> SnapshotEntry:
        path, is_folder = self._real(folder + name), stat.S_ISDIR(info.st_mode)
        is_same_kind = bool(old and old.state.is_folder == is_folder)
        was_stored = bool(old and is_same_kind and not old.state.gap)
        if self._after_command and old and (not old.state.gap or (is_folder and is_same_kind)):
            gap = old.state.gap
        else:
            gap = self._coverage.rule_against(path, is_folder, is_covered=was_stored)
        if not (gap or is_folder):
            if info.st_nlink > 1:  # it can change through another name, in another folder
                self._folders.note_hard_link(folder)
                self._found_hard_link = True
            if old and was_stored and old.settled and old.stamp == stamp_fields(info):
                return old
            if not (old and was_stored and (self._after_command or info.st_size <= old.stamp.size)):
                gap = self._coverage.limit_against(path, info.st_size)
        if gap:
            return self._unstored(folder, name, info, gap)
        return read_entry(path, info, self._database.keep, old)

    def _unstored(self, folder: str, name: str, info: os.stat_result, gap: str) -> SnapshotEntry:
        """An entry by which a change can at least be noticed."""
        path = self._real(folder + name)
        if stat.S_ISDIR(info.st_mode) and not folder and gap in (REBUILDABLE, IGNORED_OVER_LIMIT):
            return unstored_entry(info, gap, sampled_change_times(path))._replace(settled=False)
        return unstored_entry(info, gap)

    def _give_up(self, folder: str, gap: str) -> None:
        """Stop covering a folder. What it held has not been deleted, so that is no difference."""
        self._drop(folder, deleted=False)
        if self._is_top(folder):
            self._closed.add(folder)
            return
        parent, name = split(folder)
        try:
            entry = self._unstored(parent, name, os.lstat(self._real(folder[:-1])), gap)
        except OSError:
            entry = None
        self._put(parent, name, entry)

    def _put(self, folder: str, name: str, new: SnapshotEntry | None) -> None:
        path = folder + name
        if (old := self._folders.entries(folder).get(name)) == new:
            return
        if _is_walked(old) and not _is_walked(new):
            self._drop(path + "/", deleted=True)
        self._folders.put(folder, name, new)
        self._count(path, old, -1)
        self._count(path, new, +1)
        if new and new.state.gap and new.state.is_folder:
            self._watch_uncovered(path + "/")
        if self._is_own_change(path, old) and self._after_command:
            first = self._differences.get(path)
            self._differences[path] = Difference(path, first.old if first else old, new)

    def _is_own_change(self, path: str, old: SnapshotEntry | None) -> bool:
        """A draft sees the user's changes too. Of its own, it notes what they replace."""
        if not (self._draft and (old or self._after_command)):
            return True
        if is_own := self._draft.has_touched(path):
            Bases(self._database).note_first(path, old.state if old else None)
        return is_own

    def _watch_uncovered(self, folder: str) -> None:
        """Its parent holds the only sign of a change in it, so the parent gets the visit."""
        if parent := split(folder)[0]:
            self._watcher.watch(self._real(folder[:-1]), parent)

    def _drop(self, top: str, deleted: bool) -> None:
        pending = [top]
        while pending:
            folder = pending.pop()
            self._watched.pop(folder, None)
            self._unwatched.discard(folder)
            self._closed.discard(folder)
            for name, entry in self._folders.remove(folder).items():
                self._count(path := folder + name, entry, -1)
                if deleted and self._is_own_change(path, entry) and self._after_command:
                    self._differences[path] = Difference(path, entry, None)
                if _is_walked(entry):
                    pending.append(path + "/")

    def _count(self, path: str, entry: SnapshotEntry | None, sign: int) -> None:
        if not entry:
            return
        self._coverage.files += sign
        self._coverage.bytes += sign * entry.stored_bytes
        if entry.state.gap and sign > 0:
            self.gaps[path + "/" * entry.state.is_folder] = entry.state.gap
        elif entry.state.gap:
            del self.gaps[path + "/" * entry.state.is_folder]

    def _real(self, path: str) -> str:
        return path if path.startswith("/") else self._root + path


def _is_unchanged(summary: FolderSummary, descriptor: int) -> bool:
    """This is where a large tree's time goes."""
    names = summary.names.split("/") if summary.names else ()
    try:
        stamps = [stamp_fields(os.lstat(name, dir_fd=descriptor)) for name in names]
    except FileNotFoundError:
        return False
    return hash_of_stamps(stamps) == summary.stamps_hash


def _is_walked(entry: SnapshotEntry | None) -> bool:
    return bool(entry and entry.state.is_folder and not entry.state.gap)


def _edits_rules(name: str, old: SnapshotEntry | None, found: Found) -> bool:
    if name == ".git" or name not in found:
        return False
    info = found[name]
    return (old and old.stamp) != (info and stamp_fields(info))
