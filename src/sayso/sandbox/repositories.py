"""Where a git repository keeps its history and its controls, and which files it tracks."""

import os
import re
import subprocess
from contextlib import suppress
from pathlib import Path

from sayso.filesystem.git_places import GitPlaces, git_folders, repository_top
from sayso.safe_git import SAFE_OPTIONS, SAFE_VARIABLES
from sayso.workspace.executables import trusted_path
from sayso.workspace.paths import lies_in
from sayso.workspace.stamps import FileStamp, stamps_of
from sayso.workspace.workspace import Workspace

GIT_SECONDS = 10
FINDS_SETTINGS = ("HOME", "XDG_CONFIG_HOME", "GIT_CONFIG_GLOBAL", "GIT_CONFIG_NOSYSTEM")


class Repository:
    """A git repository in or above the workspace."""

    def __init__(self, marker: Path, search_path: str) -> None:
        self.marker = marker  # `.git`: a folder, or in a worktree or submodule, a file
        self.top = marker.parent
        self.own, self.shared = GitPlaces.of(marker)
        self.folders = git_folders(marker)
        self._search_path = search_path
        self._settings: dict[str, str] = {}
        self._settings_files: list[Path] = []
        self._settings_stamps: object = None
        self._index = self.own / "index"
        self._index_stamp: FileStamp | None = None
        self._tracked: dict[str, str] = {}  # each file's object id; none for a folder

    def holds(self, folder: Path) -> bool:
        return lies_in(folder, self.top)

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
                if not origin.startswith("file:"):  # one of SAFE_OPTIONS
                    continue
                settings[key], file = value, self.top / origin.removeprefix("file:")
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
        found = [with_husky_scripts(hooks), *self._settings_files]
        with suppress(OSError), os.scandir(hooks) as entries:
            found += [Path(entry.path) for entry in entries if entry.is_symlink()]
        real = (Path(os.path.realpath(path)) for path in found)
        inside = (path for path in real if self.holds(path) and path != self.top)
        return [path for path in inside if not lies_in(path, *self.folders)]

    def tracks(self, path: Path, exactly: bool) -> bool:
        """Whether git tracks this file, or one in this folder. With no answer from git, no.

        `exactly` asks that git holds a file's very bytes, which takes reading them to arrange.
        """
        if not (self.holds(path) and os.path.isfile(self._index)):
            return False
        stamp = FileStamp.of(self._index.stat())
        if self._index_stamp != stamp:
            self._index_stamp, self._tracked = stamp, self._read_index()
        held = self._tracked.get(str(path.relative_to(self.top)))
        if held is None or not (exactly and path.is_file()):
            return held is not None
        return self._git("hash-object", "--no-filters", str(path)) == f"{held}\n"

    def _read_index(self) -> dict[str, str]:
        lines = self._git("ls-files", "--stage", "-z").split("\0")[:-1]
        tracked = {line.partition("\t")[2]: line.split()[1] for line in lines}
        names = set(tracked)
        while names := {name.rpartition("/")[0] for name in names if "/" in name}:
            tracked |= dict.fromkeys(names, "")
        return tracked

    def _git(self, *words: str) -> str:
        git = ["git", *SAFE_OPTIONS, f"--git-dir={self.own}", *words]
        variables = {name: os.environ[name] for name in FINDS_SETTINGS if name in os.environ}
        variables |= SAFE_VARIABLES | {"PATH": self._search_path}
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
        marker, known = top / ".git", self._known.get(top)
        if not known or known.folders != git_folders(marker):
            self._known[top] = Repository(marker, trusted_path(*self._workspace.folders))
        return self._known[top]

    def inside(self, outer: Repository) -> list[Repository]:
        """Of those that have been found so far."""
        return [known for top, known in list(self._known.items()) if outer.top in top.parents]

    def around(self, path: Path) -> Repository | None:
        top = repository_top(path)
        return self.at(top) if top else None


def with_husky_scripts(hooks: Path) -> Path:
    """husky's hooks are in `.husky/_`, and they run the scripts one folder up."""
    return hooks.parent if hooks.name == "_" else hooks
