"""Carries httpx's requests to sayso's own server on this machine.

httpx's usual transport serves any server, proxy and event loop, and so takes longer over a call
than most tools do. This one knows its server: plain HTTP/1.1, with an end to every body.
"""

import asyncio
import time
from collections import deque
from collections.abc import AsyncIterator, Callable
from dataclasses import dataclass

import httptools
import httpx

IDLE_SECONDS = 5  # the server waits far longer, so a call never meets a closing connection


@dataclass
class LoopbackConnection:
    """One open socket, which carries one request at a time."""

    port: int | None
    reader: asyncio.StreamReader
    writer: asyncio.StreamWriter
    idle_since: float = 0.0

    def close(self) -> None:
        self.writer.transport.abort()  # by which the server knows to cancel an unfinished call


class LoopbackTransport(httpx.AsyncBaseTransport):
    """Opens a connection for each request that runs beside others, and uses them again."""

    def __init__(self) -> None:
        self._idle: list[LoopbackConnection] = []
        self._is_closed = False

    async def handle_async_request(self, request: httpx.Request) -> httpx.Response:
        message = _head_of(request) + await request.aread()
        connection = self._take_idle(request.url.port) or await _connect(request.url)
        answer = IncomingAnswer(connection, self._keep)
        try:
            connection.writer.write(message)
            await answer.read_head(request.extensions["timeout"]["read"])
        except BaseException:
            connection.close()
            raise
        return httpx.Response(answer.status, headers=answer.headers, stream=answer)

    async def aclose(self) -> None:
        self._is_closed = True
        while self._idle:
            self._idle.pop().close()
        await asyncio.sleep(0)  # the sockets close in the loop's next round

    def _take_idle(self, port: int | None) -> LoopbackConnection | None:
        while self._idle:
            connection = self._idle.pop()
            is_fresh = time.monotonic() - connection.idle_since < IDLE_SECONDS
            is_open = not (connection.reader.at_eof() or connection.writer.is_closing())
            if connection.port == port and is_fresh and is_open:
                return connection
            connection.close()
        return None

    def _keep(self, connection: LoopbackConnection) -> None:
        if self._is_closed:
            connection.close()
        else:
            connection.idle_since = time.monotonic()
            self._idle.append(connection)


class IncomingAnswer(httpx.AsyncByteStream):
    """One response, as it arrives. httptools calls the `on_` methods."""

    def __init__(
        self, connection: LoopbackConnection, keep: Callable[[LoopbackConnection], None]
    ) -> None:
        self.status = 0
        self.headers: list[tuple[bytes, bytes]] = []
        self._connection, self._keep = connection, keep
        self._parser = httptools.HttpResponseParser(self)
        self._chunks: deque[bytes] = deque()
        self._is_whole = self._is_reusable = False

    def on_header(self, name: bytes, value: bytes) -> None:
        self.headers.append((name, value))

    def on_headers_complete(self) -> None:
        self.status = self._parser.get_status_code()

    def on_body(self, chunk: bytes) -> None:
        self._chunks.append(chunk)

    def on_message_complete(self) -> None:
        self._is_whole, self._is_reusable = True, self._parser.should_keep_alive()

    async def read_head(self, seconds: float | None) -> None:
        try:
            async with asyncio.timeout(seconds):
                while not self.status:
                    await self._read_more()
        except TimeoutError:
            raise httpx.ReadTimeout("No answer came in time.") from None

    async def __aiter__(self) -> AsyncIterator[bytes]:
        while self._chunks or not self._is_whole:
            if self._chunks:
                yield self._chunks.popleft()
            else:
                await self._read_more()

    async def aclose(self) -> None:
        del self._parser  # it refers back to this, and the two would wait for a look for garbage
        if self._is_reusable:
            self._keep(self._connection)
        else:
            self._connection.close()

    async def _read_more(self) -> None:
        try:
            if not (data := await self._connection.reader.read(1 << 16)):
                raise ConnectionError("The server closed the connection.")
            self._parser.feed_data(data)
        except (OSError, httptools.HttpParserError) as error:
            raise httpx.ReadError(str(error)) from None


async def _connect(url: httpx.URL) -> LoopbackConnection:
    try:
        return LoopbackConnection(url.port, *await asyncio.open_connection(url.host, url.port))
    except OSError as error:
        raise httpx.ConnectError(str(error)) from None


def _head_of(request: httpx.Request) -> bytes:
    lines = [b"%s %s HTTP/1.1" % (request.method.encode(), request.url.raw_path)]
    lines += [b"%s: %s" % header for header in request.headers.raw]
    if any(b"\r" in line or b"\n" in line for line in lines):
        raise httpx.LocalProtocolError("A header holds a line break.")
    return b"\r\n".join([*lines, b"", b""])
