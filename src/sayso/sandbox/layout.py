"""What a sandboxed command may do with each part of the file system."""

import os
import re
from collections.abc import Iterator
from pathlib import Path
from typing import Literal

from sayso.sandbox.repositories import Repository
from sayso.sandbox.secret_scan import Findings
from sayso.settings import Settings
from sayso.storage import private_folder
from sayso.workspace.call import SandboxLevel
from sayso.workspace.executables import running_code

# "private" is the sandbox's own temp folder; "throwaway" can be written, but nothing is kept.
PathAccess = Literal["read", "write", "hidden", "private", "throwaway"]

TEMP = Path("/tmp").resolve()
IN_TEMP = re.compile(rf"{TEMP}/(?!\.\.?(/|$))[^/]+")
CACHES = ("~/.cache", "~/.npm", "~/.cargo", "~/.gradle", "~/.m2", "~/go/pkg")
CACHE_VARIABLES = ("XDG_CACHE_HOME", "UV_CACHE_DIR", "GOCACHE")


class Layout:
    """A path has the access of the nearest entry above it."""

    def __init__(self, settings: Settings, sandbox_level: SandboxLevel, findings: Findings) -> None:
        self.root, self.sandbox_level = settings.workspace, sandbox_level
        self._entries: dict[Path, PathAccess] = {Path("/"): "read", TEMP: "private"}
        self._hide_sockets()
        self._show_what_is_in_temp(findings.repositories)
        for folder in _caches():
            if not folder.is_relative_to(self.root) and self.access(folder) != "throwaway":
                self._entries[folder] = "throwaway"
        self._entries[self.root] = "read" if sandbox_level == "read-only" else "write"

        configuration = (settings.folder / name for name in (".sayso", ".claude", ".mcp.json"))
        for path in (self.root / ".sayso", *configuration):
            self._protect(Path(os.path.realpath(path)), pinned=True)
        for path in running_code():
            if path != self.root:
                self._protect(path, pinned=True)
        for repository in findings.repositories:
            self._protect_repository(repository)
        for folder in (settings.state, settings.config):
            if self.access(folder) == "write":
                private_folder(folder)  # or a command could make it, and fill it
            self._hide(folder.resolve(), pinned=True)
        for path, by_place in sorted(findings.secrets.items()):
            self._hide(path, pinned=by_place)

    def __iter__(self) -> Iterator[tuple[Path, PathAccess]]:
        """Each entry comes after those above it."""
        return iter(sorted(self._entries.items(), key=lambda entry: len(entry[0].parts)))

    def access(self, path: Path) -> PathAccess:
        while path not in self._entries:
            path = path.parent
        return self._entries[path]

    def _hide_sockets(self) -> None:
        """A read-only socket still takes connections, and Docker's and the desktop's are here."""
        self._hide(Path("/run"))
        if (programs := Path("/run/current-system")).exists():  # NixOS
            self._entries[programs] = "read"

    def _show_what_is_in_temp(self, repositories: list[Repository]) -> None:
        """The private temp folder must not cover the workspace's surroundings, or its tools."""
        histories = (folder for repository in repositories for folder in repository.folders)
        tools = (*os.get_exec_path(), *running_code())
        for path in map(str, (self.root, Path.home(), *tools, *histories)):
            if (top := IN_TEMP.match(path)) and os.path.isdir(top[0]):
                self._entries[Path(top[0])] = "read"

    def _protect_repository(self, repository: Repository) -> None:
        for folder in repository.folders:
            if self.sandbox_level == "git" and repository.serves(
                self.root, self.access(folder) == "write"
            ):
                self._entries[folder] = "write"
            else:
                self._protect(folder)
        if not repository.marker.is_dir():
            self._protect(repository.marker)
        if self.sandbox_level == "git":
            for path in repository.controls():
                self._protect(Path(os.path.realpath(path)), pinned=True)

    def _protect(self, path: Path, pinned: bool = False) -> None:
        if os.path.exists(path) and self.access(path) == "write":
            self._entries[path] = "read"
            if pinned:
                self._pin_folders_above(path)

    def _hide(self, path: Path, pinned: bool = False) -> None:
        if os.path.exists(path) and self.access(path) not in ("hidden", "private"):
            self._entries[path] = "hidden"
            if pinned:
                self._pin_folders_above(path)

    def _pin_folders_above(self, path: Path) -> None:
        """A mount point cannot be renamed, which would leave `path` free for something else."""
        for folder in path.parents:
            if self.access(folder) == "write":
                self._entries[folder] = "write"


def _caches() -> list[Path]:
    named = (*CACHES, *(os.environ.get(name, "") for name in CACHE_VARIABLES))
    folders = (os.path.expanduser(name) for name in named)
    return sorted(Path(f).resolve() for f in folders if os.path.isabs(f) and os.path.isdir(f))
