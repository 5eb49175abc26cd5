"""The folder that a server works in, and the long-lived parts that serve it."""

import hashlib
import os
import sys
import threading
from collections.abc import Callable
from pathlib import Path
from typing import Any, TypeVar, cast

from sayso.settings import Settings
from sayso.settings.sandbox import folder_problem
from sayso.workspace.paths import lies_in
from sayso.workspace.temp import TEMP, TEMP_VIEW, TempFolders

Part = TypeVar("Part")


class Workspace:
    """One folder's paths and settings, and one of each part that serves it."""

    def __init__(self, settings: Settings) -> None:
        self.settings = settings
        self.root = settings.workspace
        self.state = settings.workspace_state
        self.added: list[Path] = []  # more folders, which count as the workspace does
        usable = (name for name in settings.writable if not folder_problem(name, self.root))
        self.writable = [self.real_path(name) for name in usable]  # with no undo
        self.own_ports: set[int] = set()  # those that this server listens on
        self.temp = TempFolders(self.state)
        for name in settings.add_dirs:
            self.add_folder(name)
        self.own_state = settings.draft or self.state  # for what describes the files that it sees
        self.caches = Path(os.path.realpath(self.own_state / "caches"))  # what commands add to them
        self._parts: dict[object, Any] = {}
        self._building = threading.RLock()

    def part(self, kind: Callable[["Workspace"], Part]) -> Part:
        """This workspace's one `kind`, such as its audit log, built when it is first needed."""
        if kind not in self._parts:
            with self._building:
                if kind not in self._parts:
                    self._parts[kind] = kind(self)
        return cast(Part, self._parts[kind])

    async def close(self) -> None:
        """Close each part that has an `async def close`, the newest first."""
        while self._parts:
            if close := getattr(self._parts.popitem()[1], "close", None):
                await close()

    @property
    def folders(self) -> list[Path]:
        return [self.root, *self.added]

    def add_folder(self, name: str) -> None:
        folder = self.real_path(name)
        if not (folder_problem(name, self.root) or self.holds(folder)):
            self.added.append(folder)

    def holds(self, real_path: Path) -> bool:
        return lies_in(real_path, *self.folders)

    def may_write(self, real_path: Path) -> bool:
        """Whether it lies where the sandbox lets a command write."""
        view = TEMP_VIEW.get()
        own_temp = [view.folder] if view else []
        return lies_in(real_path, *self.folders, *self.writable, *own_temp)

    def real_path(self, path: str) -> Path:
        """Where a path of the user's leads on this machine, through any links."""
        return Path(os.path.realpath(self.root / os.path.expanduser(path)))

    def resolve(self, path: str) -> Path:
        """Where a path of the model's leads. Its /tmp is the conversation's own."""
        view, whole = TEMP_VIEW.get(), self.root / os.path.expanduser(path)
        if self.settings.copy_of:
            whole = self._in_copy(whole, self.settings.copy_of)
        return view.resolve(whole) if view else Path(os.path.realpath(whole))

    def _in_copy(self, path: Path, original: Path) -> Path:
        """In a draft that is a copy, a path of the real folder means the copy's."""
        real = Path(os.path.realpath(path))
        is_original = real.is_relative_to(original) and not self.may_write(real)
        return self.root / real.relative_to(original) if is_original else path

    def shown(self, path: Path) -> str:
        """A real path as people and models see it: relative, where it is inside."""
        view = TEMP_VIEW.get()
        if view and sys.platform == "linux" and lies_in(path, view.folder):
            return str(TEMP / path.relative_to(view.folder))
        return str(path.relative_to(self.root) if lies_in(path, self.root) else path)


def fingerprint(path: Path) -> str:
    """Changes whenever the file's bytes do. Empty where there is no file to read."""
    if not os.path.isfile(path) or not os.access(path, os.R_OK):
        return ""
    with path.open("rb") as file:
        return hashlib.file_digest(file, "sha256").hexdigest()
