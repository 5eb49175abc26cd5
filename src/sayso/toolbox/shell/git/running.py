"""Runs git or a hook in its sandbox, on the streams of the shim that asked."""

import asyncio
from contextlib import suppress

from sayso.sandbox.request import SandboxedCommand

GRACE_SECONDS = 0.5


def with_variables(variables: dict[str, str]) -> list[str]:
    """What came from a command is set only inside the sandbox, and never for bubblewrap itself."""
    return ["/usr/bin/env", "--", *(f"{name}={value}" for name, value in variables.items())]


async def run_sandboxed(program: list[str], sandboxed: SandboxedCommand, streams: list[int]) -> int:
    stdin, stdout, stderr = streams
    process = await asyncio.create_subprocess_exec(
        *sandboxed.wrapper, *program,
        stdin=stdin, stdout=stdout, stderr=stderr, env=sandboxed.variables, start_new_session=True,
    )  # fmt: skip
    try:
        status = await process.wait()
    except asyncio.CancelledError:
        await asyncio.to_thread(_end, process.pid)
        raise
    return status if status >= 0 else 128 - status


def _end(leader: int) -> None:
    """Git gets a moment to drop its locks."""
    import psutil

    with suppress(psutil.Error):
        sandbox = psutil.Process(leader)
        for process in (inside := sandbox.children(recursive=True)):
            with suppress(psutil.Error):
                process.terminate()
        psutil.wait_procs(inside, GRACE_SECONDS)
        sandbox.kill()
