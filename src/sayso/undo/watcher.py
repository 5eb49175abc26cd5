"""Asks Linux which folders have changed, so that a snapshot can pass over the others."""

import ctypes
import os
import struct
from contextlib import suppress
from pathlib import Path

# IN_MODIFY, ATTRIB, CLOSE_WRITE, MOVED_FROM, MOVED_TO, CREATE and DELETE; ONLYDIR and DONT_FOLLOW.
EVENTS = 0x3CE | 0x3000000
OVERFLOW, WATCH_ENDED = 0x4000, 0x8000
EVENT = struct.Struct("iIII")
# ext4, XFS, Btrfs, tmpfs, overlayfs, ZFS, F2FS. A network or shared drive can change in silence.
LOCAL_DISKS = {0xEF53, 0x58465342, 0x9123683E, 0x01021994, 0x794C7630, 0x2FC12FC1, 0xF2F52010}
MAX_WATCHES = Path("/proc/sys/fs/inotify/max_user_watches")


class Watcher:
    """The kernel queues an event before the write returns, so there is nothing to wait for."""

    def __init__(self) -> None:
        self._libc = ctypes.CDLL(None)
        self._labels: dict[int, str] = {}
        self._queue, self._room = -1, 0
        self._local_device: int | None = None
        with suppress(OSError):
            self._room = int(MAX_WATCHES.read_text()) // 4  # editors need theirs too
            self._queue = self._libc.inotify_init1(os.O_NONBLOCK | os.O_CLOEXEC)

    def watch(self, folder: str, label: str, device: int | None = None) -> bool:
        """Report changes in `folder` under `label`. False where that cannot be relied on.

        Naming its `device` saves asking again what kind of disk that is.
        """
        if self._queue < 0 or len(self._labels) >= self._room:
            return False
        path = os.fsencode(folder)
        if device is None or device != self._local_device:
            disk = (ctypes.c_uint32 * 64)()
            if self._libc.statfs(path, disk) or disk[0] not in LOCAL_DISKS:
                return False
            self._local_device = device
        if (number := self._libc.inotify_add_watch(self._queue, path, EVENTS)) < 0:
            return False
        self._labels[number] = label
        return True

    def changed(self) -> set[str] | None:
        """The labels with a change since the last call. None means that any may have one."""
        if self._queue < 0:
            return None
        labels, complete = set(), True
        with suppress(BlockingIOError):
            while events := os.read(self._queue, 1 << 16):
                offset = 0
                while offset < len(events):
                    number, kind, _, name_length = EVENT.unpack_from(events, offset)
                    offset += EVENT.size + name_length
                    complete &= not kind & OVERFLOW
                    if number in self._labels:
                        labels.add(self._labels[number])
                        if kind & WATCH_ENDED:
                            del self._labels[number]
        return labels if complete else None

    def close(self) -> None:
        if self._queue >= 0:
            os.close(self._queue)
        self._queue = -1
