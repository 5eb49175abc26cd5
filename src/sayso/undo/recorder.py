"""Works out which call made each change, while several may run, or may have died unfinished."""

import fcntl
import os
import secrets
from collections.abc import Iterable, Iterator, Sequence
from contextlib import AbstractContextManager, ExitStack, contextmanager
from pathlib import Path

from sayso.protocol import Caller
from sayso.settings.moved_folders import follow_folder
from sayso.storage import open_for_append
from sayso.undo.attribution import work_from
from sayso.undo.bases import Bases
from sayso.undo.caveats import OVERLAP, folders_left_out
from sayso.undo.database import Database
from sayso.undo.git.snapshots import GitSnapshots
from sayso.undo.states import Difference, SnapshotEntry, look_at
from sayso.undo.store import OpenCall, Store, Work
from sayso.undo.transaction import Transactions
from sayso.undo.tree import Tree
from sayso.workspace.stamps import stamps_of
from sayso.workspace.workspace import Workspace

GRACE_NS = 300_000_000  # how long after its last heartbeat a call may still have been running


class Lease:
    """A file that is locked while a call's server lives. Its time says when that last was."""

    def __init__(self, path: Path) -> None:
        self.path, self._descriptor = path, open_for_append(path)
        fcntl.flock(self._descriptor, fcntl.LOCK_EX)

    def beat(self) -> None:
        os.utime(self._descriptor)

    def release(self) -> None:
        os.close(self._descriptor)

    @staticmethod
    def end_of(path: Path) -> int | None:
        """The latest time that the holder may have been at work, or None if it still is."""
        with open(open_for_append(path)) as file:
            try:
                fcntl.flock(file, fcntl.LOCK_EX | fcntl.LOCK_NB)
            except BlockingIOError:
                return None
            return os.fstat(file.fileno()).st_mtime_ns + GRACE_NS


