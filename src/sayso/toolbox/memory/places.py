"""Which repository a folder belongs to, and which of the paths that a note names are gone."""

import os
import re
from contextlib import suppress
from functools import cached_property
from itertools import islice
from pathlib import Path

from sayso.filesystem.listing import walk
from sayso.toolbox.memory.notes import Note

MAX_LISTED_FILES = 50_000
PATH = re.compile(r"(?<![^\s`'\"(\[])[\w.][\w./-]*+(?![\w*{<$@]|:/)")
FILE_NAME = re.compile(
    r"(?:^|/)(?![A-Z]\w*\.js$)[\w.-]*\w\."  # Node.js is no file
    r"(?:py|[cm]?[jt]sx?|go|rs|java|kt|rb|php|cs|cpp|sh|sql|md|rst|txt|toml|ya?ml|json|ini|cfg)$"
    r"|/[\w.-]*\w\.[a-z]{1,5}$"
)
HOST = re.compile(r"[\w.-]+\.(?:com|org|net|io|dev)/")


class Checkout:
    """The working tree that a workspace lies in. Outside git, that is the workspace itself."""

    def __init__(self, workspace: Path) -> None:
        self._workspace = workspace
        # A home folder under git holds dotfiles, and the projects in it are not one project.
        above = (folder for folder in (workspace, *workspace.parents) if folder != Path.home())
        self.top = next((each for each in above if os.path.lexists(each / ".git")), workspace)
        self.subfolder = "" if self.top == workspace else str(workspace.relative_to(self.top))

    @property
    def repository(self) -> Path:
        """The main working tree, or for a bare repository, its folder."""
        with suppress(OSError, ValueError):
            own = _pointed_to(self.top / ".git")
            # Any download may hold a `.git` file, so the repository has to name it in turn.
            if _pointed_to(own / "gitdir") == self.top / ".git":
                shared = _pointed_to(own / "commondir")
                return shared.parent if shared.name == ".git" else shared
        return self.top

    def checked(self, note: Note) -> Note:
        """The note, with its paths that do not exist."""
        folders = {self.top, self.top / note.folder, self._workspace}
        named = dict.fromkeys(path.rstrip(".") for path in PATH.findall(note.text))
        return note._replace(gone=", ".join(p for p in named if self._is_gone(p, folders)))

    def _is_gone(self, path: str, folders: set[Path]) -> bool:
        if HOST.match(path):
            return False
        # "and/or" and "origin/main" are no paths, but "src/old" is, where there is a src.
        start, slash, _ = path.partition("/")
        is_path = FILE_NAME.search(path) or path.endswith("/")
        if not (is_path or (slash and any(os.path.isdir(each / start) for each in folders))):
            return False
        if any(os.path.lexists(folder / path) for folder in folders):
            return False
        ending = f"/{os.path.normpath(path)}"  # people often give only the end of a path
        listed = self._listed
        return listed is not None and f"{ending}\n" not in listed and f"{ending}/" not in listed

    @cached_property
    def _listed(self) -> str | None:
        """Each file on a line, or None where there are too many to be sure."""
        paths = [f"/{path}\n" for path, _ in islice(walk(self.top), MAX_LISTED_FILES)]
        return "".join(paths) if len(paths) < MAX_LISTED_FILES else None


def _pointed_to(pointer: Path) -> Path:
    if not pointer.is_file():
        raise FileNotFoundError(pointer)
    with pointer.open("rb") as file:
        target = os.fsdecode(file.readline(4096)).removeprefix("gitdir:").strip()
    return Path(os.path.realpath(pointer.parent / target))
