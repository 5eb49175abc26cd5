"""Asks git for the branch, and whether there are uncommitted changes."""

from contextlib import suppress
from pathlib import Path
from subprocess import TimeoutExpired
from typing import NamedTuple

from sayso.filesystem.git import Git, GitError
from sayso.filesystem.git_places import repository_top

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


def git_status(folder: Path) -> GitStatus | None:
    """None outside a repository, and where git is missing or refuses."""
    if not repository_top(folder):
        return None
    with suppress(GitError, TimeoutExpired):
        git = Git(folder, seconds=SECONDS)
        with suppress(GitError, TimeoutExpired):
            return _parsed(git.run(*STATUS))
        if branch := git.run("branch", "--show-current").decode(errors="replace").strip():
            return GitStatus(branch, None)
    return None


def _parsed(status: bytes) -> GitStatus:
    lines = status.decode(errors="replace").splitlines()
    branch = next(line for line in lines if line.startswith(BRANCH_LINE)).removeprefix(BRANCH_LINE)
    is_clean = all(line.startswith("#") for line in lines)
    return GitStatus("" if branch == "(detached)" else branch, is_clean)
