"""Finds the programs that the sandbox itself runs, which nothing confines."""

import os
from pathlib import Path


def trusted_path(workspace: Path) -> str:
    """PATH, less the folders where a command could plant a program, such as .venv/bin."""
    folders = (Path(os.path.realpath(f)) for f in os.get_exec_path() if os.path.isabs(f))
    return os.pathsep.join(str(f) for f in folders if not f.is_relative_to(workspace)) or os.devnull
