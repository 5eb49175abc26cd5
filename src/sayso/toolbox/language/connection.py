"""JSON-RPC with one process, framed as the Language Server Protocol has it."""

import asyncio
import itertools
import json
import os
import re
import signal
from asyncio.subprocess import PIPE, Process
from collections.abc import Callable
from contextlib import suppress
from pathlib import Path
from typing import Any, Self

from sayso.protocol import Json, as_json

ANSWER_SECONDS = 30.0  # then it has hung
MAX_MESSAGE_BYTES = 32 << 20
LOG_BYTES = 8000
Listener = Callable[[str, Json], object]  # takes a method and its parameters, and gives any answer


class ServerFailed(Exception):
    """A language server has crashed or hung. The text completes a sentence about it."""


class Connection:
    """The client's side. It is small enough that a library would only add a slow import."""

    def __init__(self, process: Process, listener: Listener) -> None:
        self._process, self._listener = process, listener
        self._ids = itertools.count(1)
        self._waiting: dict[object, asyncio.Future[Json]] = {}
        self._reading = asyncio.create_task(self._read())
        self._complaint = asyncio.create_task(self._read_complaint())

    @classmethod
    async def open(
        cls, program: list[str], variables: dict[str, str], folder: Path, listener: Listener
    ) -> Self:
        process = await asyncio.create_subprocess_exec(
            *program,
            stdin=PIPE,
            stdout=PIPE,
            stderr=PIPE,
            env=variables,
            cwd=folder,
            start_new_session=True,
        )
        return cls(process, listener)

    def notify(self, method: str, parameters: Json) -> None:
        self._send({"method": method, "params": parameters})

    async def ask(self, method: str, parameters: Json) -> Any:
        """The result, or None if the server answers with an error."""
        number = next(self._ids)
        answer = self._waiting[number] = asyncio.get_running_loop().create_future()
        try:
            self._send({"id": number, "method": method, "params": parameters})
            if not await self.wait_for(answer, ANSWER_SECONDS):
                raise ServerFailed(f"did not answer in {ANSWER_SECONDS:g} s")
            return answer.result().get("result")
        finally:
            del self._waiting[number]

    async def wait_for(self, event: asyncio.Future[Any], seconds: float) -> bool:
        """Whether it came in time. If the server ends first, this fails."""
        either = (event, self._reading)
        await asyncio.wait(either, timeout=seconds, return_when=asyncio.FIRST_COMPLETED)
        if self._reading.done() and not event.done():
            raise ServerFailed(self._reading.result())
        return event.done()

    async def close(self) -> None:
        with suppress(OSError):  # it cannot write, so it has nothing to save
            os.killpg(self._process.pid, signal.SIGKILL)
        self._reading.cancel()
        self._complaint.cancel()
        await asyncio.wait([self._reading, self._complaint])
        with suppress(TimeoutError):
            await asyncio.wait_for(self._process.communicate(b""), 1)

    def _send(self, message: Json) -> None:
        assert self._process.stdin
        body = as_json({"jsonrpc": "2.0"} | message).encode()
        if not self._process.stdin.is_closing():
            self._process.stdin.write(b"Content-Length: %d\r\n\r\n%b" % (len(body), body))

    async def _read(self) -> str:
        """Handle messages for as long as they come, and then say why they do not."""
        assert self._process.stdout
        try:
            while True:
                head = await self._process.stdout.readuntil(b"\r\n\r\n")
                size = int(re.findall(rb"(?i)content-length: *(\d+)", head)[0])
                if size > MAX_MESSAGE_BYTES:
                    return f"sent a message of over {MAX_MESSAGE_BYTES >> 20} MiB"
                self._handle(json.loads(await self._process.stdout.readexactly(size)))
        except asyncio.IncompleteReadError:
            done, _ = await asyncio.wait([self._complaint], timeout=1)
            complaint = self._complaint.result() if done else ""
            return f"has ended ({complaint})" if complaint else "has ended"
        except (asyncio.LimitOverrunError, ValueError, LookupError, TypeError, AttributeError):
            return "sent something that is not the protocol"

    async def _read_complaint(self) -> str:
        """The last line of its log that speaks of an error, once that log has ended."""
        assert self._process.stderr
        log = b""
        while more := await self._process.stderr.read(1 << 16):
            log = (log + more)[-LOG_BYTES:]
        lines = log.decode(errors="replace").split("\n")
        errors = (line for line in reversed(lines) if re.search(r"(?i)^\W*\w*error\b", line))
        return next((line.strip() for line in errors if len(line) < 300), "")

    def _handle(self, message: Json) -> None:
        if "method" in message:
            answer = self._listener(message["method"], message.get("params") or {})
            if "id" in message:
                self._send({"id": message["id"], "result": answer})
        elif (waiting := self._waiting.get(message.get("id"))) and not waiting.done():
            waiting.set_result(message)
