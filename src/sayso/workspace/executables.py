"""The code that runs with no sandbox around it, which a command must not be able to replace."""

import os
import shutil
import sys
from functools import cache
from pathlib import Path

CHROMIUM = (
    "chromium",
    "chromium-browser",
    "google-chrome",
    "/Applications/Chromium.app/Contents/MacOS/Chromium",
    "/Applications/Google Chrome.app/Contents/MacOS/Google Chrome",
)


def trusted_path(*writable: Path) -> str:
    """PATH, less the folders where a command could plant a program, such as .venv/bin."""
    folders = (Path(os.path.realpath(f)) for f in os.get_exec_path() if os.path.isabs(f))
    kept = (str(f) for f in folders if not any(map(f.is_relative_to, writable)))
    return os.pathsep.join(kept) or os.devnull


def find_program(workspace: Path, *names: str) -> str | None:
    """The first of these on PATH that does not lead into the workspace."""
    found = filter(None, (shutil.which(name, path=trusted_path(workspace)) for name in names))
    return next((p for p in found if not Path(p).resolve().is_relative_to(workspace)), None)


@cache
def running_code() -> tuple[Path, ...]:
    """sayso's package, the root files that it links to, and its Python environment."""
    package = Path(__file__).parents[1]
    linked = map(str, filter(Path.is_symlink, package.glob("*.py")))
    places = (sys.prefix, sys.base_prefix, str(package), *linked)
    return tuple(Path(place).resolve() for place in places)
