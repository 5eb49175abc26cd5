"""Asks git for the branch, and whether there are uncommitted changes or conflicts."""

import os
from contextlib import suppress
from pathlib import Path
from subprocess import TimeoutExpired
from typing import NamedTuple

from sayso.filesystem.git import Git, GitError
from sayso.filesystem.git_places import GitPlaces, operation_among, repository_top

SECONDS = 1  # a prompt does not wait longer for one answer
STATUS = (
    *("status", "--porcelain=v2", "--branch"),
    *("--no-renames", "--ignore-submodules=all", "--no-ahead-behind"),
)
BRANCH_LINE = "# branch.head "


class GitStatus(NamedTuple):
    """What the model is told of the repository."""

    branch: str  # empty for a detached HEAD
    is_clean: bool | None  # None where git could not say in time
    operation: str  # the one in progress, such as "merge"
    has_conflicts: bool = False


def git_status(folder: Path) -> GitStatus | None:
    """None outside a repository, and where git is missing or refuses."""
    if not (top := repository_top(folder)):
        return None
    own = GitPlaces.of(top / ".git").own
    operation = operation_among(lambda name: os.path.exists(own / name))
    with suppress(GitError, TimeoutExpired):
        git = Git(folder, seconds=SECONDS)
        with suppress(GitError, TimeoutExpired):
            return _parsed(git.run(*STATUS), operation)
        if branch := git.run("branch", "--show-current").decode(errors="replace").strip():
            return GitStatus(branch, None, operation)
    return None


def _parsed(status: bytes, operation: str) -> GitStatus:
    lines = status.decode(errors="replace").splitlines()
    branch = next(line for line in lines if line.startswith(BRANCH_LINE)).removeprefix(BRANCH_LINE)
    is_clean = all(line.startswith("#") for line in lines)
    has_conflicts = any(line.startswith("u ") for line in lines)
    return GitStatus("" if branch == "(detached)" else branch, is_clean, operation, has_conflicts)
