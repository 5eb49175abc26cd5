"""Only what exists can be made read-only, so an empty folder stands in for a missing one."""

import fcntl
import os
import stat
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path

MODE = stat.S_ISVTX | 0o755  # the sticky bit tells it from a folder that the user made


@contextmanager
def placeholder(folder: Path) -> Iterator[bool]:
    """Says whether it stands in. The last command to need it removes it, if it is still empty."""
    with suppress(OSError):
        folder.mkdir(MODE)
    if not (folder.is_dir() and folder.lstat().st_mode & stat.S_ISVTX):
        yield False
        return
    descriptor = os.open(folder, os.O_RDONLY)
    try:
        with suppress(OSError):
            fcntl.flock(descriptor, fcntl.LOCK_SH | fcntl.LOCK_NB)
        yield True
    finally:
        with suppress(OSError):
            fcntl.flock(descriptor, fcntl.LOCK_EX | fcntl.LOCK_NB)
            folder.rmdir()
        os.close(descriptor)
