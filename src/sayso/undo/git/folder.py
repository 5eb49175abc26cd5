"""Reads one repository's state from its files, and runs git on it with nothing of the project's."""

import os
import re
import stat
import subprocess
from collections.abc import Iterator
from contextlib import suppress
from pathlib import Path

from sayso.filesystem.git_places import GitPlaces, pointed_to
from sayso.safe_git import SAFE_OPTIONS, SAFE_VARIABLES
from sayso.undo.git.states import (
    CONFIG,
    HEAD,
    INDEX,
    OPERATION_FILES,
    OPERATION_FOLDERS,
    STASH_LOG,
    GitState,
    is_operation,
    is_ref,
)
from sayso.undo.states import Keep, look_at

GIT_SECONDS = 30
MAX_REF_BYTES = 4096
OBJECT_ID = re.compile(r"[0-9a-f]{40}(?:[0-9a-f]{24})?")
PACKED_REF = re.compile(rf"^({OBJECT_ID.pattern}) (refs/\S+)$", re.MULTILINE)
REMOTES = "refs/remotes/"  # these mirror another repository, which undo cannot change
OWN_REFS = ("refs/bisect/", "refs/worktree/", "refs/rewritten/")  # not shared between worktrees
FILES = (INDEX, CONFIG, STASH_LOG, *OPERATION_FILES)


class GitRefusal(OSError):
    """git refused, and the message is its own."""


class GitFolder:
    """One repository's `.git`, as undo reads and writes it."""

    def __init__(self, marker: Path, search_path: str) -> None:
        self.top = marker.parent
        self.own, self.shared = GitPlaces.of(marker)
        self._search_path = search_path

    @property
    def exists(self) -> bool:
        return os.path.isfile(self.own / HEAD)

    @property
    def uses_reftable(self) -> bool:
        return os.path.isdir(self.shared / "reftable")

    def path_of(self, name: str) -> Path:
        is_own = name in (HEAD, INDEX) or is_operation(name) or name.startswith(OWN_REFS)
        return (self.own if is_own else self.shared) / name

    def stamps(self) -> list[os.stat_result]:
        """One of these differs whenever the state does: git writes a ref by renaming a file."""
        paths = [str(self.path_of(name)) for name in (HEAD, "packed-refs", "reftable", *FILES)]
        paths += (str(self.own / name) for name in self._operation_files())
        for place in {self.own, self.shared}:
            paths += (folder for folder, _, _ in os.walk(place / "refs"))
        found = []
        for path in sorted(paths):
            with suppress(OSError):
                found.append(os.lstat(path))
        return found

    def read(self, keep: Keep) -> GitState:
        state = {HEAD: _line_of(self.own / HEAD)} | self._refs()
        for name in (*FILES, *self._operation_files()):
            entry = look_at(str(self.path_of(name)), keep)
            if entry and stat.S_ISREG(entry.state.mode) and not entry.state.gap:
                time = f" {entry.stamp.modified_ns}" if name == INDEX else ""
                state[name] = entry.state.digest + time
        return state

    def branches_checked_out_elsewhere(self) -> set[str]:
        others = {self.shared, *self.shared.glob("worktrees/*")} - {self.own}
        heads = (_line_of(other / HEAD) for other in others if self._has_files(other))
        return {head.removeprefix("ref: ") for head in heads}

    def was_pushed_to(self, remote_ref: str) -> bool:
        with suppress(OSError):
            return (self.shared / "logs" / remote_ref).read_bytes().endswith(b"update by push\n")
        return False

    def run(
        self, *words: str, given: str = "", folder: Path | None = None, **variables: str
    ) -> str:
        """Give git's output. `folder` stands in for the working tree."""
        folder = folder or self.top
        command = ["git", *SAFE_OPTIONS, f"--git-dir={self.own}", f"--work-tree={folder}", *words]
        try:
            done = subprocess.run(
                command,
                cwd=folder,
                env={"PATH": self._search_path} | SAFE_VARIABLES | variables,
                input=os.fsencode(given),
                capture_output=True,
                timeout=GIT_SECONDS,
                start_new_session=True,  # git that is killed with us would leave its lock behind
            )
        except (FileNotFoundError, subprocess.TimeoutExpired) as error:
            raise GitRefusal(0, f"git could not be run: {error}") from None
        if done.returncode:
            raise GitRefusal(0, os.fsdecode(done.stderr).strip().partition("\n")[0])
        return os.fsdecode(done.stdout)

    def _has_files(self, git_folder: Path) -> bool:
        """A bare repository has a HEAD but no files, and so has a worktree that was deleted."""
        if git_folder == self.shared:
            return os.path.isfile(git_folder / INDEX)
        marker = pointed_to(git_folder / "gitdir")
        return bool(marker and os.path.exists(marker))

    def _refs(self) -> GitState:
        refs = {}
        if os.path.isfile(packed := self.shared / "packed-refs"):
            refs = {name: id for id, name in PACKED_REF.findall(os.fsdecode(packed.read_bytes()))}
        for place in {self.own, self.shared}:
            for name in _files_under(place, "refs"):
                is_ours = is_ref(name) and self.path_of(name) == place / name
                value = _line_of(place / name)
                if is_ours and OBJECT_ID.fullmatch(value) and not name.endswith(".lock"):
                    refs[name] = value
        return refs

    def _operation_files(self) -> list[str]:
        return [name for folder in OPERATION_FOLDERS for name in _files_under(self.own, folder)]


def _files_under(place: Path, folder: str) -> Iterator[str]:
    if not os.path.islink(place / folder):
        for parent, _, names in os.walk(place / folder):
            yield from (os.path.join(os.path.relpath(parent, place), name) for name in names)


def _line_of(path: Path) -> str:
    with suppress(OSError):
        if stat.S_ISREG(os.lstat(path).st_mode):
            with path.open("rb") as file:
                return os.fsdecode(file.readline(MAX_REF_BYTES)).strip()
    return ""
