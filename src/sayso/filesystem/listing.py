"""Walks a folder's files, leaving out `.git` and what ignore files name."""

import os
from collections.abc import Callable, Iterator
from pathlib import Path

from sayso.filesystem.ignores import IGNORE_FILES, Ignores, ignores_above

WalkedFile = tuple[str, os.DirEntry[str]]  # a path from the walked folder, such as "src/a.py"


def walk(
    folder: Path,
    *,
    enter: Callable[[str], bool] | None = None,
    inherited: Ignores | None = None,
    with_ignored: bool = False,
) -> Iterator[WalkedFile]:
    """Yield each regular file and symbolic link, lazily and in no set order.

    Links are never followed. Special files, and folders that cannot be read, are passed over.
    `enter` can keep the walk out of a folder.
    """
    pending = [("", str(folder), inherited or ignores_above(folder, folder))]
    while pending:
        prefix, path, ignores = pending.pop()
        entries = _entries_of(path)
        if not entries.keys().isdisjoint(IGNORE_FILES):
            ignores = Ignores() if with_ignored else ignores.entering(path)
            entries.pop(".git", None)
        for name, entry in entries.items():
            is_folder = entry.is_dir(follow_symlinks=False)
            if ignores.files and ignores.cover(entry.path, name, is_folder):
                continue
            if is_folder:
                if enter is None or enter(prefix + name):
                    pending.append((f"{prefix}{name}/", entry.path, ignores))
            elif entry.is_file(follow_symlinks=False) or entry.is_symlink():
                yield prefix + name, entry


def _entries_of(folder: str) -> dict[str, os.DirEntry[str]]:
    try:
        with os.scandir(folder) as entries:
            return {entry.name: entry for entry in entries}
    except OSError:
        return {}
