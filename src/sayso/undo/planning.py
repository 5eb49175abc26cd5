"""Works out what an undo or a redo will do, and what it must leave alone. It writes no path."""

import os
import stat
from collections import Counter, defaultdict
from collections.abc import Callable, Iterable
from dataclasses import dataclass, field
from typing import Any

from sayso.undo.git.states import GitChange
from sayso.undo.moves import Renaming, net_moves
from sayso.undo.states import (
    IRREPLACEABLE,
    Change,
    Move,
    PathState,
    SnapshotEntry,
    folders_above,
    is_within,
)
from sayso.undo.store import Work

CHANGED_SINCE = "someone else has changed it"
NAME_TAKEN = "its former name is in use again"
DAMAGED = "the stored copy is damaged"
LAST_COPY = "it may hold the last copy of what could not be restored"
NEW_FOLDER = PathState(stat.S_IFDIR | 0o755)


@dataclass
class RestorePlan:
    """Renames come first. Steps and git's changes name paths as they are after those."""

    renames: list[Move] = field(default_factory=list)
    steps: list[Change] = field(default_factory=list)  # from what was found to what is wanted
    git: list[GitChange] = field(default_factory=list)
    conflicts: dict[str, str] = field(default_factory=dict)  # each path, with the reason
    uncovered: dict[str, str] = field(default_factory=dict)
    withheld: dict[str, str] = field(default_factory=dict)  # a conflict's wanted file, by digest

    def withhold(self, path: str, wanted: PathState | None) -> None:
        if wanted and stat.S_ISREG(wanted.mode) and not wanted.gap:
            self.withheld[path] = wanted.digest

    def reversed(self) -> "RestorePlan":
        """The plan that takes this one back, however far it got."""
        renames = [move.reversed() for move in self.renames]
        former = Renaming(renames)
        steps = [step.reversed()._replace(path=former(step.path)) for step in self.steps]
        git = [each.reversed()._replace(repository=former(each.repository)) for each in self.git]
        return RestorePlan(renames, steps, git)

    @classmethod
    def from_json(cls, fields: dict[str, Any]) -> "RestorePlan":
        typed: dict[str, Any] = {
            "renames": [Move(*move) for move in fields["renames"]],
            "steps": [Change.from_json(step) for step in fields["steps"]],
            "git": [GitChange(*change) for change in fields["git"]],
        }
        return cls(**fields | typed)


