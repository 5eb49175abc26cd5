"""Runs blocking work beside the event loop."""

import asyncio
from collections.abc import Callable
from typing import TypeVar

T = TypeVar("T")


async def to_the_end(work: Callable[[], T], on_cancel: Callable[[], None] | None = None) -> T:
    """Like `asyncio.to_thread`, but a cancel waits for the work, which a thread cannot abandon.

    `on_cancel` can ask the work to end early.
    """
    task = asyncio.ensure_future(asyncio.to_thread(work))
    try:
        return await asyncio.shield(task)
    except asyncio.CancelledError:
        if on_cancel:
            on_cancel()
        await asyncio.gather(task, return_exceptions=True)
        raise
