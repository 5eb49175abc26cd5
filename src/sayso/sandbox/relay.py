"""Brings the ports that a background command opens to this machine's loopback."""

import asyncio
import os
import socket
from contextlib import closing, suppress
from functools import partial
from glob import glob

import psutil

from sayso.sandbox.network import PrivateNetwork
from sayso.sandbox.streams import join

POLL_SECONDS = 0.1
MAX_PORTS = 16  # of one command, so that one that runs wild cannot take this machine's


async def relay(network: PrivateNetwork, leader: int, urls: dict[str, str]) -> None:
    """Until cancelled, relay the ports of `leader`'s descendants, and keep `urls` up to date."""
    servers: dict[int, asyncio.Server] = {}
    seen: dict[str, tuple[str, int]] = {}
    try:
        while True:
            if (listeners := network.listeners()) != seen:
                seen, held = listeners, await asyncio.to_thread(_descriptors_under, leader)
                hosts = {port: host for name, (host, port) in seen.items() if name in held}
                for port in servers.keys() - hosts.keys():
                    servers.pop(port).close()
                    del urls[str(port)]
                for port in sorted(hosts.keys() - servers.keys())[: MAX_PORTS - len(servers)]:
                    servers[port] = await _listen(network, hosts[port], port)
                    outer_port = servers[port].sockets[0].getsockname()[1]
                    urls[str(port)] = f"http://127.0.0.1:{outer_port}"
            await asyncio.sleep(POLL_SECONDS)
    finally:
        urls.clear()
        for server in servers.values():
            server.close()


def _descriptors_under(leader: int) -> set[str]:
    held = set()
    with suppress(psutil.Error):
        for process in psutil.Process(leader).children(recursive=True):
            for descriptor in glob(f"/proc/{process.pid}/fd/*"):
                with suppress(OSError):
                    held.add(os.readlink(descriptor))
    return held


async def _listen(network: PrivateNetwork, host: str, port: int) -> asyncio.Server:
    connect = partial(_connect, network, host, port)
    try:
        return await asyncio.start_server(connect, "127.0.0.1", port)
    except OSError:  # taken on this machine, perhaps by the tool server
        return await asyncio.start_server(connect, "127.0.0.1", 0)


async def _connect(
    network: PrivateNetwork,
    host: str,
    port: int,
    from_client: asyncio.StreamReader,
    to_client: asyncio.StreamWriter,
) -> None:
    family = socket.AF_INET6 if ":" in host else socket.AF_INET
    with closing(to_client), suppress(OSError), network.new_socket(family) as inside:
        inside.setblocking(False)
        await asyncio.get_running_loop().sock_connect(inside, (host, port))
        await join((from_client, to_client), await asyncio.open_connection(sock=inside.dup()))
