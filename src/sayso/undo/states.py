"""What a path holds at one moment, and a change from one such state to another."""

import hashlib
import os
import stat
import time
from collections.abc import Callable, Container, Iterator
from typing import Any, NamedTuple

from sayso.workspace.stamps import FileStamp, stamp_fields

MAX_EDITED_BYTES = 256 << 20  # of a file that a call names, or that was covered before it grew
TICK_NS, COARSE_TICK_NS = 20_000_000, 2_000_000_000

# Why a path is not covered.
REBUILDABLE = "ignored, and a tool can build it again"
GIT = "a whole git repository"
SECRET = "a secret"
HUGE = "too big to snapshot"
OVER_LIMIT = "past the limits of a snapshot"
IGNORED_OVER_LIMIT = "ignored, and past the limits of a snapshot"
UNREADABLE = "not readable"
SPECIAL = "not a regular file"
MOVED_IN = "perhaps moved from a place that is not covered"
AFTER_CRASH = "changed after the server had stopped"
IRREPLACEABLE = (GIT, SECRET, HUGE, OVER_LIMIT, IGNORED_OVER_LIMIT, UNREADABLE)

Keep = Callable[[str, bytes], object]  # stores bytes under their digest


class PathState(NamedTuple):
    """A file, a link or a folder. Where there is nothing, the state is None."""

    mode: int
    digest: str = ""  # of a file's bytes or a link's target; with a gap, any sign of change
    gap: str = ""  # why the contents are not stored

    @property
    def is_folder(self) -> bool:
        return stat.S_ISDIR(self.mode)

    def has_contents_of(self, other: "PathState | None") -> bool:
        """Whether the two differ at most in their permissions."""
        if not other:
            return False
        return stat.S_IFMT(self.mode) == stat.S_IFMT(other.mode) and self.digest == other.digest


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

    def reversed(self) -> "Change":
        return self._replace(before=self.after, after=self.before)

    @classmethod
    def now(cls, path: str, before: PathState | None, after: PathState | None) -> "Change":
        return cls(path, before, after, False, time.time())

    @classmethod
    def from_json(cls, fields: list[Any]) -> "Change":
        path, before, after, in_place, at = fields
        return cls(path, before and PathState(*before), after and PathState(*after), in_place, at)


class Move(NamedTuple):
    """A file or a folder that got another name."""

    source: str
    target: str
    inode: int

    def reversed(self) -> "Move":
        return Move(self.target, self.source, self.inode)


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
    # What happens inside a repository is recorded in git's own terms.
    state = PathState(info.st_mode, "" if gap == GIT else f"{stamp_fields(info)}{sign}", gap)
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


def keep_nothing(digest: str, data: bytes) -> None:
    """A `Keep` for when only the state is wanted."""


def folders_above(path: str) -> Iterator[str]:
    """From "a/b/c": "a/b", then "a"."""
    while path := path.rpartition("/")[0]:
        yield path


def is_within(path: str, tops: Container[str]) -> bool:
    """Whether a path is one of `tops`, or lies under one."""
    return path in tops or any(folder in tops for folder in folders_above(path))


def _bytes_of(path: str, size: int) -> bytes:
    # The flags matter if a link or a pipe has just taken the file's place.
    with open(os.open(path, os.O_RDONLY | os.O_NOFOLLOW | os.O_NONBLOCK), "rb") as file:
        return file.read(size)
