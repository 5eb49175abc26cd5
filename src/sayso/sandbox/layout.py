"""What a sandboxed command may do with each part of the file system."""

import os
import re
from collections.abc import Iterable, Iterator, Mapping
from pathlib import Path
from typing import Literal

from sayso.sandbox.repositories import Repository
from sayso.sandbox.secret_scan import Findings
from sayso.settings.places import user_folders
from sayso.storage import private_folder
from sayso.workspace.call import SandboxLevel
from sayso.workspace.executables import running_code
from sayso.workspace.paths import lies_in, real_children
from sayso.workspace.temp import TEMP
from sayso.workspace.workspace import Workspace

# "throwaway" can be written, but nothing is kept.
PathAccess = Literal["read", "write", "hidden", "throwaway"]

IN_TEMP = re.compile(rf"{TEMP}/(?!\.\.?(/|$))[^/]+")
CONFIGURATION = (".sayso", ".claude", ".mcp.json")
WORKSPACE_ACCESS: dict[SandboxLevel, PathAccess] = {"read-only": "read", "throwaway": "throwaway"}


def shown_in_temp(workspace: Workspace, more: Iterable[Path] = ()) -> set[Path]:
    """The private /tmp must not cover the workspace's surroundings, or its tools."""
    places = (*workspace.folders, *workspace.writable, Path.home(), *more)
    tools = (*os.get_exec_path(), *running_code())
    matches = (IN_TEMP.match(str(path)) for path in (*places, *tools))
    return set(map(Path, filter(os.path.isdir, {match[0] for match in matches if match})))


class Layout:
    """A path has the access of the nearest entry above it."""

    def __init__(
        self,
        workspace: Workspace,
        sandbox_level: SandboxLevel,
        findings: Findings,
        temp: Path,
        caches: Mapping[Path, Path] = {},
        only: Repository | None = None,
    ) -> None:
        """`temp` is the private /tmp. `caches` gives the folder to show in the place of each.

        At the level "git", `only` is the one repository that may be written, if not all may.
        """
        settings = workspace.settings
        self.root, self.sandbox_level, self.temp = workspace.root, sandbox_level, temp
        self.helpers: Path | None = None
        self._folders = workspace.folders
        self.sources = {TEMP: temp, **caches}  # where an entry is not what this machine has there
        scratch: PathAccess = "throwaway" if sandbox_level == "throwaway" else "write"
        self._entries: dict[Path, PathAccess] = {Path("/"): "read", TEMP: scratch}
        self._hide_sockets()
        histories = (folder for found in findings.repositories for folder in found.folders)
        self._entries |= dict.fromkeys(shown_in_temp(workspace, histories), "read")
        self._entries |= dict.fromkeys(caches, scratch)
        for folder in (*workspace.folders, *workspace.writable):
            self._entries[folder] = WORKSPACE_ACCESS.get(sandbox_level, "write")
            self.sources.pop(folder, None)

        for folder in dict.fromkeys([settings.folder, *workspace.folders]):
            for real in real_children(folder, CONFIGURATION):
                self._protect(Path(real), pinned=True)
        for path in (*running_code(), *user_folders(settings.config)):
            if path != self.root:
                self._protect(path, pinned=True)
        # The open one comes last: a submodule's folder lies within its parent's.
        for repository in sorted(findings.repositories, key=lambda found: found is only):
            is_open = sandbox_level == "git" and only in (None, repository)
            self._protect_repository(repository, is_open)
        for folder in (settings.state, settings.config):
            if self._is_real_and_writable(folder):
                private_folder(folder)  # or a command could make it, and fill it
            self._hide(folder.resolve(), pinned=True)
        for path, by_place in sorted(findings.secrets.items()):
            self._hide(path, pinned=by_place)

    def show(self, path: Path, access: PathAccess) -> None:
        """Open up one more place."""
        self._entries[path] = access

    def show_helpers(self, path: Path, source: Path) -> None:
        self.helpers, self._entries[path], self.sources[path] = path, "read", source

    def unprotect(self, path: Path) -> None:
        """Leave a file to its folder's access. Unlike a mount point, it can then be replaced."""
        self._entries.pop(path, None)

    def __iter__(self) -> Iterator[tuple[Path, PathAccess]]:
        """Each entry comes after those above it."""
        return iter(sorted(self._entries.items(), key=lambda entry: len(entry[0].parts)))

    def access(self, path: Path) -> PathAccess:
        return self._entries[self._nearest(path)]

    def _nearest(self, path: Path) -> Path:
        while path not in self._entries:
            path = path.parent
        return path

    def _is_real_and_writable(self, path: Path) -> bool:
        nearest = self._nearest(path)
        return self._entries[nearest] == "write" and nearest not in self.sources

    def _hide_sockets(self) -> None:
        """A read-only socket still takes connections, and Docker's and the desktop's are here."""
        self._hide(Path("/run"))
        if (programs := Path("/run/current-system")).exists():  # NixOS
            self._entries[programs] = "read"

    def _protect_repository(self, repository: Repository, is_open: bool) -> None:
        for path in repository.controls_in_work_tree():
            self._protect(path, pinned=True)
        for folder in repository.folders:
            # A nested `.git` file could point to any repository at all.
            is_inside = lies_in(folder, *self._folders)
            if is_open and (is_inside or any(map(repository.holds, self._folders))):
                self._entries[folder] = "write"
            else:
                self._protect(folder)
        if not repository.marker.is_dir():
            self._protect(repository.marker)
        if is_open:
            for path in repository.controls():
                self._protect(Path(os.path.realpath(path)), pinned=True)
        for path in repository.settings_files():  # they may lie in .git, or in an added folder
            self._protect(path, pinned=True)

    def _protect(self, path: Path, pinned: bool = False) -> None:
        if os.path.exists(path) and self._is_real_and_writable(path):
            self._entries[path] = "read"
            if pinned:
                self._pin_folders_above(path)

    def _hide(self, path: Path, pinned: bool = False) -> None:
        nearest = self._nearest(path)
        is_covered = nearest == TEMP and TEMP in self.sources
        if os.path.exists(path) and self._entries[nearest] != "hidden" and not is_covered:
            self._entries[path] = "hidden"
            if pinned:
                self._pin_folders_above(path)

    def _pin_folders_above(self, path: Path) -> None:
        """A mount point cannot be renamed, which would leave `path` free for something else."""
        for folder in path.parents:
            if self._is_real_and_writable(folder):
                self._entries[folder] = "write"
