"""Writes a plan's changes to git. Each name is looked at first, so this too can run again."""

import os
from contextlib import suppress
from pathlib import Path

from sayso.filesystem.atomic import replace_bytes
from sayso.undo.database import Database
from sayso.undo.git.folder import GitFolder, GitRefusal
from sayso.undo.git.index import StoredIndexes
from sayso.undo.git.planning import REPOSITORY_GONE, refuse_lock
from sayso.undo.git.snapshots import GitSnapshots
from sayso.undo.git.states import HEAD, INDEX, OPERATION_FOLDERS, STASH, GitChange, is_ref
from sayso.undo.planning import CHANGED_SINCE, RestorePlan
from sayso.undo.restoring import FOLDER_GONE, NO_ROOM

REFLOG_MESSAGE = "sayso: undo or redo"


def restore_git(plan: RestorePlan, repositories: GitSnapshots, temporary_name: str) -> None:
    """Takes what it cannot do out of the plan, as `Restoration` does."""
    changes, plan.git = plan.git, []
    for change in changes:
        if not (folder := repositories.folder(change.repository)):
            plan.conflicts[change.repository] = REPOSITORY_GONE
            continue
        refused = GitWriter(folder, repositories.database, temporary_name).apply(change)
        plan.conflicts |= {f"{change.repository}/{name}": why for name, why in refused.items()}
        for name in refused:
            change.before.pop(name, None)
            change.after.pop(name, None)
        plan.git.append(change)


class GitWriter:
    """git itself writes the refs, which may be packed, and logs what they were."""

    def __init__(self, folder: GitFolder, database: Database, temporary_name: str) -> None:
        self._folder, self._database, self._temporary_name = folder, database, temporary_name

    def apply(self, change: GitChange) -> dict[str, str]:
        """Give the names that stay as they are, each with the reason."""
        for name in change.names:
            refuse_lock(self._folder, name)
            with suppress(FileNotFoundError, NotADirectoryError):
                self._folder.path_of(name).with_name(self._temporary_name).unlink()
        state, refused = self._folder.read(self._database.keep), {}
        # Deletions come first: a branch `a` and a branch `a/b` cannot both exist.
        for name in sorted(change.names, key=lambda name: name in change.after):
            now, found, wanted = (side.get(name) for side in (state, change.before, change.after))
            try:
                if name == INDEX:
                    indexes = StoredIndexes(self._folder, self._database)
                    wanted, _ = indexes.merged(now, found, wanted)
                elif now not in (found, wanted):
                    raise GitRefusal(0, CHANGED_SINCE)
                if now != wanted:
                    self._set(name, now, wanted)
            except GitRefusal as error:
                if any(os.strerror(code) in str(error) for code in NO_ROOM):
                    raise
                refused[name] = str(error.strerror)
        self._remove_ended_operations()
        return refused

    def _set(self, name: str, now: str | None, wanted: str | None) -> None:
        path = self._folder.path_of(name)
        logs = (self._folder.shared / "logs" / name, self._folder.own / "logs" / HEAD)
        if any(Path(os.path.realpath(each)) != each for each in (path, *logs)):
            raise GitRefusal(0, FOLDER_GONE)
        # git would add a line to the stash's log, and that log is the list of stashes.
        if is_ref(name) and not (name == STASH and wanted):
            target = (name, wanted) if wanted else ("-d", name)
            self._folder.run("update-ref", "--no-deref", "-m", REFLOG_MESSAGE, *target, now or "")
        elif not wanted:
            path.unlink(missing_ok=True)
        elif name in (HEAD, STASH):
            self._write(path, os.fsencode(wanted) + b"\n")
        else:
            digest, _, time = wanted.partition(" ")
            self._write(path, self._database.contents(digest))
            if time:
                os.utime(path, ns=(int(time), int(time)))

    def _write(self, path: Path, data: bytes) -> None:
        path.parent.mkdir(parents=True, exist_ok=True)
        replace_bytes(path, data, temporary_name=self._temporary_name)

    def _remove_ended_operations(self) -> None:
        """To git, even an empty `rebase-merge` is a rebase in progress."""
        for name in OPERATION_FOLDERS:
            if os.path.islink(top := self._folder.own / name):
                continue
            for folder, _, files in os.walk(top, topdown=False):
                if not files and not os.listdir(folder):
                    os.rmdir(folder)
