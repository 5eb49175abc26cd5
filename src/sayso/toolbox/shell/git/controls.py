"""Sees to it that git, which may write .git, leaves nothing there that would start a program."""

import os
import re
from collections.abc import Iterator
from contextlib import contextmanager, suppress

from sayso.sandbox.repositories import Repository

# They would send git to another configuration. What does not exist cannot be made read-only.
REDIRECTS = ("commondir", "config.worktree")
BRANCH_HEADING = re.compile(rb'\[branch "[^"\\]+"\]')
TRACKING = re.compile(rb"\t(remote = [\w./-]+|merge = refs/[^\s\\]+|rebase = \w+)")


@contextmanager
def keeping_controls(repository: Repository, config_is_writable: bool) -> Iterator[None]:
    """Takes back a change to the configuration that is more than branch tracking."""
    config = repository.shared / "config"
    places = (folder / name for folder in repository.folders for name in REDIRECTS)
    absent = [path for path in places if not os.path.lexists(path)]
    before = config.read_bytes() if config_is_writable else None
    try:
        yield
    finally:
        for path in absent:
            with suppress(OSError):
                path.unlink()
        if before is not None:
            is_plain_file = config.is_file() and not config.is_symlink()
            if not (is_plain_file and only_tracking_differs(before, config.read_bytes())):
                config.unlink(missing_ok=True)
                config.write_bytes(before)


def only_tracking_differs(before: bytes, after: bytes) -> bool:
    (old_rest, old_branches), (rest, branches) = _split(before), _split(after)
    is_old_or_tracking = (line in old_branches or TRACKING.fullmatch(line) for line in branches)
    return rest == old_rest and all(is_old_or_tracking)


def _split(config: bytes) -> tuple[list[bytes], list[bytes]]:
    """The lines outside the sections of branches, and those inside."""
    rest: list[bytes] = []
    branches: list[bytes] = []
    current = rest
    for line in filter(bytes.strip, config.splitlines()):
        if BRANCH_HEADING.fullmatch(line):
            current = branches
            continue
        if line.lstrip().startswith(b"["):
            current = rest
        current.append(line)
    return rest, branches
