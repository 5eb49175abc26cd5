"""Questions about paths that each call asks dozens of times, for which pathlib is too slow."""

import os
from collections.abc import Iterable
from pathlib import Path


def lies_in(path: Path | str, *folders: Path | str) -> bool:
    """Whether an absolute, normalised path is one of these folders, or is below one."""
    text = str(path) + "/"
    return text.startswith(tuple([str(folder).rstrip("/") + "/" for folder in folders]))


def real_children(folder: Path, names: Iterable[str]) -> list[str]:
    """Where each of these names in a folder leads, through any links."""
    real = os.path.realpath(folder)
    children = (os.path.join(real, name) for name in names)
    return [os.path.realpath(child) if os.path.islink(child) else child for child in children]
