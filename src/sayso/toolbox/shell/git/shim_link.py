"""The server's end of the shims: their folder, their socket, and what they send."""

import asyncio
import os
import shlex
import socket
import sys
import tempfile
from contextlib import ExitStack
from dataclasses import dataclass
from pathlib import Path

SHIM = Path(__file__).with_name("shim.py").read_bytes()


@dataclass(frozen=True)
class ShimCall:
    """What a shim was started with. It comes from inside the sandbox, so none of it is trusted."""

    name: str  # git, or a hook's
    arguments: list[str]
    folder: str
    variables: dict[str, str]
    streams: list[int]


def write_shims(helpers: Path, inside: Path) -> None:
    (helpers / "shim.py").write_bytes(SHIM)
    (helpers / "bin").mkdir()
    start = shlex.join([sys.executable, "-IS", str(inside / "shim.py")])
    (helpers / "bin/git").write_text(f'#!/bin/sh\nexec {start} "$0" "$@"\n')
    (helpers / "bin/git").chmod(0o700)


def listen_in(helpers: Path) -> socket.socket:
    listener = socket.socket(socket.AF_UNIX)
    with tempfile.TemporaryDirectory(dir="/tmp") as near:  # a socket's path must be short
        os.symlink(helpers, f"{near}/to")
        listener.bind(f"{near}/to/socket")
    listener.listen()
    listener.setblocking(False)
    return listener


async def receive_streams(line: socket.socket, until: ExitStack) -> list[int]:
    """The shim's input, output and errors, which git then uses as its own."""
    line.settimeout(10)
    _, streams, _, _ = await asyncio.to_thread(socket.recv_fds, line, 1, 3)
    for descriptor in streams:
        os.set_inheritable(descriptor, False)
        until.callback(os.close, descriptor)
    return streams