class Planner:
    """Plans one piece of work. A change is made only if its path is as that change found it."""

    def __init__(self, root: str, look: Callable[[str], SnapshotEntry | None], work: Work) -> None:
        self._root, self._look, self._work = root, look, work
        self._plan = RestorePlan()
        self._changes: dict[str, list[Change]] = defaultdict(list)
        for change in work.changes:
            self._changes[change.path].append(change)
        self._spellings = Counter(path.casefold() for path in self._changes)
        self._present_name = Renaming(())

    def plan(self, is_undo: bool) -> RestorePlan:
        self._plan_renames()
        steps = {path: self._step(changes) for path, changes in self._changes.items()}
        self._plan.steps = [step for step in steps.values() if step.before != step.after]
        self._keep_last_copies(is_undo)
        self._separate_hard_links()
        self._add_parents()
        return self._plan

    def _expected(self, path: str) -> PathState | None:
        return self._changes[path][0].before if path in self._changes else None

    def _wanted(self, path: str) -> PathState | None:
        return self._changes[path][-1].after if path in self._changes else None

    def _found(self, path: str) -> SnapshotEntry | None:
        present = self._present_name(path)
        found = self._look(present)
        if found and self._spellings[path.casefold()] > 1:
            # Where the disk ignores case, `a` seems to be there while `A` is.
            folder, name = os.path.split(os.path.join(self._root, present))
            return found if name in os.listdir(folder) else None
        return found

    # Renames

    def _plan_renames(self) -> None:
        decided: set[str] = set()  # both ends of each move that is made, or is blocked
        blocked: set[str] = set()
        for move in net_moves(self._work.moves):
            ends = (move.source, move.target)
            if any(is_within(end, decided) for end in ends) or not self._is_plain(move):
                continue
            if not (found := self._found(move.source)):
                continue
            if self._found(move.target):
                self._plan.conflicts[move.source] = NAME_TAKEN
                blocked.update(ends)
                decided.update(ends)
            elif self._can_rename(move, found):
                self._plan.renames.append(move)
                decided.update(ends)
        if decided:
            self._follow_renames(blocked)

    def _is_plain(self, move: Move) -> bool:
        """Whether one name only goes, the other only comes, and only folders lie above them."""
        source, target, _ = move
        if self._wanted(source) or self._expected(target) or source.casefold() == target.casefold():
            return False
        above = [*folders_above(source), *folders_above(target)]
        states = [state for path in above for state in (self._expected(path), self._wanted(path))]
        has_both_ends = bool(self._expected(source) and self._wanted(target))
        return has_both_ends and all(state.is_folder for state in states if state)

    def _can_rename(self, move: Move, found: SnapshotEntry) -> bool:
        expected, wanted = self._expected(move.source), self._wanted(move.target)
        assert expected and wanted
        if found.stamp.inode != move.inode or found.state.is_folder != wanted.is_folder:
            return False
        if not (expected.gap or wanted.gap or wanted.is_folder or found.state == expected):
            return False  # the user's version stays, and the stored one comes back beside it
        for folder in folders_above(move.target):
            entry = self._found(folder)
            will_be_made = not entry and self._wanted(folder) and not self._expected(folder)
            if not (will_be_made or (entry and entry.state.is_folder)):
                return False
        return True

    def _follow_renames(self, blocked: set[str]) -> None:
        """Join the changes under a move's two names into changes under the one that stays."""
        renames = self._plan.renames
        future_name = Renaming(renames)
        self._present_name = Renaming(move.reversed() for move in renames)
        leaving = [path for path in self._changes if future_name(path) != path]
        for path in leaving:
            future = future_name(path)
            moved = [change._replace(path=future) for change in self._changes.pop(path)]
            self._changes[future] = moved + self._changes[future]

        targets = {move.target for move in renames}
        moved_as_is = set()
        for path, changes in self._changes.items():
            gap = next((change.gap for change in changes if change.gap), "")
            expected, wanted = changes[0].before, changes[-1].after
            if gap and expected and wanted and is_within(path, targets):
                moved_as_is.add(path)
                if path not in targets and not expected.is_folder and expected != wanted:
                    self._plan.uncovered[path] = gap
        still_there = {state.digest for state in map(self._expected, self._changes) if state}
        for path in self._changes:
            wanted = self._wanted(path)
            if wanted and wanted.digest not in still_there and is_within(path, blocked):
                self._plan.withhold(path, wanted)
        left_alone = blocked | moved_as_is
        self._changes = {
            path: changes
            for path, changes in self._changes.items()
            if not is_within(path, left_alone)
        }

    # Steps

    def _step(self, changes: list[Change]) -> Change:
        path, wanted = changes[0].path, changes[-1].after
        entry = self._found(path)
        found = entry.state if entry else None
        step = Change(path, found, found, True, changes[-1].at)
        for change in changes:
            if step.is_continued_by(change) and not change.gap:
                step = step.joined(change)
        if step.after == wanted:
            return step
        if gap := next((change.gap for change in changes if change.gap), ""):
            self._plan.uncovered[path] = gap
        else:
            self._plan.conflicts[path] = CHANGED_SINCE
        self._plan.withhold(path, wanted)
        return step

    def _keep_last_copies(self, is_undo: bool) -> None:
        """Remove no file that may be all that is left of one which does not come back."""
        plan = self._plan
        all_may_be = is_undo and any(map(self._is_lost, plan.uncovered))
        missing = {digest for path, digest in plan.withheld.items() if not self._expected(path)}
        steps, plan.steps = plan.steps, []
        for step in steps:
            found = step.before
            removes_file = found and stat.S_ISREG(found.mode) and not step.after
            if found and removes_file and (all_may_be or found.digest in missing):
                plan.conflicts[step.path] = LAST_COPY
            else:
                plan.steps.append(step)

    def _is_lost(self, path: str) -> bool:
        """Whether the turn deleted this, or perhaps part of it, with no copy in the store."""
        wanted = self._wanted(path)
        if not (wanted and wanted.gap in IRREPLACEABLE):
            return False
        return wanted.is_folder or not self._found(path)

    def _separate_hard_links(self) -> None:
        """Writing into a file changes its other names too, which is right only if the turn did."""
        wanted_by_inode: dict[int, PathState] = {}
        for index, step in enumerate(self._plan.steps):
            if not (step.before and step.after and stat.S_ISREG(step.before.mode)):
                continue
            info = os.lstat(os.path.join(self._root, self._present_name(step.path)))
            in_place = info.st_nlink == 1 or (
                step.in_place and wanted_by_inode.setdefault(info.st_ino, step.after) == step.after
            )
            self._plan.steps[index] = step._replace(in_place=in_place)

    def _add_parents(self) -> None:
        """Add the uncovered folders that must come back, and the read-only ones to be opened."""
        plan = self._plan
        planned = {step.path for step in plan.steps}
        lost_folders = {path for path in plan.uncovered if not self._expected(path)}
        for folder in _parents_of(step.path for step in plan.steps if step.after) - planned:
            if is_within(folder, lost_folders) and not self._found(folder):
                plan.steps.append(Change.now(folder, None, NEW_FOLDER))
                planned.add(folder)

        touched = [*planned, *(end for move in plan.renames for end in (move.source, move.target))]
        parents = {os.path.dirname(path) or "." for path in touched}
        # A folder that gets another parent is itself written to.
        for folder in parents.union(move.target for move in plan.renames) - planned:
            real_path = os.path.join(self._root, self._present_name(folder))
            if not os.access(real_path, os.W_OK | os.X_OK):
                entry = self._found(folder)
                if entry and entry.state.is_folder:
                    plan.steps.append(Change.now(folder, entry.state, entry.state))


def _parents_of(paths: Iterable[str]) -> set[str]:
    return {folder for path in paths for folder in folders_above(path)}
