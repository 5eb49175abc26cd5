"""An agent that works in a draft, with a tool server of its own."""

import asyncio
from collections.abc import AsyncIterator
from contextlib import asynccontextmanager

from sayso.agent import Agent
from sayso.client.drafts import Draft
from sayso.client.launcher import ToolServer
from sayso.loop.user import User
from sayso.settings import Settings


@asynccontextmanager
async def agent_in(
    draft: Draft, settings: Settings, user: User, resume: str | None = None
) -> AsyncIterator[Agent]:
    """On leaving, its server has gone, so the draft can be dropped or opened again."""
    server = ToolServer(settings, draft=draft)
    try:
        with Agent(settings=settings, server=server, resume=resume) as agent:
            agent.set_user(user)
            try:
                yield agent
            finally:
                await agent.disconnect()
    finally:
        server.close()
        await asyncio.to_thread(server.wait)
