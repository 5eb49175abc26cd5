"""Only what exists can be made read-only, so something empty stands in for what is missing."""

import fcntl
import os
import stat
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager, suppress
from itertools import product
from pathlib import Path

from sayso.sandbox.repositories import Repository, with_husky_scripts
from sayso.workspace.workspace import Workspace

MARK = stat.S_ISVTX  # the sticky bit tells it from what the user made


def hold_places(
    workspace: Workspace, repositories: list[Repository], until: ExitStack
) -> list[Path]:
    """Keep a command from making the folders and files that would later run outside.

    Gives those for which a placeholder now stands in.
    """
    held, folders = [], [workspace.root / ".sayso"]
    for repository in repositories:
        hooks = Path(os.path.realpath(repository.hooks_folder()))
        if workspace.holds(hooks) and "core.hookspath" in repository.settings():
            folders.append(with_husky_scripts(hooks))
        for file, top in product(repository.settings_files(), workspace.folders):
            if top in file.parents and until.enter_context(file_placeholder(file, top)):
                held.append(file)
    return held + [folder for folder in folders if until.enter_context(placeholder(folder))]


@contextmanager
def placeholder(folder: Path) -> Iterator[bool]:
    """Says whether it stands in. The last command to need it removes it, if it is still empty."""
    with suppress(OSError):
        folder.mkdir(MARK | 0o755)
    with _held(folder) as stands_in:
        yield stands_in


@contextmanager
def file_placeholder(file: Path, within: Path) -> Iterator[bool]:
    """The same for a file, and for the missing folders between `within` and it."""
    with ExitStack() as folders:
        for folder in reversed(file.parents):
            if within in folder.parents:
                folders.enter_context(placeholder(folder))
        with suppress(OSError):
            file.touch(MARK | 0o644, exist_ok=False)
        with _held(file) as stands_in:
            yield stands_in


@contextmanager
def _held(path: Path) -> Iterator[bool]:
    if not _is_placeholder(path):
        yield False
        return
    descriptor = os.open(path, os.O_RDONLY)
    try:
        with suppress(OSError):
            fcntl.flock(descriptor, fcntl.LOCK_SH | fcntl.LOCK_NB)
        yield True
    finally:
        with suppress(OSError):
            fcntl.flock(descriptor, fcntl.LOCK_EX | fcntl.LOCK_NB)
            if path.is_dir():
                path.rmdir()
            elif _is_placeholder(path):  # the user may have filled it meanwhile
                path.unlink()
        os.close(descriptor)


def _is_placeholder(path: Path) -> bool:
    with suppress(OSError):
        found = path.lstat()
        is_empty_file = stat.S_ISREG(found.st_mode) and not found.st_size
        return bool(found.st_mode & MARK) and (is_empty_file or stat.S_ISDIR(found.st_mode))
    return False
