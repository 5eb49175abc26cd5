"""Where a git repository keeps its history and its controls, and which files it tracks."""

import os
import re
import subprocess
from contextlib import suppress
from pathlib import Path

from sayso.workspace.executables import trusted_path
from sayso.workspace.stamps import FileStamp, stamps_of
from sayso.workspace.workspace import Workspace

GIT_SECONDS = 10
FINDS_SETTINGS = ("HOME", "XDG_CONFIG_HOME", "GIT_CONFIG_GLOBAL", "GIT_CONFIG_NOSYSTEM")


class Repository:
    """A git repository in or above the workspace."""

    def __init__(self, marker: Path, search_path: str) -> None:
        self.marker = marker  # `.git`: a folder, or in a worktree or submodule, a file
        self.top = marker.parent
        own = _follow(marker, "gitdir:") or Path(os.path.realpath(marker))
        shared = _follow(own / "commondir") or own
        folders = [f for f in dict.fromkeys([shared, own]) if os.path.isdir(f)]
        self.folders = [f for f in folders if f == marker or os.path.isfile(f / "HEAD")]
        self._search_path = search_path
        self.own, self.shared = own, shared  # they differ in a worktree
        self._settings: dict[str, str] = {}
        self._settings_files: list[Path] = []
        self._settings_stamps: object = None
        self._index = own / "index"
        self._index_stamp: FileStamp | None = None
        self._tracked: dict[str, str] = {}  # each file's object id; none for a folder

    def holds(self, folder: Path) -> bool:
        return folder.is_relative_to(self.top)

    def controls(self) -> list[Path]:
        """What makes git run programs, here and in the submodules and worktrees kept here."""
        found: list[Path] = []
        for folder in self.folders:
            if not (folder / "commondir").exists():
                with suppress(OSError):
                    (folder / "hooks").mkdir()  # only what exists can be made read-only
            found += [folder / name for name in ("hooks", "config")]
            for place in (folder, *folder.glob("worktrees/*")):
                found += [place / "config.worktree", place / "commondir"]
            for parent, children, files in os.walk(folder / "modules"):
                if "HEAD" in files:
                    children[:] = {"modules"} & set(children)
                    found += [Path(parent, "hooks"), Path(parent, "config")]
        return found

    def settings(self) -> dict[str, str]:
        """Git's configuration as it holds here, with the user's own."""
        files = (self.shared / "config", Path.home() / ".gitconfig", *self._settings_files)
        if stamps_of(*files) != self._settings_stamps:
            fields = self._git("config", "--list", "--show-origin", "-z").split("\0")
            settings, named = {}, []
            for origin, entry in zip(fields[::2], fields[1::2], strict=False):
                key, _, value = entry.partition("\n")
                settings[key], file = value, self.top / origin.removeprefix("file:")
                if not origin.startswith("file:"):  # the command line
                    continue
                named.append(file)
                if re.fullmatch(r"include(if\..*)?\.path", key):  # which may not exist yet
                    named.append(file.parent / os.path.expanduser(value))
            self._settings, self._settings_files = settings, list(dict.fromkeys(named))
            self._settings_stamps = stamps_of(*files[:2], *self._settings_files)
        return self._settings

    def settings_files(self) -> list[Path]:
        """The real paths of what git reads its configuration from, or would if they existed."""
        self.settings()
        return [Path(os.path.realpath(file)) for file in self._settings_files]

    def hooks_folder(self) -> Path:
        named = self.settings().get("core.hookspath")
        return self.top / os.path.expanduser(named) if named else self.shared / "hooks"

    def controls_in_work_tree(self) -> list[Path]:
        """The hooks and the configuration that lie among the project's own files."""
        hooks = self.hooks_folder()
        found = [hooks.parent if hooks.name == "_" else hooks, *self._settings_files]  # _: husky
        with suppress(OSError), os.scandir(hooks) as entries:
            found += [Path(entry.path) for entry in entries if entry.is_symlink()]
        real = (Path(os.path.realpath(path)) for path in found)
        inside = (path for path in real if self.top in path.parents)
        return [path for path in inside if not any(map(path.is_relative_to, self.folders))]

    def tracks(self, path: Path, exactly: bool) -> bool:
        """Whether git tracks this file, or one in this folder. With no answer from git, no.

        `exactly` asks that git holds a file's very bytes, which takes reading them to arrange.
        """
        if not (path.is_relative_to(self.top) and os.path.isfile(self._index)):
            return False
        stamp = FileStamp.of(self._index.stat())
        if self._index_stamp != stamp:
            lines = self._git("ls-files", "--stage", "-z").split("\0")[:-1]
            self._index_stamp = stamp
            self._tracked = level = {line.partition("\t")[2]: line.split()[1] for line in lines}
            while level := {name.rpartition("/")[0]: "" for name in level if "/" in name}:
                self._tracked |= level
        held = self._tracked.get(str(path.relative_to(self.top)))
        if held is None or not (exactly and path.is_file()):
            return held is not None
        return self._git("hash-object", "--no-filters", str(path)) == f"{held}\n"

    def _git(self, *words: str) -> str:
        # A command may have made this repository, so its settings must start no program.
        git = ["git", "-c", "core.fsmonitor=false", f"--git-dir={self._index.parent}", *words]
        variables = {name: os.environ[name] for name in FINDS_SETTINGS if name in os.environ}
        variables["PATH"] = self._search_path
        with suppress(OSError, subprocess.TimeoutExpired):
            done = subprocess.run(
                git, cwd=self.top, env=variables, capture_output=True, timeout=GIT_SECONDS
            )
            return os.fsdecode(done.stdout)
        return ""


class Repositories:
    """A workspace's repositories, kept so that git is asked about each only when it changes."""

    def __init__(self, workspace: Workspace) -> None:
        self._workspace = workspace
        self._known: dict[Path, Repository] = {}

    def at(self, top: Path) -> Repository:
        found = Repository(top / ".git", trusted_path(*self._workspace.folders))
        known = self._known.get(top)
        if not known or known.folders != found.folders:
            self._known[top] = found
        return self._known[top]

    def inside(self, outer: Repository) -> list[Repository]:
        """Of those that have been found so far."""
        return [known for top, known in list(self._known.items()) if outer.top in top.parents]

    def around(self, path: Path) -> Repository | None:
        tops = (top for top in (path, *path.parents) if os.path.exists(top / ".git"))
        return next(map(self.at, tops), None)


def _follow(pointer: Path, prefix: str = "") -> Path | None:
    if not os.path.isfile(pointer):
        return None
    with suppress(OSError, ValueError), pointer.open("rb") as file:
        target = os.fsdecode(file.readline(4096)).removeprefix(prefix).strip()
        return Path(os.path.realpath(pointer.parent / target))
    return None