class Recorder:
    """All servers share one snapshot. What differs from it is the work of the commands that are
    open, or, when none is, of the user."""

    def __init__(self, workspace: Workspace, path: Path) -> None:
        self.workspace, self.database = workspace, Database(path)
        self.store = Store(self.database)
        self.tree = Tree(workspace, self.database)
        self.repositories = GitSnapshots(workspace.root, self.database)
        self.transactions = Transactions(
            workspace.root, self.database, self.tree, self.repositories
        )
        self._leases = path.with_name("running")

    def begin(self, caller: Caller, file: Path | None) -> Lease:
        with ExitStack() as on_failure:
            with self.caught_up() as command_running:
                has_hard_link = file and file.is_file() and file.stat().st_nlink > 1
                if not file or has_hard_link:
                    self.tree.load()
                    if not (command_running and self._added_folders() <= self.tree.added):
                        self.refresh()
                paths = self._touched_by_edit(file) if file else self._edited_but_uncovered(caller)
                files = {path: self._look(path) for path in paths}
                lease = Lease(self._leases / (name := secrets.token_hex(6)))
                on_failure.callback(lease.release)
                began_ns = lease.path.stat().st_mtime_ns  # by the clock that stamps files
                turn = caller.turn or name
                call = OpenCall(name, caller.conversation, turn, began_ns, files, not file)
                self.store.open_call(call)
            on_failure.pop_all()
        return lease

    def finish(self, lease: Lease, caveats: Sequence[str]) -> list[str]:
        """Give the paths that the call changed.

        If this fails, the call is left as if its server had died, and is recorded later.
        """
        try:
            with self._transaction():
                self.transactions.take_back_unfinished()
                changed = self._record_open_calls(lease.path.name, caveats)
                self.store.tidy(lambda: self.tree.digests().union(self.repositories.digests()))
            lease.path.unlink(missing_ok=True)
        finally:
            lease.release()
        return changed

    @contextmanager
    def caught_up(self, may_finish_restore: bool = False) -> Iterator[bool]:
        """Hold the store, with every change so far recorded. Gives whether a command is running.

        An undo or a redo that was cut off is taken back, unless the body may finish it.
        """
        with self._transaction():
            if not may_finish_restore:
                self.transactions.take_back_unfinished()
            if not self.transactions.has_unfinished():
                self._record_open_calls()
            yield any(call.is_command for call in self.store.open_calls())

    def uncovered(self, near: Iterable[Path]) -> dict[str, str]:
        """Each path that a snapshot now leaves out, with the reason. A folder's ends in a slash.

        If all of `near` are files that are stored as they stand, it saves the look, and gives none.
        """
        with self.caught_up() as command_running:
            if all(map(self._is_stored, near)):
                return {}
            if not command_running:
                self.refresh()
            return dict(self.tree.gaps)

    def refresh(self) -> None:
        """Take in all that has changed, as nobody's work."""
        self.tree.load()
        added = self._added_folders()
        if any(call.is_command for call in self.store.open_calls()):
            added = _outermost(added | self.tree.added)  # another server may have added others
        self.repositories.refresh(known := self.tree.repositories)
        self.tree.refresh(added, tracked := self.repositories.tracked_build_files())
        if self.tree.repositories != known:
            self.repositories.refresh(self.tree.repositories)
            if self.repositories.tracked_build_files() != tracked:
                self.tree.refresh(added, self.repositories.tracked_build_files())

    def close(self) -> None:
        self.database.close()
        self.tree.close()

    def real_path(self, path: str) -> str:
        return os.path.join(self.workspace.root, path)

    def _transaction(self) -> AbstractContextManager[None]:
        """Another folder may have taken the workspace's path, even while this server runs."""
        if not self.workspace.settings.draft:
            follow_folder(self.workspace.settings.state, self.workspace.root)
        return self.database.transaction(self.tree.forget)

    def _added_folders(self) -> set[str]:
        root = self.workspace.root
        outside = (folder for folder in self.workspace.added if not folder.is_relative_to(root))
        return _outermost({os.path.join(folder, "") for folder in outside})

    def _look(self, path: str) -> SnapshotEntry | None:
        return look_at(self.real_path(path), self.database.keep)

    def _touched_by_edit(self, file: Path) -> list[str]:
        """The file, the folders that will be made for it, and its other names."""
        new_folders = (folder for folder in file.parents if not folder.exists())
        paths = [self.workspace.shown(path) for path in (file, *new_folders)]
        if file.is_file() and (info := file.stat()).st_nlink > 1:
            paths += self.tree.names_of(info.st_ino)
        return paths

    def _edited_but_uncovered(self, caller: Caller) -> list[str]:
        """A command must not break the record of a file that its turn has edited."""
        turns = self.store.turns(caller.conversation)
        own = [turn for turn in turns if turn.turn == caller.turn and not turn.undone]
        stored = {
            change.path
            for change in self.store.work(own).changes
            if change.after and not change.gap
        }
        return [path for path in stored if not self._is_covered(path)]

    def _is_stored(self, file: Path) -> bool:
        entry = self.tree.known(self.workspace.shown(file))
        if not entry or entry.state.gap or entry.state.is_folder:
            return False
        return stamps_of(file) == [entry.stamp]

    def _is_covered(self, path: str) -> bool:
        entry = self.tree.known(path)
        return bool(entry and not entry.state.gap)

    def _record_open_calls(self, finished: str = "", caveats: Sequence[str] = ()) -> list[str]:
        """Close the calls that are over, and give the paths that the `finished` one changed."""
        calls = self.store.open_calls()
        ends = {call.id: Lease.end_of(self._leases / call.id) for call in calls}
        # The one that has just finished, or else a live one, is the likeliest author.
        commands = (call for call in calls if call.is_command)
        author = max(commands, key=lambda c: (c.id == finished, not ends[c.id]), default=None)
        changed: list[str] = []
        for call in sorted(calls, key=lambda call: call is not author):
            works = self._work_of_command(call, calls, ends[call.id]) if call is author else []
            if call.id == finished or ends[call.id]:
                works.append(self._work_on_named_files(call, ends[call.id]))
                if call.is_command and self.tree.left_out:
                    works.append(Work(caveats=[folders_left_out(self.tree.left_out)]))
                self.store.close_call(call)
            if call.id == finished:
                works.append(Work(caveats=caveats))
                changed = sorted({change.path for work in works for change in work.changes})
            for work in works:
                self.store.record(call.conversation, call.turn, work)
        if dead := [name for name, end_ns in ends.items() if end_ns]:
            self.database.commit_to_disk()  # until then, a lease's time is still needed
            for name in dead:
                (self._leases / name).unlink(missing_ok=True)
        return changed

    def _work_of_command(
        self, call: OpenCall, calls: list[OpenCall], end_ns: int | None
    ) -> list[Work]:
        claimed = {path for each in calls for path in each.files}
        differences = self.tree.differences(self.repositories.tracked_build_files())
        files = work_from([d for d in differences if d.path not in claimed], call.began_ns, end_ns)
        git = self.repositories.work_of_command(self.tree.repositories, end_ns)
        has_company = any(each.is_command and each.turn != call.turn for each in calls)
        is_in_doubt = has_company and (files.changes or git.git)
        return [files, git, Work(caveats=[OVERLAP] if is_in_doubt else [])]

    def _work_on_named_files(self, call: OpenCall, end_ns: int | None) -> Work:
        differences = [Difference(path, old, self._look(path)) for path, old in call.files.items()]
        for path, old, new in differences:
            if self.workspace.settings.draft and (old and old.stamp) != (new and new.stamp):
                Bases(self.database).note_first(path, old.state if old else None)
        return work_from([each for each in differences if each.is_real], call.began_ns, end_ns)


def _outermost(folders: set[str]) -> set[str]:
    return {one for one in folders if not any(one.startswith(other) for other in folders - {one})}
