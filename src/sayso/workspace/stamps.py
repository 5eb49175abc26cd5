"""Tells whether a file has changed, without reading it."""

import os
from operator import attrgetter
from pathlib import Path
from typing import NamedTuple

# A stamp as a plain tuple, which compares equal to it. For loops over every file of a project.
stamp_fields = attrgetter("st_ctime_ns", "st_mtime_ns", "st_size", "st_ino")


class FileStamp(NamedTuple):
    """What differs once a file has been written or replaced. Undo stores these, in this order."""

    changed_ns: int  # no program can set this one back
    modified_ns: int
    size: int
    inode: int

    @classmethod
    def of(cls, status: os.stat_result) -> "FileStamp":
        return cls._make(stamp_fields(status))


def stamps_of(*paths: Path | str) -> list[FileStamp]:
    """Of those that exist."""
    stamps = []
    for path in paths:
        try:
            stamps.append(FileStamp.of(os.stat(path)))
        except OSError:
            continue
    return stamps
