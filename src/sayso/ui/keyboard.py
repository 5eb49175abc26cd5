"""Reads from a terminal or a pipe without blocking the event loop."""

import asyncio
import os
import select
import termios
from contextlib import suppress

from sayso.protocol import UsageError

MAX_INPUT_BYTES = 10 << 20
TOO_LARGE = f"The input is over {MAX_INPUT_BYTES >> 20} MiB. Save it as a file, and name that."


def has_terminal() -> bool:
    return os.isatty(0) or os.isatty(2)


async def ask_on_terminal(question: str) -> str | None:
    """One line from the user, even where stdin is a pipe. None means that nobody is there."""
    if not has_terminal():
        return None
    try:
        terminal = os.open(os.ttyname(0 if os.isatty(0) else 2), os.O_RDWR | os.O_NOCTTY)
    except OSError:
        terminal = os.dup(0 if os.isatty(0) else 2)  # its device belongs to another user
    try:
        with suppress(termios.error):
            termios.tcflush(terminal, termios.TCIFLUSH)  # what was typed ahead answers nothing
        os.write(terminal, f"\a{question}".encode())
        return await LineReader(terminal).read()
    finally:
        os.close(terminal)


class LineReader:
    """Reads a file descriptor one line at a time."""

    def __init__(self, descriptor: int) -> None:
        self._descriptor = descriptor
        self._unread = bytearray()

    async def read(self) -> str | None:
        """The next line, or None at the end."""
        line = await self.read_as_typed()
        return line and line.strip()

    async def more_follows(self) -> bool:
        """Whether another line comes faster than anyone types, as in a paste."""
        if not (self._unread or _is_ready(self._descriptor)):
            await asyncio.sleep(0.01)
        return bool(self._unread) or _is_ready(self._descriptor)

    async def read_as_typed(self) -> str | None:
        while (end := self._unread.find(b"\n")) < 0:
            if len(self._unread) > MAX_INPUT_BYTES:
                raise UsageError(TOO_LARGE)
            if not (chunk := await read_some(self._descriptor)):
                if not self._unread:
                    return None
                chunk = b"\n"
            self._unread += chunk
        line = self._unread[:end]
        del self._unread[: end + 1]
        return _decode(line)


async def read_piped(wait_seconds: float | None) -> str | None:
    """All of stdin, or None if its first byte does not come in time."""
    try:
        data = bytearray(await asyncio.wait_for(read_some(0), wait_seconds))
    except TimeoutError:
        return None
    while data and (chunk := await read_some(0)):
        data += chunk
        if len(data) > MAX_INPUT_BYTES:
            raise UsageError(TOO_LARGE)
    return _decode(data)


async def read_some(descriptor: int) -> bytes:
    if not _is_ready(descriptor):  # a plain file is always ready
        loop, ready = asyncio.get_running_loop(), asyncio.Event()
        loop.add_reader(descriptor, ready.set)
        try:
            await ready.wait()
        finally:
            loop.remove_reader(descriptor)
    return os.read(descriptor, 1 << 16)


def _is_ready(descriptor: int) -> bool:
    return bool(select.select([descriptor], [], [], 0)[0])


def _decode(data: bytearray) -> str:
    return data.decode("utf-8-sig", "surrogateescape")
