"""Works out what an undo or a redo will do to git, and which names the user has moved since."""

import errno
import time
from collections import defaultdict
from collections.abc import Sequence

from sayso.undo.database import Database
from sayso.undo.git.folder import OBJECT_ID, GitFolder, GitRefusal
from sayso.undo.git.index import StoredIndexes
from sayso.undo.git.snapshots import GitSnapshots
from sayso.undo.git.states import (
    COMMIT,
    HEAD,
    INDEX,
    STASH,
    STASH_LOG,
    GitChange,
    GitState,
    branch_of,
    checkout_of,
    digests_in,
    is_operation,
    is_ref,
)
from sayso.undo.moves import Renaming
from sayso.undo.planning import CHANGED_SINCE, DAMAGED, RestorePlan

LOCK_WAIT_SECONDS = 2.0
REPOSITORY_GONE = "the repository is gone"
CHECKOUT_MOVED = "you have committed, switched or merged since"
OTHER_WORKTREE = "another worktree has it checked out"
PRUNED = "git no longer has the objects that it needs"


def plan_git(plan: RestorePlan, changes: Sequence[GitChange], repositories: GitSnapshots) -> None:
    """Add one change for each repository to a plan whose renames are settled."""
    future_name = Renaming(plan.renames)
    present_name = Renaming(move.reversed() for move in plan.renames)
    by_repository = defaultdict(list)
    for change in changes:
        by_repository[future_name(change.repository)].append(change)
    for repository, its_changes in by_repository.items():
        if not (folder := repositories.folder(present_name(repository))):
            plan.conflicts[repository] = REPOSITORY_GONE
            continue
        planner = RepositoryPlanner(folder, repositories.database)
        try:
            planned = planner.plan(repository, its_changes)
        except GitRefusal as error:
            plan.conflicts[repository] = str(error.strerror)
            continue
        plan.conflicts |= {f"{repository}/{name}": why for name, why in planner.conflicts.items()}
        if planned.names:
            plan.git.append(planned)


class RepositoryPlanner:
    """Plays changes through on a copy of one repository's state."""

    def __init__(self, folder: GitFolder, database: Database) -> None:
        self._folder, self._database = folder, database
        self._indexes = StoredIndexes(folder, database)
        self._elsewhere = folder.branches_checked_out_elsewhere()
        self.conflicts: dict[str, str] = {}

    def plan(self, repository: str, changes: list[GitChange]) -> GitChange:
        found = state = self._folder.read(self._database.keep_or_mend)
        for change in changes:
            self._refuse_damage(change)
            state = self._after(state, change)
        planned = GitChange.between(repository, found, state)
        for name in (*planned.names, "packed-refs"):
            refuse_lock(self._folder, name)
        if self._lacks_objects(planned):
            raise GitRefusal(0, PRUNED)
        return planned

    def _after(self, state: GitState, change: GitChange) -> GitState:
        """HEAD, its branch, the index and an operation in progress change together, or not."""
        due = [name for name in change.names if state.get(name) != change.after.get(name)]
        held = {name: self._reason_to_hold(state, change, name) for name in due}
        if held.get(STASH) or held.get(STASH_LOG):
            held |= {STASH: CHANGED_SINCE, STASH_LOG: CHANGED_SINCE}
        result = _with(state, change.after, [name for name in due if not held[name]])

        if reason := self._reason_to_stay(state, result, change):
            together = (HEAD, INDEX, branch_of(state))
            staying = [name for name in due if name in together or is_operation(name)]
            held |= {name: held[name] or reason for name in staying}
            result = _with(result, state, staying)
        elif INDEX in due:
            sides = (state.get(INDEX), change.before.get(INDEX), change.after.get(INDEX))
            index, restaged = self._indexes.merged(*sides)
            result = _with(result, {INDEX: index} if index else {}, [INDEX])
            held[INDEX] = f"you have staged {min(restaged)} since" if restaged else ""

        self.conflicts |= {name: why for name, why in held.items() if why and name != STASH_LOG}
        return result

    def _reason_to_hold(self, state: GitState, change: GitChange, name: str) -> str:
        if name != INDEX and state.get(name) != change.before.get(name):
            return CHANGED_SINCE
        return OTHER_WORKTREE if name in self._elsewhere else ""

    def _reason_to_stay(self, state: GitState, result: GitState, change: GitChange) -> str:
        """Why what is checked out must stay as it is, or ""."""
        is_as_left = checkout_of(state) == checkout_of(change.before)
        if not (is_as_left and checkout_of(result)[COMMIT] == change.after[COMMIT]):
            return CHECKOUT_MOVED
        switches = branch_of(result) != branch_of(state)
        return OTHER_WORKTREE if switches and branch_of(result) in self._elsewhere else ""

    def _lacks_objects(self, change: GitChange) -> bool:
        wanted = (
            change.after.get(name, "") for name in change.names if is_ref(name) or name == HEAD
        )
        needed = set(filter(OBJECT_ID.fullmatch, wanted))
        needed |= self._indexes.objects_needed(change.before.get(INDEX), change.after.get(INDEX))
        if not needed:
            return False
        answers = self._folder.run("cat-file", "--batch-check", given="\n".join(needed) + "\n")
        return " missing\n" in answers

    def _refuse_damage(self, change: GitChange) -> None:
        if any(self._database.intact_size(digest) is None for digest in digests_in(change.after)):
            raise GitRefusal(0, DAMAGED)


def refuse_lock(folder: GitFolder, name: str) -> None:
    lock = folder.path_of(name).with_name(f"{name.rpartition('/')[2]}.lock")
    # The git that a killed undo had started may still be ending.
    deadline = time.monotonic() + LOCK_WAIT_SECONDS
    while lock.exists() and time.monotonic() < deadline:
        time.sleep(0.01)
    if lock.exists():
        fix = "Let it finish, or remove that file if git has crashed, and try again."
        raise OSError(errno.EBUSY, f"git is at work, as {lock} shows. {fix}")


def _with(state: GitState, source: GitState, names: Sequence[str]) -> GitState:
    """A copy of `state` in which these names are as in `source`."""
    result = dict(state)
    for name in names:
        result.pop(name, None)
        if name in source:
            result[name] = source[name]
    return result
