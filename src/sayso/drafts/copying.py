"""Makes a draft as a copy, cloned where the file system can."""

import os
import shutil
import subprocess
import sys
import time
from pathlib import Path

from sayso.filesystem.git_places import git_folders
from sayso.storage import StorageError, private_folder, remove_tree
from sayso.undo.states import TICK_NS

CLONING_CP = ("/bin/cp", "-Rpc") if sys.platform == "darwin" else ("cp", "-a", "--reflink=auto")


def copy_workspace(root: Path, copy: Path, state: Path) -> None:
    remove_tree(copy)  # a start that was cut off may have left part of one
    try:
        _copy_folder(root, copy, state)
        if (root / ".git").is_file():
            _own_repository(root, copy)
    except OSError as error:
        remove_tree(copy)
        raise StorageError(f"Cannot copy {root} for a draft: {error}") from error
    time.sleep(TICK_NS / 1e9)  # so that any change from now on has a later time


def _copy_folder(source: Path, target: Path, left_out: Path) -> None:
    shutil.copymode(source, private_folder(target))
    entries = [path for path in source.iterdir() if path != left_out]
    for path in (path for path in entries if path in left_out.parents):
        _copy_folder(path, target / path.name, left_out)
    whole = [path for path in entries if path not in left_out.parents]
    for start in range(0, len(whole), 500):  # a command line has a limit
        command = [*CLONING_CP, *map(str, whole[start : start + 500]), str(target)]
        done = subprocess.run(command, env={"PATH": os.defpath}, capture_output=True)
        if done.returncode:
            raise OSError(done.stderr.decode(errors="replace").partition("\n")[0])


def _own_repository(root: Path, copy: Path) -> None:
    """In a linked worktree `.git` is a pointer, which would lead git to the real repository."""
    (copy / ".git").unlink()
    for folder in git_folders(root / ".git"):
        _copy_folder(folder, copy / ".git", folder / "worktrees")
    for pointer in ("commondir", "gitdir"):
        (copy / ".git" / pointer).unlink(missing_ok=True)
    if (config := copy / ".git" / "config").exists():
        with config.open("a") as file:
            file.write("[core]\n\tbare = false\n\tworktree = ..\n")
