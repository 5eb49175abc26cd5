"""A SOCKS5 proxy on loopback: the browser's only way out.

Playwright's request hooks miss redirects and leave DNS to Chromium. A proxy sees every connection.
"""

import asyncio
from collections.abc import Awaitable, Callable
from contextlib import closing, suppress
from ipaddress import ip_address

from sayso.policy.rules import canonical_host
from sayso.protocol import Refusal
from sayso.sandbox.streams import Streams, connect, join
from sayso.toolbox.web.addresses import bracketed
from sayso.workspace.call import ToolError

CONNECT_SECONDS = 5
MAX_FAILURES_KEPT = 20
# RFC 1928
NO_AUTHENTICATION = b"\x05\x00"
CONNECTED = b"\x05\x00\x00\x01" + bytes(6)
NOT_CONNECTED = b"\x05\x02\x00\x01" + bytes(6)
ADDRESS_BYTES = {1: 4, 4: 16}  # by address type; the third type is a name


class SocksProxy:
    """Connects one browser session to the addresses that it may reach, and to no others."""

    def __init__(self, addresses: Callable[[str, int], Awaitable[list[str]]]) -> None:
        """`addresses` says where a host and port may be reached, or raises a ToolError."""
        self.failures: dict[str, str] = {}  # host and port, and why they were not reached
        self._addresses = addresses
        self._connections: set[asyncio.Task[None]] = set()

    async def start(self) -> str:
        self._server = await asyncio.start_server(self._accept, "127.0.0.1", 0)
        return f"socks5://127.0.0.1:{self._server.sockets[0].getsockname()[1]}"

    async def disconnect(self) -> None:
        """End the open connections, so that each host is judged afresh."""
        for connection in self._connections:
            connection.cancel()
        await asyncio.gather(*self._connections, return_exceptions=True)

    async def close(self) -> None:
        self._server.close()
        await self.disconnect()

    def _accept(self, reader: asyncio.StreamReader, writer: asyncio.StreamWriter) -> None:
        connection = asyncio.create_task(self._serve(reader, writer))
        self._connections.add(connection)
        connection.add_done_callback(self._connections.discard)

    async def _serve(self, reader: asyncio.StreamReader, writer: asyncio.StreamWriter) -> None:
        with closing(writer), suppress(OSError, EOFError, ValueError, Refusal):
            host, port = await _handshake(reader, writer)
            try:
                site = await self._connect(host, port)
            except ToolError as error:
                if len(self.failures) < MAX_FAILURES_KEPT:
                    self.failures[f"{bracketed(host)}:{port}"] = str(error)
                writer.write(NOT_CONNECTED)
                return
            writer.write(CONNECTED)
            await join((reader, writer), site)

    async def _connect(self, host: str, port: int) -> Streams:
        if streams := await connect(await self._addresses(host, port), port, CONNECT_SECONDS):
            return streams
        raise ToolError(f"Nothing answers at {host} on port {port}. Is its server running?")


async def _handshake(reader: asyncio.StreamReader, writer: asyncio.StreamWriter) -> tuple[str, int]:
    _, methods = await reader.readexactly(2)
    await reader.readexactly(methods)
    writer.write(NO_AUTHENTICATION)
    *_, kind = await reader.readexactly(4)
    raw = await reader.readexactly(ADDRESS_BYTES.get(kind) or ord(await reader.readexactly(1)))
    host = str(ip_address(raw)) if kind in ADDRESS_BYTES else canonical_host(raw.decode())
    return host, int.from_bytes(await reader.readexactly(2))
