"""Where a git repository keeps its history and its controls, and which files it tracks."""

import os
import subprocess
from contextlib import suppress
from pathlib import Path

from sayso.workspace.stamps import FileStamp

GIT_SECONDS = 10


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
        self._index = own / "index"
        self._index_stamp: FileStamp | None = None
        self._tracked: dict[str, str] = {}  # each file's object id; none for a folder

    def serves(self, workspace: Path, inside: bool) -> bool:
        """Whether git may write here. A nested `.git` file could point to any repository at all."""
        return inside or workspace.is_relative_to(self.top)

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
        variables = {"PATH": self._search_path}
        with suppress(OSError, subprocess.TimeoutExpired):
            done = subprocess.run(
                git, cwd=self.top, env=variables, capture_output=True, timeout=GIT_SECONDS
            )
            return os.fsdecode(done.stdout)
        return ""


def _follow(pointer: Path, prefix: str = "") -> Path | None:
    if not os.path.isfile(pointer):
        return None
    with suppress(OSError, ValueError), pointer.open("rb") as file:
        target = os.fsdecode(file.readline(4096)).removeprefix(prefix).strip()
        return Path(os.path.realpath(pointer.parent / target))
    return None
