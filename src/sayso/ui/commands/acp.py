"""`sayso acp`: an editor's agent, on stdin and stdout."""

import asyncio
import os
import stat
from argparse import Namespace
from contextlib import redirect_stdout

from acp import stdio_streams
from acp.core import DEFAULT_STDIO_BUFFER_LIMIT_BYTES, AgentSideConnection

from sayso.protocol import UsageError
from sayso.ui.acp.editor_agent import EditorAgent
from sayso.ui.cli import settings_flags
from sayso.ui.context import Context

LAST_ANSWERS_SECONDS = 0.1  # so that requests which came with the end of the input are answered


async def serve_acp(context: Context, arguments: Namespace) -> int:
    if not all(
        stat.S_IFMT(os.fstat(end).st_mode) in (stat.S_IFIFO, stat.S_IFSOCK) for end in (0, 1)
    ):
        raise UsageError("`sayso acp` talks to an editor through pipes. Have the editor start it.")
    with open(os.dup(1), "w") as wire:
        os.dup2(2, 1)  # whatever else prints, llama.cpp too, must stay out of the protocol
        with redirect_stdout(wire):
            reader, writer = await stdio_streams(DEFAULT_STDIO_BUFFER_LIMIT_BYTES)
        flags = settings_flags(arguments)
        del flags["folder"]  # each session names its own
        agent = EditorAgent(flags)
        # The library's type lists every optional method.
        connection = AgentSideConnection(agent, writer, reader, listening=False)  # type: ignore[arg-type]
        try:
            await connection.listen()
            await asyncio.sleep(LAST_ANSWERS_SECONDS)
        finally:
            await connection.close()
            agent.close()
    return 0
