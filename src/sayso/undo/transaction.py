"""An undo or a redo as a transaction: plan, check, write the plan down, and only then act.

A plan that is found in the journal was cut off. The same request finishes it, and anything else
first takes it back.
"""

import errno
import json
import os
import shutil
from collections import Counter
from collections.abc import Sequence
from pathlib import Path
from threading import Event
from typing import NamedTuple

from sayso.filesystem.atomic import new_temporary_name
from sayso.protocol import as_json
from sayso.storage import StorageError
from sayso.undo.database import Database
from sayso.undo.git.planning import plan_git
from sayso.undo.git.restoring import restore_git
from sayso.undo.git.snapshots import GitSnapshots
from sayso.undo.planning import DAMAGED, Planner, RestorePlan
from sayso.undo.restoring import Restoration
from sayso.undo.states import Keep, PathState, SnapshotEntry, keep_nothing, look_at
from sayso.undo.store import RecordedTurn, Store, Work
from sayso.undo.tree import Tree

MAX_NAMED = 5


class RestoreRequest(NamedTuple):
    """Which turns to undo or redo, from the top of their stack down."""

    turns: Sequence[RecordedTurn]
    is_undo: bool
    paths: Sequence[str] = ()  # to undo only these changes of one turn


class JournalEntry(NamedTuple):
    """A plan that has begun."""

    request: str  # as JSON
    plan: RestorePlan
    temporary_name: str


class Transactions:
    """Runs the undos and redos of one workspace, inside one of the database's transactions."""

    def __init__(
        self, root: Path, database: Database, tree: Tree, repositories: GitSnapshots
    ) -> None:
        self._root, self._database, self._store = str(root), database, Store(database)
        self._tree, self._repositories = tree, repositories

    def plan(self, request: RestoreRequest) -> RestorePlan:
        """What would be done. Whatever it would replace is stored by now."""
        work = self._work_of(request)
        recorded = {change.before.digest for change in work.changes if change.before}

        def keep(digest: str, data: bytes) -> None:
            if digest in recorded:  # nothing else is ever replaced
                self._database.keep_or_mend(digest, data)

        plan = Planner(self._root, lambda path: self._look(path, keep), work).plan(request.is_undo)
        plan_git(plan, work.git, self._repositories)
        return plan

    def run(self, request: RestoreRequest, stop: Event | None = None) -> RestorePlan:
        """Give what was done. If this raises, the turns count as they did before."""
        entry = self._unfinished()
        if not (entry and entry.request == as_json(request)):
            self.take_back_unfinished()
            entry = JournalEntry(as_json(request), self.plan(request), new_temporary_name())
            self._check(entry.plan, request)
            stored = as_json([entry.request, vars(entry.plan), entry.temporary_name])
            self._database.run("INSERT INTO journal VALUES (?)", stored)
            self._database.commit_to_disk()
        self._apply(entry, stop)
        for turn in request.turns:
            if request.paths:
                self._store.mark_part_undone(turn, request.paths)
            elif request.is_undo:
                self._store.mark_undone(turn)
            else:
                self._store.mark_redone(turn)
        return entry.plan

    def has_unfinished(self) -> bool:
        return bool(self._database.value("SELECT 1 FROM journal"))

    def unfinished_request(self) -> RestoreRequest | None:
        if not (entry := self._unfinished()):
            return None
        turns, is_undo, paths = json.loads(entry.request)
        return RestoreRequest([RecordedTurn(*turn) for turn in turns], is_undo, paths)

    def take_back_unfinished(self) -> RestorePlan:
        """Give what that did."""
        if not (entry := self._unfinished()):
            return RestorePlan()
        plan = entry.plan.reversed()
        self._apply(entry._replace(plan=plan))
        self._database.commit_to_disk()
        return plan

    def _unfinished(self) -> JournalEntry | None:
        if not (text := self._database.value("SELECT entry FROM journal")):
            return None
        request, plan, temporary_name = json.loads(text)
        return JournalEntry(request, RestorePlan.from_json(plan), temporary_name)

    def _work_of(self, request: RestoreRequest) -> Work:
        if not request.is_undo:
            return self._store.work(request.turns)
        work = self._store.work(request.turns[::-1])
        if paths := set(request.paths):
            work = Work([change for change in work.changes if change.path in paths], work.moves)
        return work.reversed()

    def _look(self, path: str, keep: Keep = keep_nothing) -> SnapshotEntry | None:
        return look_at(os.path.join(self._root, path), keep, self._tree.known(path))

    def _check(self, plan: RestorePlan, request: RestoreRequest) -> None:
        """Refuse a plan that is bound to fail, while nothing has been touched.

        Naming paths is the user's way to go on without a damaged copy, and on to earlier turns.
        """
        has_damaged_git = DAMAGED in plan.conflicts.values()
        if has_damaged_git and (plan.steps or plan.renames):
            raise StorageError(
                "Nothing was changed: the stored state of git is damaged. "
                "`sayso undo .` takes back the files alone."
            )
        damaged = []
        growth: Counter[str] = Counter()  # in bytes, by folder
        for step in plan.steps:
            if (wanted := self._stored_size(step.after)) is None:
                damaged.append(step.path)
            else:
                growth[os.path.dirname(step.path)] += wanted - (self._stored_size(step.before) or 0)
        if damaged and not request.paths:
            fix = " `sayso undo .` leaves that as it is, and takes back the other files."
            raise StorageError(
                f"Nothing was changed: the stored copy of {', '.join(damaged[:MAX_NAMED])} is "
                f"damaged.{fix if request.is_undo else ''}"
            )
        left_out = dict.fromkeys(damaged, DAMAGED)
        plan.steps = [step for step in plan.steps if step.path not in left_out]
        plan.uncovered |= left_out
        self._check_room(growth)

    def _stored_size(self, state: PathState | None) -> int | None:
        return self._database.intact_size(state.digest) if state and not state.is_folder else 0

    def _check_room(self, growth: Counter[str]) -> None:
        needed: Counter[int] = Counter()  # by disk
        folder_on: dict[int, Path] = {}
        for folder, size in growth.items():
            path = Path(self._root, folder)
            existing = next(up for up in (path, *path.parents) if os.path.isdir(up))
            folder_on[disk := existing.stat().st_dev] = existing
            needed[disk] += size
        for disk, size in needed.items():
            if size > (free := shutil.disk_usage(folder_on[disk]).free):
                raise StorageError(
                    f"Nothing was changed: {folder_on[disk]} has {free:,} bytes free, and this "
                    f"needs at least {size:,}. Make room, and try again."
                )

    def _apply(self, entry: JournalEntry, stop: Event | None = None) -> None:
        def look(path: str) -> SnapshotEntry | None:  # which every step begins with
            if stop and stop.is_set():
                raise InterruptedError(errno.EINTR, "it was cancelled")
            return self._look(path)

        contents = self._database.contents
        try:
            Restoration(self._root, look, contents, entry.temporary_name).apply(entry.plan)
            restore_git(entry.plan, self._repositories, entry.temporary_name)
        except OSError as error:
            raise StorageError(
                f"An undo or a redo stopped part of the way ({error.strerror or error}). Nothing "
                "is lost. The same command finishes it, once that is mended."
            ) from error
        self._database.run("DELETE FROM journal")
