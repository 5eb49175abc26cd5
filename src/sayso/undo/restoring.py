"""Carries out a plan. Each step looks before it acts, so a plan that was cut off can run again."""

import errno
import os
import stat
from collections.abc import Callable
from contextlib import suppress
from pathlib import Path

from sayso.filesystem.atomic import is_half_overwritten, overwrite_bytes, replace_bytes
from sayso.undo.planning import CHANGED_SINCE, NAME_TAKEN, RestorePlan
from sayso.undo.states import Change, Move, PathState, SnapshotEntry, has_real_folder

HOLDS_MORE = "it holds other files"
FOLDER_GONE = "its folder is gone, or is now a link"
NO_ROOM = (errno.ENOSPC, errno.EDQUOT)
# These stop the whole plan, to be finished later. Any other error is one path's conflict.
PASSING_ERRORS = (
    *(*NO_ROOM, errno.EFBIG, errno.EIO),
    *(errno.EMFILE, errno.ENFILE, errno.ENOMEM, errno.EINTR),
)


class Restoration:
    """Brings the workspace's paths to a plan's states, and takes what it cannot out of the plan."""

    def __init__(
        self,
        root: str,
        look: Callable[[str], SnapshotEntry | None],
        contents: Callable[[str], bytes],
        temporary_name: str,
    ) -> None:
        self._root, self._look, self._contents = root, look, contents
        self._temporary_name = temporary_name

    def apply(self, plan: RestorePlan) -> None:
        for move in list(plan.renames):
            try:
                self._rename(move)
            except OSError as error:
                _note_failure(plan, Change.now(move.source, None, None), error)
                plan.renames.remove(move)
        for folder in {os.path.dirname(self._real(step.path)) for step in plan.steps}:
            with suppress(FileNotFoundError, NotADirectoryError, PermissionError):
                if os.path.lexists(leftover := os.path.join(folder, self._temporary_name)):
                    os.unlink(leftover)

        steps = sorted(plan.steps, key=lambda step: step.path)
        steps = self._each(plan, steps[::-1], self._clear)
        steps = self._each(plan, steps[::-1], self._create)
        steps = self._each(plan, steps[::-1], self._set_folder_mode)  # last: it may forbid writing
        plan.steps = steps[::-1]

    def _each(
        self, plan: RestorePlan, steps: list[Change], act: Callable[[Change], None]
    ) -> list[Change]:
        """Give the steps that succeed."""
        done = []
        for step in steps:
            try:
                act(step)
                done.append(step)
            except OSError as error:
                _note_failure(plan, step, error)
                if step.before and step.before.is_folder and error.errno == errno.ENOTEMPTY:
                    self._set_folder_mode(step._replace(after=step.before))
        return done

    def _rename(self, move: Move) -> None:
        source, target = self._look(move.source), self._look(move.target)
        if target and not source:
            return
        if target:
            raise OSError(0, NAME_TAKEN)
        # A file may have another inode by now, from a later step of this plan.
        if not source or (source.state.is_folder and source.stamp.inode != move.inode):
            raise OSError(0, CHANGED_SINCE)
        self._make_folder(os.path.dirname(self._real(move.target)))
        if source.state.is_folder:
            _open_folder(self._real(move.source))
        os.rename(self._opened(move.source), self._opened(move.target))

    def _make_folder(self, folder: str) -> None:
        if not os.path.lexists(folder):
            self._make_folder(os.path.dirname(folder))
            os.mkdir(self._opened(folder), 0o700)

    def _clear(self, step: Change) -> None:
        """Remove what cannot be turned into the wanted state where it stands."""
        found = step.before
        if not (found and _needs_clearing(step) and (now := self._look(step.path))):
            return
        if now.state.has_contents_of(found):
            (os.rmdir if found.is_folder else os.unlink)(self._opened(step.path))
        elif not now.state.has_contents_of(step.after):
            raise OSError(0, CHANGED_SINCE)

    def _create(self, step: Change) -> None:
        if not (wanted := step.after):
            return
        entry = self._look(step.path)
        if entry and entry.state.has_contents_of(wanted):
            if stat.S_ISREG(wanted.mode) and entry.state.mode != wanted.mode:
                os.chmod(self._real(step.path), stat.S_IMODE(wanted.mode))
        elif self._is_ready(step, entry.state if entry else None):
            self._write(self._opened(step.path), wanted)
        else:
            raise OSError(0, CHANGED_SINCE)

    def _is_ready(self, step: Change, now: PathState | None) -> bool:
        """Whether the path is as the plan found it, or as far as an earlier try had got."""
        found, wanted = step.before, step.after
        if not (found and wanted) or _needs_clearing(step):
            return now is None
        if not (now and stat.S_ISREG(now.mode)) or now.gap:
            return False
        return now.has_contents_of(found) or is_half_overwritten(
            Path(self._real(step.path)).read_bytes(),
            self._contents(found.digest),
            self._contents(wanted.digest),
        )

    def _write(self, path: str, wanted: PathState) -> None:
        mode = stat.S_IMODE(wanted.mode)
        if wanted.is_folder:
            os.mkdir(path, 0o700)
        elif stat.S_ISLNK(wanted.mode):
            os.symlink(self._contents(wanted.digest), path)
        else:
            self._write_file(Path(path), self._contents(wanted.digest), mode)

    def _write_file(self, path: Path, data: bytes, mode: int) -> None:
        if path.exists() and not os.access(path, os.W_OK):
            os.chmod(path, mode | stat.S_IRUSR | stat.S_IWUSR)  # to write it in place
        try:
            replace_bytes(path, data, mode, self._temporary_name)
        except OSError as error:
            if error.errno not in NO_ROOM or not path.exists():
                raise
            overwrite_bytes(path, data)  # there may be room for one version, if not for two
            os.chmod(path, mode)

    def _set_folder_mode(self, step: Change) -> None:
        if step.after and step.after.is_folder:
            os.chmod(self._real(step.path), stat.S_IMODE(step.after.mode))

    def _opened(self, path: str) -> str:
        """The real path, in a folder that can be written. A later step gives that its mode."""
        real_path = self._real(path)
        if not has_real_folder(real_path):
            raise OSError(0, FOLDER_GONE)
        _open_folder(os.path.dirname(real_path))
        return real_path

    def _real(self, path: str) -> str:
        return os.path.join(self._root, path)


def _open_folder(folder: str) -> None:
    if not os.access(folder, os.W_OK | os.X_OK):
        os.chmod(folder, stat.S_IMODE(os.stat(folder).st_mode) | stat.S_IRWXU)


def _needs_clearing(step: Change) -> bool:
    found, wanted = step.before, step.after
    if not (found and wanted) or stat.S_IFMT(found.mode) != stat.S_IFMT(wanted.mode):
        return True
    return not (found.is_folder or (stat.S_ISREG(found.mode) and step.in_place))


def _note_failure(plan: RestorePlan, step: Change, error: OSError) -> None:
    if error.errno in PASSING_ERRORS:
        raise error
    plan.withhold(step.path, step.after)
    if error.errno != errno.ENOTEMPTY:
        plan.conflicts[step.path] = error.strerror or str(error)
        return
    inside = step.path + "/"
    is_explained = any(path.startswith(inside) for path in (*plan.uncovered, *plan.conflicts))
    if step.after or not is_explained:
        plan.conflicts[step.path] = HOLDS_MORE
