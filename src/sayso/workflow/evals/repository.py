"""Reads a repository's history with git's plumbing, which runs none of the project's code."""

import io
import os
import posixpath
import re
import subprocess
import tarfile
import time
from collections.abc import Iterator, Sequence
from contextlib import suppress
from pathlib import Path
from typing import NamedTuple

from sayso.protocol import SaysoError, UsageError
from sayso.safe_git import SAFE_OPTIONS, SAFE_VARIABLES

MAX_TREE_BYTES = 500 << 20
LINK_MODE = b"120000"
PARTIAL_CLONE = re.compile(rb"^remote\..*\.promisor=true$", re.MULTILINE)


class Commit(NamedTuple):
    """A commit with one parent."""

    id: str
    message: str


def git(folder: Path, *words: str, given: bytes = b"", own_config: bool = True) -> bytes:
    """Without `own_config`, the user's signing and filters stay out."""
    variables = {name: value for name, value in os.environ.items() if not name.startswith("GIT_")}
    variables |= SAFE_VARIABLES
    if not own_config:
        variables |= {"GIT_CONFIG_GLOBAL": os.devnull, "GIT_CONFIG_NOSYSTEM": "1"}
    command = ["git", "--literal-pathspecs", *SAFE_OPTIONS, *words]
    try:
        done = subprocess.run(command, cwd=folder, env=variables, input=given, capture_output=True)
    except FileNotFoundError:
        raise UsageError("This needs git, and it is not on PATH. Install it.") from None
    if done.returncode:
        raise SaysoError(f"git failed in {folder}: {done.stderr.decode(errors='replace'):.300}")
    return done.stdout


def top_of(folder: Path) -> Path:
    try:
        git(folder, "rev-parse", "HEAD")
        return Path(os.fsdecode(git(folder, "rev-parse", "--show-toplevel").rstrip(b"\n")))
    except UsageError:
        raise
    except SaysoError:
        raise UsageError(f"{folder} is not in a git repository with commits.") from None


def require_all_files(top: Path) -> None:
    """A partial clone would fetch them one by one, with a program that its configuration names."""
    if PARTIAL_CLONE.search(git(top, "config", "--local", "--list")):
        raise UsageError(
            f"{top} is a partial clone, which lacks its old files. Clone it without --filter."
        )


def recent_commits(top: Path, most: int) -> Iterator[Commit]:
    """The newest first."""
    options = ("--min-parents=1", "--max-parents=1", f"--max-count={most}", "--format=%B%x00")
    for entry in git(top, "rev-list", *options, "HEAD").split(b"\0")[:-1]:
        heading, _, message = entry.decode(errors="replace").strip().partition("\n")
        yield Commit(heading.removeprefix("commit "), message.strip())


def changed_paths(top: Path, commit: Commit) -> list[str]:
    listed = git(top, "diff-tree", "-r", "-z", "--no-commit-id", "--name-only", commit.id)
    return [os.fsdecode(path) for path in listed.split(b"\0")[:-1]]


def patch_of(top: Path, commit: Commit, paths: Sequence[str]) -> bytes:
    return git(top, "diff-tree", "-p", "--binary", "--no-commit-id", commit.id, "--", *paths)


def archive_of(top: Path, revision: str, paths: Sequence[str] = ()) -> bytes:
    """A .tar.gz of the files. `git archive` would leave out what is marked export-ignore."""
    listed = git(top, "ls-tree", "-r", "-z", "--long", revision, "--", *paths).split(b"\0")[:-1]
    rows = [(*facts.split(), path) for facts, path in (row.split(b"\t", 1) for row in listed)]
    files = [
        (mode, blob, int(size), path) for mode, kind, blob, size, path in rows if kind == b"blob"
    ]
    if sum(size for _, _, size, _ in files) > MAX_TREE_BYTES:
        raise UsageError(f"This repository's files are over {MAX_TREE_BYTES >> 20} MiB in all.")
    wanted = b"".join(blob + b"\n" for _, blob, _, _ in files)
    contents = io.BytesIO(git(top, "cat-file", "--batch", given=wanted))
    packed = io.BytesIO()
    with tarfile.open(fileobj=packed, mode="w:gz", compresslevel=3) as archive:
        for mode, _, size, path in files:
            contents.readline()
            data = contents.read(size + 1)[:-1]
            if member := _member(os.fsdecode(path), mode, data):
                archive.addfile(member, io.BytesIO(data))
    return packed.getvalue()


def _member(path: str, mode: bytes, data: bytes) -> tarfile.TarInfo | None:
    """None for a link that leads out of the repository."""
    member = tarfile.TarInfo(path)
    if mode != LINK_MODE:
        member.mode, member.size = int(mode, 8) & 0o777, len(data)
        member.mtime = int(time.time())
        return member
    member.type, member.linkname = tarfile.SYMTYPE, os.fsdecode(data)
    target = posixpath.normpath(posixpath.join(posixpath.dirname(path), member.linkname))
    return None if target.partition("/")[0] in ("", "..") else member


def dependencies_of(top: Path) -> list[Path]:
    """Its node_modules and virtual environments, which a task borrows and cannot change."""
    entries = sorted(top.iterdir()) if top.is_dir() else []
    return [e for e in entries if e.name == "node_modules" or os.path.isfile(e / "pyvenv.cfg")]


def holders_of_history(top: Path) -> list[Path]:
    """All that may show a fix: its files, its git folder, and its other worktrees."""
    if not top.is_dir():  # as on a cluster's worker
        return []
    trees, shared = [top], []
    with suppress(SaysoError):
        lines = os.fsdecode(git(top, "worktree", "list", "--porcelain")).split("\n")
        trees += [Path(line[9:]) for line in lines if line.startswith("worktree ")]
        shared = [top / os.fsdecode(git(top, "rev-parse", "--git-common-dir").rstrip(b"\n"))]
    lent = dependencies_of(top)
    own = [entry for entry in top.iterdir() if entry not in lent and not entry.is_symlink()]
    others = [tree for tree in trees if tree != top and not top.is_relative_to(tree)]
    return [*(own if lent else [top]), *others, *(folder.resolve() for folder in shared)]
