"""Takes a turn's changes back, or makes them again, and leaves everyone else's work alone."""

import errno
import os
import stat
from collections import defaultdict
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass, field
from pathlib import Path

from sayso.filesystem.atomic import replace_bytes
from sayso.undo.recorder import Recorder
from sayso.undo.states import Change, PathState, has_real_folder, look_at

CHANGED_SINCE = "someone else has changed it"
HOLDS_MORE = "it holds other files"
FOLDER_GONE = "its folder is gone, or is now a link"


@dataclass
class RestoreOutcome:
    """What an undo or a redo changed, and what it left as it was."""

    restored: list[Change] = field(default_factory=list)
    conflicts: dict[str, str] = field(default_factory=dict)  # each path, with the reason
    uncovered: dict[str, str] = field(default_factory=dict)


def reversed_changes(changes: list[Change]) -> list[Change]:
    return [change._replace(before=change.after, after=change.before) for change in changes[::-1]]


class Restoration:
    def __init__(self, recorder: Recorder) -> None:
        self._recorder, self._outcome = recorder, RestoreOutcome()

    def apply(self, changes: list[Change]) -> RestoreOutcome:
        """Make each change whose path is as that change found it."""
        by_path: dict[str, list[Change]] = defaultdict(list)
        for change in changes:
            by_path[change.path].append(change)
        # All is planned before anything is written, since hard links change together.
        plans = {path: self._plan(by_path[path]) for path in sorted(by_path, reverse=True)}
        steps = self._each([step for step in plans.values() if step], self._clear)
        # Where the disk ignores case, `a` seemed to be there until `A` was cleared.
        steps += filter(None, (self._plan(by_path[path]) for path in plans if not plans[path]))
        steps = self._each(sorted(steps, key=lambda step: step.path), self._create)
        steps = self._each(steps[::-1], self._set_folder_mode)  # last, as it may forbid writing
        self._outcome.restored = steps[::-1]
        return self._outcome

    def _plan(self, changes: list[Change]) -> Change | None:
        path, recorder = changes[0].path, self._recorder
        now = look_at(recorder.real_path(path), lambda *_: None, recorder.tree.known(path))
        found = now.state if now else None
        step = Change(path, found, found, True, changes[-1].at)
        for change in changes:
            if step.is_continued_by(change) and not change.gap:
                step = step.joined(change)
        self._outcome.conflicts.pop(path, None)
        if step.after != changes[-1].after:
            if gap := next((change.gap for change in changes if change.gap), ""):
                self._outcome.uncovered[path] = gap
            else:
                self._outcome.conflicts[path] = CHANGED_SINCE
        return step if step.before != step.after else None

    def _each(self, steps: list[Change], act: Callable[[str, Change], None]) -> list[Change]:
        """Give the steps that succeed."""
        done = []
        for step in steps:
            try:
                act(self._recorder.real_path(step.path), step)
                done.append(step)
            except OSError as error:
                self._note_failure(step, error)
        return done

    def _note_failure(self, step: Change, error: OSError) -> None:
        outcome, inside = self._outcome, step.path + "/"
        if error.errno != errno.ENOTEMPTY:
            outcome.conflicts[step.path] = error.strerror or str(error)
        elif step.after or not any(
            path.startswith(inside) for path in (*outcome.uncovered, *outcome.conflicts)
        ):
            outcome.conflicts[step.path] = HOLDS_MORE

    def _clear(self, path: str, step: Change) -> None:
        """Remove what cannot be turned into the wanted state where it stands."""
        found, wanted = step.before, step.after
        if not found:
            return
        if wanted and stat.S_IFMT(wanted.mode) == stat.S_IFMT(found.mode):
            # Writing into a file that was linked in would change its other names too.
            is_own = step.in_place or os.lstat(path).st_nlink == 1
            if found.is_folder or (stat.S_ISREG(found.mode) and is_own):
                return
        with _folder_opened(path):
            (os.rmdir if found.is_folder else os.unlink)(path)

    def _create(self, path: str, step: Change) -> None:
        if not (wanted := step.after):
            return
        with _folder_opened(path):
            if not wanted.is_folder:
                self._write(path, step.before, wanted)
            elif not (step.before and step.before.is_folder):
                os.mkdir(path, 0o700)

    def _write(self, path: str, found: PathState | None, wanted: PathState) -> None:
        contents, mode = self._recorder.store.contents(wanted), stat.S_IMODE(wanted.mode)
        if stat.S_ISLNK(wanted.mode):
            os.symlink(contents, path)
        elif os.path.islink(path):
            raise OSError(0, CHANGED_SINCE)
        elif found and found.digest == wanted.digest and os.path.exists(path):
            os.chmod(path, mode)
        else:
            if os.path.exists(path) and not os.access(path, os.W_OK):
                os.chmod(path, mode | stat.S_IRUSR | stat.S_IWUSR)  # to write it in place
            replace_bytes(Path(path), contents, mode)

    def _set_folder_mode(self, path: str, step: Change) -> None:
        if step.after and step.after.is_folder:
            os.chmod(path, stat.S_IMODE(step.after.mode))


@contextmanager
def _folder_opened(path: str) -> Iterator[None]:
    """Check that no link leads elsewhere, and get past a folder that a command left read-only."""
    if not has_real_folder(path):
        raise OSError(0, FOLDER_GONE)
    folder = os.path.dirname(path)
    if os.access(folder, os.W_OK | os.X_OK):
        yield
        return
    mode = stat.S_IMODE(os.stat(folder).st_mode)
    os.chmod(folder, mode | stat.S_IRWXU)
    try:
        yield
    finally:
        os.chmod(folder, mode)
