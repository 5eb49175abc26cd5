"""Reads ignore files as git does, whether or not the folder is a repository."""

import os
import re
from collections.abc import Callable
from dataclasses import dataclass
from functools import lru_cache, partial
from pathlib import Path

from sayso.filesystem.globs import glob_regex, literal

# The file that each name in a folder leads to, from the weakest to the strongest.
IGNORE_FILES = {".git": ".git/info/exclude", ".gitignore": ".gitignore", ".ignore": ".ignore"}
MAX_IGNORE_BYTES = 1 << 20
_LINE = re.compile(r"^(?!#)(!?+)((?:\\.|[^ \r\n]| ++(?!\r?$))+)", re.MULTILINE)


class _IgnoreFile:
    """The lines of one ignore file. The last line that matches a path decides."""

    def __init__(self, text: str) -> None:
        self.lines: list[tuple[str, str]] = _LINE.findall(text)
        names: list[str] = []
        paths: list[str] = []
        for number, (_, glob) in reversed(list(enumerate(self.lines))):
            end = "/" if glob.endswith("/") else "/?"
            regex = glob_regex(glob.removesuffix("/").removeprefix("/"))
            (paths if _is_anchored(glob) else names).append(rf"{regex}{end}\Z(?P<n{number:07}>)")
        self._names = re.compile("|".join(names) or "(?!)").match
        self._paths = re.compile("|".join(paths) or "(?!)").match

    def ignores(self, path: str, name: str) -> bool | None:
        """None where no line speaks of it."""
        by_name, by_path = self._names(name), self._paths(path)
        if not (by_name or by_path):
            return None
        last = max(str(match.lastgroup) for match in (by_name, by_path) if match)
        return not self.lines[int(last[1:])][0]


_rules_in = lru_cache(maxsize=1024)(_IgnoreFile)


@dataclass(frozen=True)
class Ignores:
    """The ignore files that are in force in one folder, each with its own, the strongest first."""

    files: tuple[tuple[str, _IgnoreFile], ...] = ()

    def entering(self, folder: str) -> "Ignores":
        """These, under those that `folder` holds."""
        files, folder = self.files, os.path.join(folder, "")
        for name in IGNORE_FILES.values():
            if text := _text_of(folder + name):
                files = ((folder, _rules_in(text)), *files)
        return Ignores(files)

    def cover(self, path: str, name: str, is_folder: bool) -> bool:
        """Whether an entry of this folder, given by its whole path and its name, is ignored."""
        if is_folder:
            path, name = path + "/", name + "/"
        for folder, rules in self.files:
            if (verdict := rules.ignores(path[len(folder) :], name)) is not None:
                return verdict
        return False

    def as_text(self) -> str:
        """The same rules, as one ignore file at the root of the file system."""
        return "".join(
            f"{sign}{literal(folder) + glob.lstrip('/') if _is_anchored(glob) else glob}\n"
            for folder, rules in reversed(self.files)
            for sign, glob in rules.lines
        )


class IgnoresByFolder(dict[str, Ignores]):
    """What is in force in each folder from `top` down, read when it is first asked for."""

    def __init__(self, top: Path, inherited: Callable[[], Ignores] | None = None) -> None:
        """By default, `top` inherits from the repository that it is in."""
        self._top, self._inherited = str(top), inherited or partial(ignores_above, top, top)

    def __missing__(self, folder: str) -> Ignores:
        above = self._inherited() if folder == self._top else self[os.path.dirname(folder)]
        return self.setdefault(folder, above.entering(folder))

    def cover(self, path: str, is_folder: bool = False) -> bool:
        """Whether a path is ignored, or lies in a folder that is."""
        if path == self._top:
            return False
        folder, name = os.path.split(path)
        return self[folder].cover(path, name, is_folder) or self.cover(folder, is_folder=True)


def ignores_above(folder: Path, root: Path) -> Ignores:
    """What `folder` inherits from the workspace `root`, or from the repository that it is in.

    Nothing, if it is itself ignored: whoever names such a folder wants to see into it.
    """
    repositories = (at for at in (folder, *folder.parents) if os.path.exists(at / ".git"))
    top = next((at for at in repositories if at == root or not at.is_relative_to(root)), root)
    ignores, way = Ignores(), [at for at in (folder, *folder.parents) if at.is_relative_to(top)]
    for at in reversed(way[:-1]):
        ignores = ignores.entering(str(at.parent))
        if ignores.cover(str(at), at.name, is_folder=True):
            ignores = Ignores()
    return ignores


def _is_anchored(glob: str) -> bool:
    return "/" in glob[:-1]


def _text_of(path: str) -> str:
    if not os.path.isfile(path) or not os.access(path, os.R_OK):
        return ""
    with open(path, "rb") as file:
        return file.read(MAX_IGNORE_BYTES).decode("utf-8-sig", "surrogateescape")
