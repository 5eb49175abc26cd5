"""What the sandbox's proxy and the browser's share: looking up, connecting and joining."""

import asyncio
import socket
from contextlib import closing, suppress

CHUNK_BYTES = 1 << 16

Streams = tuple[asyncio.StreamReader, asyncio.StreamWriter]


async def addresses_of(name: str) -> list[str]:
    """Empty for a name that cannot be found."""
    with suppress(OSError, UnicodeError):
        found = await asyncio.get_running_loop().getaddrinfo(name, None, type=socket.SOCK_STREAM)
        return list(dict.fromkeys(str(entry[4][0]) for entry in found))
    return []


async def connect(addresses: list[str], port: int | None, seconds: float) -> Streams | None:
    """To the first that answers. Never by name, which could lead elsewhere the second time."""
    for address in addresses:
        with suppress(OSError):
            return await asyncio.wait_for(asyncio.open_connection(address, port), seconds)
    return None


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
