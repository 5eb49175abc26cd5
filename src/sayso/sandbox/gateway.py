"""The ways out of the private network: a proxy for each command, and this machine's own ports."""

import asyncio
import errno
import socket
from collections.abc import Callable, Coroutine
from contextlib import ExitStack, closing, suppress
from functools import partial
from secrets import token_hex
from typing import Protocol

from sayso.protocol import LOOPBACK_NAMES
from sayso.protocol.hosts import Host
from sayso.sandbox import proxy
from sayso.sandbox.network import PrivateNetwork
from sayso.sandbox.streams import join

LOOPBACK_ADDRESSES = {socket.AF_INET: "127.0.0.1", socket.AF_INET6: "::1"}

ConnectionHandler = Callable[
    [asyncio.StreamReader, asyncio.StreamWriter], Coroutine[None, None, None]
]


class NetworkAccess(Protocol):
    """What one command may reach. The rules live above the sandbox, which only asks."""

    local_ports: list[int]  # of this machine
    allows_any_host: bool
    refusals: dict[Host, str]  # each with what to tell the model

    async def addresses(self, host: Host) -> list[str]:
        """Where the host may be reached. Raises a ProxyError if it may not."""


class Gateway:
    """Serves one private network, or on macOS this machine's loopback."""

    def __init__(self, network: PrivateNetwork | None) -> None:
        self._network = network
        # A database client speaks to no proxy, so its port is opened inside, once for all.
        self._forwarded: dict[int, tuple[ExitStack, list[NetworkAccess]]] = {}

    async def open(self, access: NetworkAccess, until: ExitStack) -> tuple[int, dict[str, str]]:
        """Gives the proxy's port, and the variables that lead a command to it."""
        for port in access.local_ports if self._network else ():
            await self._forward(port, access, until)
        password = token_hex(16)
        handler = partial(proxy.serve, access.addresses, password)
        port = await self._listen(socket.AF_INET, 0, handler, until)
        url = f"http://sayso:{password}@127.0.0.1:{port}"
        direct = [*sorted(LOOPBACK_NAMES), "0.0.0.0"]
        variables = {"HTTP_PROXY": url, "HTTPS_PROXY": url, "NO_PROXY": ",".join(direct)}
        variables |= {name.lower(): value for name, value in variables.items()}
        # These tools would else prefer the proxy in their own settings, which is out of reach.
        own = ("npm_config_proxy", "npm_config_https_proxy", "CARGO_HTTP_PROXY", "YARN_HTTPS_PROXY")
        return port, variables | dict.fromkeys(own, url)

    async def _forward(self, port: int, access: NetworkAccess, until: ExitStack) -> None:
        if port not in self._forwarded:
            if not _is_taken(port):
                return  # nothing is there to reach, and the command may want the port for itself
            self._forwarded[port] = (listeners := ExitStack(), [])
            for family in LOOPBACK_ADDRESSES:
                with suppress(OSError):  # a sandboxed server has it, or there is no IPv6
                    await self._listen(family, port, partial(self._connect, port), listeners)
        self._forwarded[port][1].append(access)
        until.callback(self._release, port, access)

    def _release(self, port: int, access: NetworkAccess) -> None:
        listeners, users = self._forwarded[port]
        users.remove(access)
        if not users:
            del self._forwarded[port]
            listeners.close()

    async def _connect(
        self, port: int, reader: asyncio.StreamReader, writer: asyncio.StreamWriter
    ) -> None:
        host, newest = Host("localhost", port), self._forwarded[port][1][-1]
        with closing(writer), suppress(proxy.ProxyError):
            await join((reader, writer), await proxy.dial(host, await newest.addresses(host)))

    async def _listen(
        self, family: socket.AddressFamily, port: int, handler: ConnectionHandler, until: ExitStack
    ) -> int:
        """Closing `until` ends the open connections too."""
        connections: set[asyncio.Task[None]] = set()

        def accept(reader: asyncio.StreamReader, writer: asyncio.StreamWriter) -> None:
            connections.add(task := asyncio.create_task(handler(reader, writer)))
            task.add_done_callback(connections.discard)

        def end_connections() -> None:
            for task in connections:
                task.cancel()

        made = self._network.new_socket(family) if self._network else socket.socket(family)
        listener = until.enter_context(made)
        listener.setsockopt(socket.SOL_SOCKET, socket.SO_REUSEADDR, 1)
        listener.bind((LOOPBACK_ADDRESSES[family], port))
        server = await asyncio.start_server(accept, sock=listener)
        until.callback(end_connections)
        until.callback(server.close)
        return int(listener.getsockname()[1])


def _is_taken(port: int) -> bool:
    """Whether something listens on this machine. Connecting would show up in a database's log."""
    for family, address in LOOPBACK_ADDRESSES.items():
        try:
            socket.create_server((address, port), family=family).close()
        except OSError as error:
            if error.errno in (errno.EADDRINUSE, errno.EACCES):
                return True
    return False
