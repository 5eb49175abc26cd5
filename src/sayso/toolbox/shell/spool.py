"""Keeps a stream of any length in flat memory."""

from contextlib import suppress
from io import BytesIO
from pathlib import Path
from tempfile import SpooledTemporaryFile
from typing import IO

from sayso.toolbox.cuts import end_of, start_of
from sayso.toolbox.screen import as_on_screen

SHOWN_BYTES = 24_000  # of one stream, in one result
MEMORY_BYTES = 1 << 20
REDRAWN_BYTES = 4 << 20  # the most that is read whole, in case it is mostly progress bars
KEPT_BYTES = 256 << 20


class Spool:
    """A stream's first bytes, and a ring of its latest in a file that has no name."""

    def __init__(self, folder: Path) -> None:
        self.size = 0
        self._head = b""
        self._ring: IO[bytes] = SpooledTemporaryFile(  # noqa: SIM115
            MEMORY_BYTES, buffering=0, dir=str(folder)
        )
        self._ring_start, self._ring_size = 0, KEPT_BYTES

    def write(self, data: bytes) -> None:
        self._head += data[: SHOWN_BYTES - len(self._head)]
        while data:
            place = (self.size - self._ring_start) % self._ring_size
            try:
                self._ring.seek(place)
                written = self._ring.write(data[: self._ring_size - place])
            except OSError:  # the disk is full, and the tail matters most
                self.release()
                continue
            self.size, data = self.size + written, data[written:]

    def read(self, start: int, length: int) -> tuple[int, bytes]:
        """Up to `length` bytes, and where they begin: after `start`, if the ring has moved on."""
        oldest = max(self._ring_start, self.size - self._ring_size)
        if start < min(oldest, len(self._head)):
            return start, self._head[start : start + length]
        start = min(max(start, oldest), self.size)
        length = min(length, self.size - start)
        self._ring.seek((start - self._ring_start) % self._ring_size)
        data = self._ring.read(length)
        self._ring.seek(0)
        return start, data + self._ring.read(length - len(data))

    def page(self, start: int) -> tuple[int, bytes]:
        """As much as one result shows. It ends with a whole line, where more follows."""
        start, data = self.read(start, SHOWN_BYTES + 1)
        return start, _head(data, SHOWN_BYTES)

    def ends(self, start: int) -> tuple[str, bool]:
        """All from `start` on, or else its head and tail; and whether the middle was cut."""
        begins, head = self.read(start, SHOWN_BYTES)
        if begins == start and start + len(head) == self.size:
            return head.decode(errors="replace"), False
        head = _head(head, SHOWN_BYTES // 2) if begins == start else b""
        cut_from = start + len(head)
        _, tail = self.read(max(cut_from, self.size - SHOWN_BYTES // 2 - 1), SHOWN_BYTES)
        tail = _tail(tail, SHOWN_BYTES // 2)
        gap = f"[... {self.size - len(tail) - cut_from} bytes cut, from offset {cut_from} ...]\n"
        return (head + gap.encode() + tail).decode(errors="replace"), True

    def screen(self, start: int) -> tuple[str, bool]:
        """Like `ends`, but as a terminal would leave it."""
        if self.size - start <= REDRAWN_BYTES:
            begins, data = self.read(start, REDRAWN_BYTES)
            text = as_on_screen(data.decode(errors="replace"))
            is_whole = (begins, len(data)) == (start, self.size - start)
            if is_whole and len(text.encode()) <= SHOWN_BYTES:
                return text, False
        text, was_cut = self.ends(start)
        return as_on_screen(text), was_cut

    def release(self) -> None:
        """Give up all but the head, and keep what comes later in a small ring in memory."""
        with suppress(OSError):
            self._ring.close()
        self._ring, self._ring_start, self._ring_size = BytesIO(), self.size, MEMORY_BYTES


def _head(data: bytes, room: int) -> bytes:
    """Up to the end of a line, or where one line is most of it, of a word."""
    if len(data) <= room:
        return data
    length = data.rfind(b"\n", room // 2, room) + 1
    return data[: length or len(start_of(data.decode("latin-1"), room))]


def _tail(data: bytes, room: int) -> bytes:
    """As `_head`, from the other end."""
    if start := data.find(b"\n", 0, len(data) // 2) + 1:
        return data[start:]
    return data[len(data) - len(end_of(data.decode("latin-1"), room)) :]
