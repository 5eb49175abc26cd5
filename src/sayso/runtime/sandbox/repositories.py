"""Where a git repository keeps its history and its controls, and which files it tracks."""

import os
import subprocess
from contextlib import suppress
from pathlib import Path

GIT_SECONDS = 10


class Repository:
    def __init__(self, marker: Path, search_path: str) -> None:
        self.marker = marker  # `.git`: a folder, or in a worktree or submodule, a file
        self.top = marker.parent
        own = _follow(marker, "gitdir:") or Path(os.path.realpath(marker))
        shared = _follow(own / "commondir") or own
        folders = [f for f in dict.fromkeys([shared, own]) if os.path.isdir(f)]
        self.folders = [f for f in folders if f == marker or os.path.isfile(f / "HEAD")]
        self._search_path = search_path
        self._index = own / "index"
        self._index_stamp: tuple[int, int] | None = None
        self._tracked: set[str] = set()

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

    def tracks(self, path: Path) -> bool:
        """Whether git tracks this file, or one in this folder. With no answer from git, no."""
        if not (path.is_relative_to(self.top) and os.path.isfile(self._index)):
            return False
        status = self._index.stat()
        if self._index_stamp != (stamp := (status.st_ino, status.st_ctime_ns)):
            self._index_stamp, self._tracked = stamp, set()
            level = self._list_files()
            while level := level - {""}:
                self._tracked |= level
                level = {name.rpartition("/")[0] for name in level}
        return str(path.relative_to(self.top)) in self._tracked

    def _list_files(self) -> set[str]:
        # A command may have made this repository, so its settings must start no program.
        git = ["git", "-c", "core.fsmonitor=false", f"--git-dir={self._index.parent}"]
        try:
            done = subprocess.run(
                [*git, "ls-files", "-z"],
                cwd=self.top,
                env={"PATH": self._search_path},
                capture_output=True,
                timeout=GIT_SECONDS,
            )
        except (OSError, subprocess.TimeoutExpired):
            return set()
        return set(os.fsdecode(done.stdout).split("\0"))


def _follow(pointer: Path, prefix: str = "") -> Path | None:
    if not os.path.isfile(pointer):
        return None
    with suppress(OSError, ValueError), pointer.open("rb") as file:
        target = os.fsdecode(file.readline(4096)).removeprefix(prefix).strip()
        return Path(os.path.realpath(pointer.parent / target))
    return None
