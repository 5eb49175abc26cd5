"""Works out which call made each change, while several may run, or may have died unfinished."""

import fcntl
import os
import secrets
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from pathlib import Path

from sayso.protocol import Caller
from sayso.storage import open_for_append
from sayso.undo.states import AFTER_CRASH, GIT, MOVED_IN, Change, Difference, look_at
from sayso.undo.store import OpenCall, Store
from sayso.undo.tree import Tree
from sayso.workspace.workspace import Workspace

GRACE_NS = 300_000_000  # how long after its last heartbeat a call may still have been running

BACKGROUND = "What a background command changed after it had started."
OVERLAP = "Another turn's command ran at the same time, so a change may be counted with either."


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

    def __init__(self, workspace: Workspace, database: Path) -> None:
        self.workspace, self.store = workspace, Store(database)
        self.tree = Tree(workspace, self.store)
        self._leases = database.with_name("running")

    def begin(self, caller: Caller, file: Path | None) -> Lease:
        with ExitStack() as on_failure:
            with self.caught_up() as running:
                paths = [file, *(up for up in file.parents if not up.exists())] if file else []
                files = {self.workspace.shown(p): look_at(str(p), self.store.keep) for p in paths}
                if not (file or running):
                    self.tree.scan(after_command=False)
                lease = Lease(self._leases / (name := secrets.token_hex(6)))
                on_failure.callback(lease.release)
                began = lease.path.stat().st_mtime_ns  # by the clock that stamps files
                turn = caller.turn or name
                self.store.open_call(OpenCall(name, caller.conversation, turn, began, files))
            on_failure.pop_all()
        return lease

    def finish(self, lease: Lease, leaves_process: bool) -> None:
        """If this fails, the call is left as if its server had died, and is recorded later."""
        try:
            with self.caught_up(lease.path.name, leaves_process):
                self.store.tidy()
        finally:
            lease.release()

    @contextmanager
    def caught_up(self, finished: str = "", leaves_process: bool = False) -> Iterator[bool]:
        """Hold the store, with every change so far recorded. Gives whether a command is running."""
        with self.store.transaction(self.tree.forget):
            calls = self.store.open_calls()
            ends = {call.id: Lease.end_of(self._leases / call.id) for call in calls}
            over = [call for call in calls if call.id == finished or ends[call.id]]
            if commands := [call for call in calls if not call.files]:
                # The one that has just finished, or else a live one, is the likeliest author.
                author = max(commands, key=lambda call: (call.id == finished, not ends[call.id]))
                self._record_command(author, calls, ends[author.id])
            for call in over:
                caveat = self._caveat(call, leaves_process and call.id == finished)
                self.store.record(call, self._file_changes(call, ends[call.id]), caveat)
                self.store.close_call(call)
            yield any(call not in over for call in commands)
        for call in over:
            (self._leases / call.id).unlink(missing_ok=True)

    def close(self) -> None:
        self.store.close()
        self.tree.close()

    def real_path(self, path: str) -> str:
        return os.path.join(self.workspace.root, path)

    def _record_command(self, author: OpenCall, calls: list[OpenCall], end: int | None) -> None:
        claimed = {path for call in calls for path in call.files}
        differences = [d for d in self.tree.scan(after_command=True) if d.path not in claimed]
        moved_in = _moved_in(differences, author.began_ns)
        changes = [
            d.as_change(MOVED_IN if d.path in moved_in else _lateness(d, end)) for d in differences
        ]
        others = [call for call in calls if not call.files and call.turn != author.turn]
        self.store.record(author, changes, OVERLAP if changes and others else "")

    def _file_changes(self, call: OpenCall, end: int | None) -> list[Change]:
        differences = (
            Difference(path, old, look_at(self.real_path(path), self.store.keep))
            for path, old in call.files.items()
        )
        return [d.as_change(_lateness(d, end)) for d in differences if d.is_real]

    def _caveat(self, call: OpenCall, leaves_process: bool) -> str:
        if leaves_process:
            return BACKGROUND
        if call.files or not self.tree.left_out:
            return ""
        folders = sorted(self.tree.left_out, key=lambda folder: (folder.count("/"), folder))
        more = f" and {len(folders) - 5:,} more" if len(folders) > 5 else ""
        named = ", ".join(folder or "./" for folder in folders[:5])
        return f"What commands changed in folders too big or closed to snapshot: {named}{more}."


def _lateness(difference: Difference, end: int | None) -> str:
    new = difference.new
    return (
        AFTER_CRASH
        if end and new and not new.state.is_folder and new.stamp.changed_ns > end
        else ""
    )


def _moved_in(differences: list[Difference], began_ns: int) -> set[str]:
    """Old files that turned up while something uncovered changed. Undo must not delete them, as
    it could not put them back where they came from."""
    if not any(
        old and old.state.gap not in ("", GIT) and (old.state.is_folder or not new)
        for _, old, new in differences
    ):
        return set()
    covered = {old.stamp.inode for _, old, _ in differences if old and not old.state.gap}
    return {
        path
        for path, _, new in differences
        if new and not new.state.is_folder
        if new.stamp.modified_ns < began_ns and new.stamp.inode not in covered
    }
