"""The last snapshot of the workspace, which each new one brings up to date."""

import heapq
import os
import time

from sayso.filesystem.draft_view import view_of
from sayso.filesystem.ignores import IGNORE_FILES
from sayso.undo.bases import Bases
from sayso.undo.coverage import Coverage
from sayso.undo.database import Database
from sayso.undo.folder_reader import FolderReader, Found, NoRoomError
from sayso.undo.folders import Folders, split
from sayso.undo.states import (
    GIT,
    IGNORED_OVER_LIMIT,
    OVER_LIMIT,
    UNREADABLE,
    Difference,
    SnapshotEntry,
)
from sayso.undo.watcher import Watcher
from sayso.workspace.stamps import stamp_fields
from sayso.workspace.workspace import Workspace

# The watcher misses writes through a memory map or a new hard link. So it is not asked in a small
# tree, where checking every file costs little, nor once the last such check has grown old.
WATCH_FROM_FILES = 300
SWEEP_AFTER_SECONDS = 60.0
WORTH_RETRYING = (OVER_LIMIT, IGNORED_OVER_LIMIT, UNREADABLE)


class Tree:
    """What each covered path held when it was last looked at."""

    def __init__(self, workspace: Workspace, database: Database) -> None:
        self._workspace = workspace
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
        folders, keep = self._folders, self._database.keep
        self._reader = FolderReader(self._workspace, folders, self._coverage, self._watcher, keep)
        self._coverage.forget_ignore_files()
        self.gaps = folders.gaps
        self.added = {f for f in folders if f.startswith("/") and split(f)[0] not in folders}
        self._closed: set[str] = set()  # folders that a command made unreadable, or a whole top
        self._sweep_due = self._retry_due = True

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
        linked = self._folders.paths_in(self._folders.with_hard_links)
        return [path for path, entry in linked if entry.stamp.inode == inode]

    def digests(self) -> set[str]:
        self.load()
        digests = {entry.state.digest for _, entry in self._folders.paths_in(self._folders)}
        return digests | Bases(self._database).digests() if self._draft else digests

    @property
    def repositories(self) -> list[str]:
        return [path.rstrip("/") for path, gap in self.gaps.items() if gap == GIT]

    @property
    def left_out(self) -> set[str]:
        """The folders past the limits, or newly unreadable."""
        over_limit = (path for path, gap in self.gaps.items() if gap == OVER_LIMIT)
        return self._closed | {path for path in over_limit if path.endswith("/")}

    def _start(self, tops: set[str], tracked_files: frozenset[str], after_command: bool) -> None:
        self._after_command = after_command
        self._differences: dict[str, Difference] = {}
        self._reviewed = set()
        self._reader.found_hard_link = False
        resumed = self._ran_out_of_time and not after_command
        self._coverage.start(
            {self._reader.real_path(""), *tops}, self._folders, tracked_files, resumed
        )

    def _finish(self) -> None:
        self._retry_due |= self._coverage.out_of_time
        self._ran_out_of_time |= self._coverage.out_of_time
        self._folders.save()
        self._revision = self._database.value("SELECT revision FROM counters")

    def _rules_differ(self) -> bool:
        stored: str = self._database.value("SELECT rules FROM counters")
        return stored != self._coverage.fingerprint()

    def _walk_changed(self) -> None:
        changed = self._watcher.changed()
        # Under a draft's overlay, the user's own changes come with no event.
        is_watched = self._folders.name_count >= WATCH_FROM_FILES and not self._draft
        if changed is not None and is_watched and not self._sweep_due:
            always = {"", *self.added, *self._reader.unwatched, *self._folders.with_hard_links}
            self._walk(always | changed | self._reviewed)
            if not self._reader.found_hard_link:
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
                is_new, real_path = child not in self._folders, self._reader.real_path(child[:-1])
                ignored = is_new and self._coverage.is_ignored(real_path, is_folder=True)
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
        is_new = folder not in self._folders and not self._is_top(folder)
        try:
            found = self._reader.look_into(folder, is_new, is_ignored, folder in self._reviewed)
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
            entry = self._reader.entry(folder, name, info, self._after_command) if info else None
            self._put(folder, name, entry)
        return [f"{folder}{name}/" for name in found if _is_walked(entries.get(name))]

    def _give_up(self, folder: str, gap: str) -> None:
        """Stop covering a folder. What it held has not been deleted, so that is no difference."""
        self._drop(folder, deleted=False)
        if self._is_top(folder):
            self._closed.add(folder)
            return
        parent, name = split(folder)
        try:
            info = os.lstat(self._reader.real_path(folder[:-1]))
            entry = self._reader.unstored(parent, name, info, gap)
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

    def _drop(self, top: str, deleted: bool) -> None:
        pending = [top]
        while pending:
            folder = pending.pop()
            self._reader.forget(folder)
            self._closed.discard(folder)
            for name, entry in self._folders.remove(folder).items():
                path = folder + name
                if deleted and self._is_own_change(path, entry) and self._after_command:
                    self._differences[path] = Difference(path, entry, None)
                if _is_walked(entry):
                    pending.append(path + "/")


def _is_walked(entry: SnapshotEntry | None) -> bool:
    return bool(entry and entry.state.is_folder and not entry.state.gap)


def _edits_rules(name: str, old: SnapshotEntry | None, found: Found) -> bool:
    if name == ".git" or name not in found:
        return False
    info = found[name]
    return (old and old.stamp) != (info and stamp_fields(info))
