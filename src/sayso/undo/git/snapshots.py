"""The last known state of each repository that the workspace holds, or lies in."""

import json
import os
from collections.abc import Iterable, Iterator
from contextlib import suppress
from pathlib import Path

from sayso.filesystem.git_places import repository_top
from sayso.protocol import as_json
from sayso.undo.caveats import GIT_AFTER_CRASH, OUTSIDE, PUSHED, REFTABLE
from sayso.undo.database import Database
from sayso.undo.git.folder import REMOTES, GitFolder, GitRefusal
from sayso.undo.git.index import StoredIndexes
from sayso.undo.git.states import INDEX, GitChange, GitState, digests_in
from sayso.undo.rebuildable import REBUILDABLE_PATTERNS
from sayso.undo.states import is_settled
from sayso.undo.store import Work
from sayso.workspace.executables import trusted_path
from sayso.workspace.stamps import stamp_fields


class GitSnapshots:
    """Reads a repository again only when the stamps of its files differ."""

    def __init__(self, root: Path, database: Database) -> None:
        self._root, self.database = root, database
        self._search_path = trusted_path(root)

    def folder(self, repository: str) -> GitFolder | None:
        """None if it is gone, or is a nested `.git` file that points out of the project."""
        marker = Path(os.path.normpath(self._root / repository))
        folder = GitFolder(marker, self._search_path)
        if not folder.exists:
            return None
        is_inside = folder.shared == marker or folder.shared.is_relative_to(self._root)
        if is_inside or self._root.is_relative_to(folder.top):
            return folder
        outer = self._enclosing()
        outer_folder = self.folder(outer) if outer else None
        is_submodule = outer_folder and folder.shared.is_relative_to(outer_folder.shared)
        return folder if is_submodule else None

    def refresh(self, nested: Iterable[str]) -> None:
        """Take in what the user has done."""
        for _ in self._updates(nested):
            pass

    def work_of_command(self, nested: Iterable[str], end_ns: int | None) -> Work:
        """What has changed since the last look. `end_ns` is when a dead server was last seen."""
        changes, caveats = [], []
        for repository, folder, before, after in self._updates(nested):
            if folder.uses_reftable:
                caveats.append(REFTABLE)
                continue
            whole = GitChange.between(repository, before, after)
            if any(folder.was_pushed_to(name) for name in whole.names if name.startswith(REMOTES)):
                caveats.append(PUSHED)
            staged = self._staged_paths(folder, before, after)
            change = _undoable_part(whole, folder, with_index=staged != set())
            if not change.names:
                continue
            if end_ns and any(info.st_ctime_ns > end_ns for info in folder.stamps()):
                caveats.append(GIT_AFTER_CRASH)
                continue
            changes.append(change)
            touched = (folder.top / path for path in staged or ())
            is_above = repository.startswith("../")
            if is_above and not all(path.is_relative_to(self._root) for path in touched):
                caveats.append(OUTSIDE)
        return Work(git=changes, caveats=caveats)

    def tracked_build_files(self) -> frozenset[str]:
        """The real paths that git tracks although they are ignored, or look like build output."""
        rows = self.database.run("SELECT tracked FROM repositories")
        paths = (path for (tracked,) in rows for path in json.loads(tracked))
        return frozenset(os.path.normpath(os.path.join(self._root, path)) for path in paths)

    def digests(self) -> Iterator[str]:
        for (state,) in self.database.run("SELECT state FROM repositories").fetchall():
            yield from digests_in(json.loads(state))

    def _updates(
        self, nested: Iterable[str]
    ) -> Iterator[tuple[str, GitFolder, GitState, GitState]]:
        """Store each repository's state, and give the former and present one where they differ."""
        run = self.database.run
        known = dict(run("SELECT path, stamps FROM repositories"))
        for repository in sorted({self._enclosing(), *nested} - {""}):
            if not (folder := self.folder(repository)):
                continue
            key, infos = os.fsencode(repository), folder.stamps()
            stamps = str(hash(tuple(map(stamp_fields, infos))))
            if known.pop(key, None) == stamps:
                continue
            is_sure = all(map(is_settled, infos))
            row = run("SELECT state, tracked FROM repositories WHERE path = ?", key).fetchone()
            before: GitState = json.loads(row[0]) if row else {}
            after = folder.read(self.database.keep)
            has_same_index = row and before.get(INDEX) == after.get(INDEX)
            tracked = row[1] if has_same_index else as_json(self._tracked_in(folder))
            values = (key, stamps if is_sure else "", tracked, as_json(after))
            run("REPLACE INTO repositories VALUES (?, ?, ?, ?)", *values)
            if row and (before != after or (folder.uses_reftable and not is_sure)):
                yield repository, folder, before, after
        for key in known:
            run("DELETE FROM repositories WHERE path = ?", key)

    def _enclosing(self) -> str:
        """The nearest `.git` at or above the workspace, such as "../.git". Empty if none."""
        top = repository_top(self._root)
        return os.path.relpath(top / ".git", self._root) if top else ""

    def _tracked_in(self, folder: GitFolder) -> list[str]:
        patterns = (f"--exclude={pattern}" for pattern in REBUILDABLE_PATTERNS)
        with suppress(GitRefusal):
            names = folder.run("ls-files", "-z", "-ci", "--exclude-standard", *patterns).split("\0")
            return [
                os.path.join(os.path.relpath(folder.top, self._root), name) for name in names[:-1]
            ]
        return []

    def _staged_paths(
        self, folder: GitFolder, before: GitState, after: GitState
    ) -> set[str] | None:
        """None if git cannot tell."""
        with suppress(GitRefusal):
            indexes = StoredIndexes(folder, self.database)
            return indexes.differing_paths(before.get(INDEX), after.get(INDEX))
        return None


def _undoable_part(change: GitChange, folder: GitFolder, with_index: bool) -> GitChange:
    """A branch that another worktree has checked out moves by the work that is done there."""
    left_out = folder.branches_checked_out_elsewhere() & change.before.keys()
    if not with_index:
        left_out.add(INDEX)

    def kept(state: GitState) -> GitState:
        names = (name for name in state if name not in left_out and not name.startswith(REMOTES))
        return {name: state[name] for name in names}

    return GitChange(change.repository, kept(change.before), kept(change.after))
