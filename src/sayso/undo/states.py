"""What a path holds at one moment, and a change from one such state to another."""

import hashlib
import os
import stat
import time
from collections.abc import Callable
from typing import Any, NamedTuple

from sayso.workspace.stamps import FileStamp, stamp_fields

MAX_EDITED_BYTES = 256 << 20  # of a file that a call names, or that was covered before it grew
TICK_NS, COARSE_TICK_NS = 20_000_000, 2_000_000_000

# Why a path is not covered.
IGNORED = "ignored by an ignore file"
GIT = "git's own state"
SECRET = "a secret"
HUGE = "too big to snapshot"
OVER_LIMIT = "past the limits of a snapshot"
UNREADABLE = "not readable"
SPECIAL = "not a regular file"
MOVED_IN = "perhaps moved from a place that is not covered"
AFTER_CRASH = "changed after the server had stopped"

Keep = Callable[[str, bytes], object]  # stores bytes under their digest


class PathState(NamedTuple):
    """A file, a link or a folder. Where there is nothing, the state is None."""

    mode: int
    digest: str = ""  # of a file's bytes or a link's target; with a gap, any sign of change
    gap: str = ""  # why the contents are not stored

    @property
    def is_folder(self) -> bool:
        return stat.S_ISDIR(self.mode)


class SnapshotEntry(NamedTuple):
    """A state, and the stamp by which it is recognised without reading the file again."""

    state: PathState
    stamp: FileStamp
    settled: bool  # False while another write could still get the same timestamps

    @property
    def stored_bytes(self) -> int:
        return 0 if self.state.gap or self.state.is_folder else self.stamp.size

    @classmethod
    def from_json(cls, fields: list[Any]) -> "SnapshotEntry":
        return cls(PathState(*fields[0]), FileStamp(*fields[1]), fields[2])


class Change(NamedTuple):
    """One path going from one state to another. Its fields are stored, in this order."""

    path: str  # relative, where it is inside the workspace
    before: PathState | None
    after: PathState | None
    in_place: bool  # the same inode before and after, so its hard links changed with it
    at: float

    @property
    def gap(self) -> str:
        return next((state.gap for state in (self.before, self.after) if state and state.gap), "")

    def is_continued_by(self, later: "Change") -> bool:
        return self.after == later.before

    def joined(self, later: "Change") -> "Change":
        return later._replace(before=self.before, in_place=self.in_place and later.in_place)


class Difference(NamedTuple):
    """Two looks at one path."""

    path: str
    old: SnapshotEntry | None
    new: SnapshotEntry | None

    @property
    def is_real(self) -> bool:
        """Whether more than a timestamp differs."""
        return (self.old and self.old.state) != (self.new and self.new.state)

    def as_change(self, gap: str = "") -> Change:
        before, after = (entry.state if entry else None for entry in (self.old, self.new))
        if after and gap:
            after = after._replace(gap=after.gap or gap)
        in_place = bool(self.old and self.new and self.old.stamp.inode == self.new.stamp.inode)
        return Change(self.path, before, after, in_place, time.time())


def is_settled(info: os.stat_result) -> bool:
    """Whether the file system's clock has ticked since this change, so the next one will show."""
    tick = TICK_NS if info.st_ctime_ns % 10**9 else COARSE_TICK_NS
    return time.time_ns() - info.st_ctime_ns > tick


def unstored_entry(info: os.stat_result, gap: str, sign: object = "") -> SnapshotEntry:
    state = PathState(info.st_mode, f"{stamp_fields(info)}{sign}", gap)
    return SnapshotEntry(state, FileStamp.of(info), settled=True)


def read_entry(
    path: str, info: os.stat_result, keep: Keep, old: SnapshotEntry | None = None
) -> SnapshotEntry:
    """Read what `info` describes, and hand its bytes to `keep`."""
    mode, stamp, settled = info.st_mode, FileStamp.of(info), is_settled(info)
    if stat.S_ISDIR(mode):
        return SnapshotEntry(PathState(mode), stamp, settled)
    if not (stat.S_ISREG(mode) or stat.S_ISLNK(mode)):
        return unstored_entry(info, SPECIAL)
    if info.st_size > MAX_EDITED_BYTES:
        return unstored_entry(info, HUGE)
    try:
        data = os.readlink(os.fsencode(path)) if stat.S_ISLNK(mode) else _bytes_of(path, stamp.size)
    except OSError:
        if old and not old.state.gap and old.stamp[1:] == stamp[1:]:  # only its mode changed
            return SnapshotEntry(PathState(mode, old.state.digest), stamp, settled)
        return unstored_entry(info, UNREADABLE)
    digest = hashlib.sha256(data).hexdigest()
    keep(digest, data)
    return SnapshotEntry(PathState(mode, digest), stamp, settled)


def look_at(path: str, keep: Keep, old: SnapshotEntry | None = None) -> SnapshotEntry | None:
    """What is at a real path. Whatever lies behind a link is elsewhere, and so is not there."""
    try:
        return read_entry(path, os.lstat(path), keep, old) if has_real_folder(path) else None
    except OSError:
        return None


def has_real_folder(path: str) -> bool:
    folder = os.path.dirname(path)
    return os.path.realpath(folder) == folder and os.path.isdir(folder)


def _bytes_of(path: str, size: int) -> bytes:
    # The flags matter if a link or a pipe has just taken the file's place.
    with open(os.open(path, os.O_RDONLY | os.O_NOFOLLOW | os.O_NONBLOCK), "rb") as file:
        return file.read(size)
