"""The files that a command finds in the place of secret ones, and whether it read them.

A device such as /dev/null would make `cp -r` fail, and file watchers restart without end.
"""

import ctypes
import hashlib
import os
import struct
from collections import Counter
from collections.abc import Iterable
from contextlib import suppress
from pathlib import Path

from sayso.redaction.names import is_secret_name
from sayso.redaction.shapes import url_passwords
from sayso.storage import private_folder

NOTE = "# sayso hides this secret file from commands.\n"
IN_ACCESS = 0x1
EVENT = struct.Struct("iIII")  # of inotify; an event of a file has no name after it


class StandIns:
    """One read-only file for each secret file. Linux says when one is read."""

    def __init__(self, folder: Path) -> None:
        self._folder = folder
        self._libc = ctypes.CDLL(None)
        self._queue: int | None = None
        self._watched: dict[int, Path] = {}
        self._reads: Counter[Path] = Counter()
        self.told: dict[str, set[Path]] = {}  # the reads that each conversation has heard of

    def of(self, secret: Path) -> Path:
        name = f"hidden-{hashlib.sha256(bytes(secret)).hexdigest()[:16]}"
        stand_in = private_folder(self._folder) / name
        if secret.name == ".npmrc":
            text = NOTE + _without_logins(secret)
            # Only when it differs: a running npm would find it empty for a moment.
            if not stand_in.exists() or stand_in.read_text() != text:
                stand_in.write_text(text)
        elif not stand_in.exists():
            stand_in.write_text(NOTE)
            self._watch(stand_in, secret)
        return stand_in

    def reads(self) -> Counter[Path]:
        """How often each secret's stand-in has been read so far, by any command."""
        with suppress(OSError):
            while self._queue is not None and (events := os.read(self._queue, 1 << 16)):
                numbers = (event[0] for event in EVENT.iter_unpack(events))
                self._reads.update(self._watched[n] for n in numbers if n in self._watched)
        return self._reads.copy()

    def close(self) -> None:
        if self._queue is not None and self._queue >= 0:
            os.close(self._queue)

    def _watch(self, stand_in: Path, secret: Path) -> None:
        if self._queue is None:
            self._queue = self._libc.inotify_init1(os.O_NONBLOCK | os.O_CLOEXEC)
        number = self._libc.inotify_add_watch(self._queue, bytes(stand_in), IN_ACCESS)
        self._watched[number] = secret


def _without_logins(npmrc: Path) -> str:
    """npm must still find the user's registry, proxy and certificates."""
    lines: Iterable[str] = ()
    with suppress(OSError):
        lines = npmrc.read_text(errors="replace").splitlines(keepends=True)
    return "".join(
        line
        for line in lines
        if not line.lstrip().startswith(("#", ";"))
        and not is_secret_name(line.partition("=")[0].rpartition(":")[2])
        and not any(url_passwords(line))
    )
