"""Reads the Markdown that a user or a project has written for agents."""

import os
from collections.abc import Iterator
from itertools import islice
from pathlib import Path
from typing import NamedTuple

from sayso.policy.policy import Policy
from sayso.protocol import Caller
from sayso.settings.places import PROJECT_FOLDERS, up_to_git_root, user_folders
from sayso.settings.unused import Unused
from sayso.workspace.secrets import Secrets
from sayso.workspace.workspace import Workspace

MAX_CHARACTERS = 100_000
MAX_FILES = 1000  # of one kind, in one folder
MAX_DEPTH = 8
ANYWHERE = Path("/")
OWN_FOLDERS = ("agents", "commands", "rules", "skills")


class Place(NamedTuple):
    """A folder of documents, and the folder that links from it must stay within."""

    folder: Path
    bounds: Path

    @property
    def is_users(self) -> bool:
        return self.bounds == ANYWHERE


class Documents:
    """Reads for one caller, under the same secrets and Read rules as any file."""

    def __init__(self, workspace: Workspace, caller: Caller) -> None:
        self.workspace, self._caller = workspace, caller
        self.skipped: list[Unused] = []  # what was found, and could not be used
        self.hidden: list[Unused] = []  # what a nearer one replaces, which is no mistake
        self.project_folders = up_to_git_root(workspace.root)[::-1]  # the workspace is the last

    def places(self, kind: str) -> list[Place]:
        """Where documents such as "commands" are kept, the nearest first and the user's last."""
        users = [Place(folder / kind, ANYWHERE) for folder in self.user_folders]
        projects = [
            Place(folder / name / kind, self.project_folders[0])
            for folder in reversed(self.project_folders)
            for name in PROJECT_FOLDERS
            if folder / name not in self.user_folders
        ]
        return projects + users

    @property
    def user_folders(self) -> list[Path]:
        return user_folders(self.workspace.settings.config)

    def read(self, path: Path, bounds: Path, kind: str) -> str:
        """A file's text. If it may not be read, that is empty, and `skipped` says why."""
        real = self.workspace.resolve(str(path))
        if not (reason := self._why_unreadable(real, bounds)):
            with real.open(encoding="utf-8-sig", errors="replace") as file:
                text = file.read(MAX_CHARACTERS + 1)
            if len(text) > MAX_CHARACTERS and kind != "instructions":  # those are cut to fit anyway
                self.skip(kind, path, f"It is read only as far as {MAX_CHARACTERS:,} characters")
            if "\0" not in text:
                return self.workspace.part(Secrets).redact(text[:MAX_CHARACTERS]).strip()
            reason = "It is not UTF-8 text. Save it again as UTF-8"
        self.skip(kind, path, reason)
        return ""

    def skip(self, kind: str, path: Path, reason: str) -> None:
        self.skipped.append(Unused(kind, path.name, self.workspace.shown(path.parent), reason))

    def hide(self, kind: str, path: Path, winner: Path) -> None:
        reason = f"{self.workspace.shown(winner)} has the same name, and wins"
        self.hidden.append(Unused(kind, path.name, self.workspace.shown(path.parent), reason))

    def _why_unreadable(self, real: Path, bounds: Path) -> str:
        if ".git" in real.parts:
            return "It leads into .git"
        if not (real.is_relative_to(bounds) or self._may_leave(bounds)):
            return f"It leads out of {bounds}. `sayso trust` allows that"
        if not (os.path.isfile(real) and os.access(real, os.R_OK)):
            return "It is no file that can be read"
        if not (self._is_own(real) or self.workspace.part(Policy).read_filter(self._caller)(real)):
            return "It is secret, or a Read rule covers it"
        return ""

    def _may_leave(self, bounds: Path) -> bool:
        return bounds == self.project_folders[0] and self.workspace.settings.approved

    def _is_own(self, real: Path) -> bool:
        """Under SAYSO_HOME the user's own documents lie in the state folder, which is secret."""
        config = self.workspace.settings.config
        is_beside_config = real.parent == config and real.suffix.lower() == ".md"
        in_own_folder = any(real.is_relative_to(config / name) for name in OWN_FOLDERS)
        return is_beside_config or (in_own_folder and real.suffix.lower() == ".md")


def entries(folder: Path) -> dict[str, Path]:
    """What a folder holds, by lower-case name. A missing folder holds nothing."""
    try:
        return {name.lower(): folder / name for name in sorted(os.listdir(folder), reverse=True)}
    except OSError:
        return {}


def markdown_files(folder: Path) -> list[Path]:
    """At any depth, through links, and each folder once."""
    visited: set[str] = set()

    def walk(inner: Path, depth: int) -> Iterator[Path]:
        visited.add(os.path.realpath(inner))
        for name, path in sorted(entries(inner).items()):
            if not os.path.isdir(path):
                if name.endswith(".md") and not name.startswith("."):
                    yield path
            elif not name.startswith(".") and os.path.realpath(path) not in visited:
                has_room = depth < MAX_DEPTH and len(visited) < MAX_FILES
                yield from walk(path, depth + 1) if has_room else ()

    return list(islice(walk(folder, 1), MAX_FILES))
