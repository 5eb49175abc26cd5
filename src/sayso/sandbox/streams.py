"""Joins two connections."""

import asyncio
from contextlib import closing, suppress

CHUNK_BYTES = 1 << 16

Streams = tuple[asyncio.StreamReader, asyncio.StreamWriter]


async def join(one: Streams, other: Streams) -> None:
    """Copy both ways, until both have ended or one has failed."""
    with closing(one[1]), closing(other[1]), suppress(OSError):
        await asyncio.gather(copy(one[0], other[1]), copy(other[0], one[1]))


async def copy(source: asyncio.StreamReader, target: asyncio.StreamWriter) -> None:
    while data := await source.read(CHUNK_BYTES):
        target.write(data)
        await target.drain()
    if target.can_write_eof():
        target.write_eof()
    else:
        target.close()
