"""Tells the user at once that a background job has failed, during a turn or between turns."""

import asyncio
from contextlib import suppress

from sayso.client.launcher import ToolServer
from sayso.client.tools import ToolClient
from sayso.events import Emit, Notice
from sayso.protocol import Caller, SaysoError
from sayso.protocol.operations.news import TakeNews

LOOK_SECONDS = 0.3


async def watch_jobs(server: ToolServer, caller: Caller, show: Emit) -> None:
    """Until the conversation has no job left."""
    client = ToolClient(server)  # the agent closes its own after each turn
    try:
        with suppress(SaysoError):  # the next call reports a server that has gone
            while news := await client.ask_if_offered(TakeNews(), caller):
                if news["text"]:
                    show(Notice(news["text"]))
                if not news["more_may_come"]:
                    break
                await asyncio.sleep(LOOK_SECONDS)
    finally:
        await client.disconnect()
