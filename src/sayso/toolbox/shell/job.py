"""One command, from its start to its end."""

import asyncio
import os
import signal
from collections.abc import Callable, Coroutine
from contextlib import ExitStack, suppress
from pathlib import Path
from secrets import token_hex
from subprocess import DEVNULL
from typing import Literal

from sayso.protocol import Caller
from sayso.toolbox.shell.spool import Spool
from sayso.toolbox.shell.statuses import CheckStatuses
from sayso.workspace.news import Audience

Stream = Literal["stdout", "stderr"]

GRACE_SECONDS = 0.5  # between SIGTERM and SIGKILL
LAST_WORDS_SECONDS = 0.05  # a child left in the background may hold the pipes open for ever


class Job(asyncio.SubprocessProtocol):
    """A command's process, with its output and how far that has been read."""

    _transport: asyncio.SubprocessTransport
    pid: int

    def __init__(self, command: str, spool_folder: Path, mark: str, checks: CheckStatuses) -> None:
        self.command, self.checks = command, checks
        self.explain: Callable[[str], str] = lambda output: ""  # what to say of the sandbox
        self.output: dict[Stream, Spool] = {s: Spool(spool_folder) for s in ("stdout", "stderr")}
        self.read_to: dict[Stream, int] = dict.fromkeys(self.output, 0)
        self.urls: dict[str, str] = {}  # where this machine reaches each of its ports
        self.exit_code: int | None = None
        self.owner = Caller()  # of a job in the background
        self.yet_to_hear: set[Audience] = set()  # should it fail
        self.while_running = ExitStack()
        self.while_running.callback(checks.close)
        self._mark = (mark, token_hex(8))
        self._ended, self._drained = asyncio.Event(), asyncio.Event()

    async def start(self, program: list[str], variables: dict[str, str], folder: Path) -> None:
        spawn = asyncio.get_running_loop().subprocess_exec(
            lambda: self,
            *program,
            stdin=DEVNULL,
            pass_fds=self.checks.descriptors,
            cwd=folder,
            env=variables | dict([self._mark]),
            start_new_session=True,  # with no terminal, nothing can ask for a password
        )
        starting = asyncio.ensure_future(spawn)
        try:
            await asyncio.shield(starting)
        except asyncio.CancelledError:
            await starting  # asyncio itself would kill one process, then wait for its children
            await self.stop()
            raise

    def accompany(self, work: Coroutine[None, None, None]) -> None:
        """Do `work` for as long as the command runs."""
        task = asyncio.ensure_future(work)
        self.while_running.callback(task.cancel)
        if self._ended.is_set():
            self.while_running.close()

    async def wait(self, seconds: float) -> bool:
        """Say whether the command ended within that time."""
        ended = await _happens(self._ended, seconds)
        if ended:
            await _happens(self._drained, LAST_WORDS_SECONDS)
        return ended

    async def stop(self) -> None:
        """End the command and all that it started."""
        from sayso.toolbox.shell import trees

        self.yet_to_hear.clear()
        tree = []
        try:
            tree = await asyncio.to_thread(trees.ask_to_end, *self._mark, self.pid)
            await self.wait(GRACE_SECONDS)
        finally:
            if not self._ended.is_set():
                with suppress(OSError):
                    os.killpg(self.pid, signal.SIGKILL)
            await asyncio.to_thread(trees.end, *self._mark, tree)
        await self.wait(GRACE_SECONDS)

    def discard_output(self) -> None:
        for spool in self.output.values():
            spool.release()

    def pipe_data_received(self, fd: int, data: bytes) -> None:
        self.output["stdout" if fd == 1 else "stderr"].write(data)

    def connection_made(self, transport: asyncio.BaseTransport) -> None:
        assert isinstance(transport, asyncio.SubprocessTransport)
        self._transport, self.pid = transport, transport.get_pid()

    def process_exited(self) -> None:
        status = self._transport.get_returncode() or 0
        self.exit_code = status if status >= 0 else 128 - status  # as a shell shows a signal
        self.while_running.close()
        self._ended.set()

    def connection_lost(self, exc: Exception | None) -> None:
        self._transport.close()
        self._drained.set()


async def _happens(event: asyncio.Event, seconds: float) -> bool:
    with suppress(TimeoutError):
        async with asyncio.timeout(seconds):
            await event.wait()
    return event.is_set()
