"""What a draft has changed, and the real folder does not have from it yet."""

import hashlib
import os
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path

from sayso.drafts.caches import CacheFinder
from sayso.filesystem.draft_view import view_of
from sayso.filesystem.git_places import history_folders
from sayso.protocol import UsageError
from sayso.undo.bases import Bases
from sayso.undo.checkpoints import STORE, Checkpoints
from sayso.undo.database import Database
from sayso.undo.states import Change, PathState, folders_above, is_within, look_at
from sayso.workspace.workspace import Workspace

CACHE = "caches or build output"
REPOSITORY = "git's own folders"


class DraftChanges:
    """Read by the real folder's server. Each change goes from its base to the draft's version."""

    def __init__(self, workspace: Workspace, draft: Path, named: Sequence[str] = ()) -> None:
        """With `named`, only those paths count, and they do even if they are caches."""
        self.root, self.draft = workspace.root, draft
        self.view = view_of(workspace.root, draft)
        self.contents: dict[str, bytes] = {}  # by digest
        self.left_out: dict[str, str] = {}  # each path, with the reason
        self._named = {_as_recorded(workspace, name) for name in named}
        self._above_named = {folder for name in self._named for folder in folders_above(name)}
        self._caches = CacheFinder(workspace, self.view)
        self._histories = {workspace.shown(folder) for folder in history_folders(self.root)}
        with self._stored_bases() as (bases, database):
            turns = bases.turns()
            undone = _undone(workspace, turns)
            self.was_applied = bool(turns - {turn for turn, _ in undone})
            self._bases = bases.in_force(undone)
            found = map(self._change_of, sorted(self.view.touched(self._skips)))
            self.changes = [change for change in found if change and self._is_asked(change.path)]
            for change in self.changes:
                if change.before and change.before.digest not in self.contents:
                    self.contents[change.before.digest] = database.contents(change.before.digest)
        changed = {up for c in self.changes for up in (c.path, *folders_above(c.path))}
        if unknown := sorted(self._named - changed - self.left_out.keys() - {"."}):
            raise UsageError(
                f"Draft {draft.name} has no change to {unknown[0]}. "
                f"`sayso drafts diff {draft.name}` shows what it has."
            )

    def real(self, path: str) -> PathState | None:
        """What the real folder holds now."""
        return self._state_at(os.path.join(self.root, path))

    def own(self, path: str) -> PathState | None:
        found = self.view.find(path)
        return self._state_at(found) if found else None

    def bytes_of(self, state: PathState | None) -> bytes:
        return self.contents.get(state.digest, b"") if state else b""

    def file_with(self, mode: int, data: bytes) -> PathState:
        digest = hashlib.sha256(data).hexdigest()
        self.contents[digest] = data
        return PathState(mode, digest)

    def advance_bases(self, states: dict[str, PathState | None], turn: str = "") -> None:
        with self._stored_bases() as (bases, database):
            for path, state in states.items():
                bases.advance(path, state, turn)
                if state and not state.is_folder:
                    database.keep(state.digest, self.bytes_of(state))

    def pin_bases(self, changes: Sequence[Change]) -> None:
        """A base that was never recorded is read from the real folder, which is about to change."""
        self.advance_bases({c.path: c.before for c in changes if not self._has_base(c.path)})

    @contextmanager
    def _stored_bases(self) -> Iterator[tuple[Bases, Database]]:
        database = Database(self.draft / STORE)
        try:
            with database.transaction(lambda: None):
                yield Bases(database), database
        finally:
            database.close()

    def _is_asked(self, path: str) -> bool:
        return not self._named or "." in self._named or is_within(path, self._named)

    def _skips(self, path: str) -> bool:
        if not path or (path in self._above_named and ".git" not in path.split("/")):
            return False
        if path == ".git" or path in self._histories or not self._is_asked(path):
            return True
        if os.path.basename(path) == ".git":
            self.left_out[path] = REPOSITORY
            return True
        folder = os.path.dirname(path)
        goes_with_folder = bool(folder) and not os.path.isdir(self.view.find(folder) or "")
        if path in self._named or goes_with_folder or not self._caches.is_cache(path):
            return False
        self.left_out[path] = CACHE
        return True

    def _change_of(self, path: str) -> Change | None:
        own = self.own(path)
        base = self._bases[path] if self._has_base(path) else self._unrecorded_base(path, own)
        if base == own:
            return None
        if gap := next((state.gap for state in (own, base) if state and state.gap), ""):
            self.left_out[path] = gap
            return None
        return Change.now(path, base, own)

    def _has_base(self, path: str) -> bool:
        """Snapshots leave out some files, and miss what a background command creates."""
        base = self._bases.get(path)
        return path in self._bases and not (base and base.gap)

    def _unrecorded_base(self, path: str, own: PathState | None) -> PathState | None:
        """The real path, unless the user has changed it since the draft began."""
        real = look_at(os.path.join(self.root, path), self.contents.__setitem__)
        if not real:
            return None
        if real.stamp.changed_ns <= self.view.layout.began_ns:
            return real.state
        if real.state.is_folder:
            return own if own and own.is_folder else real.state
        return None  # so a deletion leaves it alone, and any other change conflicts

    def _state_at(self, path: str) -> PathState | None:
        entry = look_at(path, self.contents.__setitem__)
        return entry.state if entry else None


def _as_recorded(workspace: Workspace, name: str) -> str:
    return workspace.shown(Path(os.path.normpath(workspace.root / os.path.expanduser(name))))


def _undone(workspace: Workspace, turns: set[str]) -> set[tuple[str, str]]:
    """Catching up also takes back an apply that was cut off, which no merge must start from."""
    checkpoints = workspace.part(Checkpoints)
    if not checkpoints.database.exists():
        return set()
    recorder = checkpoints.recorder()
    with recorder.caught_up():
        undone = [each for each in recorder.store.turns() if each.undone and each.turn in turns]
        return {(each.turn, c.path) for each in undone for c in recorder.store.work([each]).changes}
