"""Asks git for the branch and for uncommitted changes, and lets it run nothing of the project's."""

import os
import subprocess
from pathlib import Path
from typing import NamedTuple

from sayso.workspace.executables import find_program

SECONDS = 1  # a prompt does not wait longer for this
# A repository's config can name programs that `git status` would run, outside the sandbox.
NO_PROGRAMS = {"core.fsmonitor": "false", "core.hooksPath": os.devnull, "protocol.allow": "never"}
LIST_FILTERS = ["config", "-z", "--name-only", "--get-regexp", r"^filter\."]
BRANCH_LINE = "# branch.head "


class GitStatus(NamedTuple):
    branch: str  # empty for a detached HEAD
    is_clean: bool | None  # None where git took too long to say


def git_status(folder: Path) -> GitStatus | None:
    """None outside a repository, and where git is missing or refuses."""
    is_repository = any((above / ".git").exists() for above in (folder, *folder.parents))
    git = find_program(folder, "git") if is_repository else None
    if not git:
        return None
    filters = _ask(git, folder, LIST_FILTERS)
    config = without_filters(filters or "")
    words = ["status", "--porcelain=v2", "--branch", "--no-renames", "--ignore-submodules=all"]
    if filters is not None and (status := _ask(git, folder, [*words, "--no-ahead-behind"], config)):
        lines = status.splitlines()
        branch = next(line for line in lines if line.startswith(BRANCH_LINE))[len(BRANCH_LINE) :]
        is_clean = all(line.startswith("#") for line in lines)
        return GitStatus("" if branch == "(detached)" else branch, is_clean)
    branch = (_ask(git, folder, ["branch", "--show-current"]) or "").strip()
    return GitStatus(branch, None) if branch else None


def without_filters(listed: str) -> dict[str, str]:
    """Settings under which git runs no program, from what it said to LIST_FILTERS."""
    return NO_PROGRAMS | dict.fromkeys(filter(None, listed.split("\0")), "")


def as_variables(config: dict[str, str]) -> dict[str, str]:
    variables = {"GIT_OPTIONAL_LOCKS": "0", "GIT_CONFIG_COUNT": str(len(config))}
    for number, (key, value) in enumerate(config.items()):
        variables |= {f"GIT_CONFIG_KEY_{number}": key, f"GIT_CONFIG_VALUE_{number}": value}
    return variables


def _ask(
    git: str, folder: Path, words: list[str], config: dict[str, str] = NO_PROGRAMS
) -> str | None:
    """What git printed, or None if it took too long."""
    try:
        return subprocess.run(
            [git, *words],
            cwd=folder,
            env=os.environ | as_variables(config),
            stdin=subprocess.DEVNULL,
            capture_output=True,
            errors="replace",
            timeout=SECONDS,
        ).stdout
    except subprocess.TimeoutExpired:
        return None
