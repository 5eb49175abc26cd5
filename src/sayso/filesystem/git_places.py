"""Finds a repository's folders from its files alone, without running git."""

import os
from collections.abc import Callable
from contextlib import suppress
from pathlib import Path
from typing import NamedTuple

MAX_POINTER_BYTES = 4096
# The operation in progress, by the files in `.git` that show it. A rebase comes first,
# since it makes merges and picks of its own.
OPERATIONS = {
    "rebase": ("rebase-merge/head-name", "rebase-apply/rebasing"),
    "git am": ("rebase-apply/applying",),
    "merge": ("MERGE_HEAD",),
    "cherry-pick": ("CHERRY_PICK_HEAD",),
    "revert": ("REVERT_HEAD",),
    "bisect": ("BISECT_START",),
}


class GitPlaces(NamedTuple):
    """Where a `.git` leads. A linked worktree has its `own` HEAD and index, and `shared` refs."""

    own: Path
    shared: Path

    @classmethod
    def of(cls, marker: Path) -> "GitPlaces":
        """`marker` is the `.git`: a folder, or in a worktree or a submodule, a file."""
        own = pointed_to(marker, "gitdir:") or Path(os.path.realpath(marker))
        return cls(own, pointed_to(own / "commondir") or own)


def operation_among(has: Callable[[str], bool]) -> str:
    """Such as "merge", or empty. `has` says whether a name is in `.git`."""
    return next((name for name, files in OPERATIONS.items() if any(map(has, files))), "")


def repository_top(path: Path) -> Path | None:
    """The nearest folder at or above a path that has a `.git`."""
    folder = os.fspath(path)
    while not os.path.exists(os.path.join(folder, ".git")):
        parent = os.path.dirname(folder)
        if parent == folder:
            return None
        folder = parent
    return Path(folder)


def git_folders(marker: Path) -> list[Path]:
    """Those that really hold a repository: the shared one, and then a worktree's own."""
    own, shared = GitPlaces.of(marker)
    folders = filter(os.path.isdir, dict.fromkeys([shared, own]))
    return [folder for folder in folders if folder == marker or os.path.isfile(folder / "HEAD")]


def history_folders(folder: Path) -> list[Path]:
    """The `git_folders` of the repository that holds this folder, if one does."""
    top = repository_top(folder)
    return git_folders(top / ".git") if top else []


def pointed_to(pointer: Path, prefix: str = "") -> Path | None:
    """The real path that a file such as `commondir` names on its first line."""
    if not os.path.isfile(pointer):
        return None
    with suppress(OSError, ValueError), pointer.open("rb") as file:
        if target := os.fsdecode(file.readline(MAX_POINTER_BYTES)).removeprefix(prefix).strip():
            return Path(os.path.realpath(pointer.parent / target))
    return None
