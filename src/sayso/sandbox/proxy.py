"""The HTTP proxy through which one sandboxed command reaches the hosts that it may."""

import asyncio
import base64
import hmac
import re
from collections.abc import Awaitable, Callable
from contextlib import closing, suppress
from typing import NamedTuple
from urllib.parse import SplitResult, unquote, urlsplit
from urllib.request import getproxies_environment, proxy_bypass_environment  # type: ignore[attr-defined]

from sayso.protocol.hosts import Host
from sayso.sandbox.streams import CHUNK_BYTES, Streams, connect, copy, join

CONNECT_SECONDS = 10
REQUEST_LINE = re.compile(r"([A-Z]+) ([!-~]+) (HTTP/1\.[01])")
NOT_PASSED_ON = ("connection", "host", "keep-alive", "proxy-authorization", "proxy-connection")

# Gives the addresses at which a host may be reached, or none if its name cannot be found here.
HostJudge = Callable[[Host], Awaitable[list[str]]]


class ProxyError(Exception):
    """Why a connection is not made. The command gets it as an HTTP status."""

    def __init__(self, status: int, reason: str) -> None:
        super().__init__(reason)
        self.status = status


class ProxyRequest(NamedTuple):
    """The head of a request: a CONNECT, or a plain one with a whole http:// address."""

    method: str
    url: SplitResult
    version: str
    headers: list[tuple[str, str]]

    @property
    def host(self) -> Host:
        usual_port = 443 if self.method == "CONNECT" else 80
        return Host.parse(self.url.netloc)._replace(port=self.url.port or usual_port)

    def header(self, name: str) -> str:
        return ",".join(value for key, value in self.headers if key.lower() == name)


async def serve(
    judge: HostJudge, password: str, reader: asyncio.StreamReader, writer: asyncio.StreamWriter
) -> None:
    """One connection. Commands share a loopback, so `password` tells this one's from another's."""
    ended_early = (OSError, EOFError, asyncio.LimitOverrunError)
    with closing(writer), suppress(*ended_early):
        try:
            request = _parsed(await reader.readuntil(b"\r\n\r\n"))
            offered = request.header("proxy-authorization").encode()
            if not hmac.compare_digest(offered, _login("sayso", password).encode()):
                raise ProxyError(407, "Use the address in HTTPS_PROXY, with its password.")
            await _pass_on(request, await judge(request.host), (reader, writer))
        except ProxyError as error:
            writer.write(_answer(error))
            await writer.drain()


async def dial(host: Host, addresses: list[str]) -> Streams:
    if streams := await connect(addresses, host.port, CONNECT_SECONDS):
        return streams
    raise ProxyError(502, f"Nothing answers at {host}." if addresses else f"Cannot find {host}.")


async def _pass_on(request: ProxyRequest, addresses: list[str], client: Streams) -> None:
    is_tunnel, host = request.method == "CONNECT", request.host
    upstream = _users_proxy("https" if is_tunnel else "http", host)
    site = await (_dial_proxy(upstream) if upstream else dial(host, addresses))
    if is_tunnel and not upstream:
        client[1].write(b"HTTP/1.1 200 Connected\r\n\r\n")
        await join(client, site)
        return
    with closing(site[1]):
        site[1].write(_head(request, upstream))
        if is_tunnel:
            answer = await site[0].readuntil(b"\r\n\r\n")
            client[1].write(answer)
            # After a refusal, the command would be talking to the user's proxy itself.
            if re.match(rb"HTTP/1\.[01] 2", answer):
                await join(client, site)
        elif upstream:
            await _send_one_body(request, client, site)
        else:
            await join(client, site)


async def _send_one_body(request: ProxyRequest, client: Streams, proxy: Streams) -> None:
    """What follows the body could be a request for another host, so it is never read."""
    length = request.header("content-length") or "0"
    if request.header("transfer-encoding") or not re.fullmatch(r"\d{1,15}", length):
        raise ProxyError(411, "Send a Content-Length, or use https.")
    left = int(length)
    while left:
        proxy[1].write(await client[0].readexactly(size := min(left, CHUNK_BYTES)))
        await proxy[1].drain()
        left -= size
    await copy(proxy[0], client[1])


def _parsed(head: bytes) -> ProxyRequest:
    first, *lines = head.decode("latin-1").removesuffix("\r\n\r\n").split("\r\n")
    headers = [re.fullmatch(r"([\w.-]+):[ \t]*([^\r\n]*)", line) for line in lines]
    with suppress(ValueError):
        if (start := REQUEST_LINE.fullmatch(first)) and all(headers):
            method, target, version = start.groups()
            url = urlsplit(f"http://{target}" if method == "CONNECT" else target)
            request = ProxyRequest(method, url, version, [(h[1], h[2]) for h in headers if h])
            if url.scheme == "http" and "*" not in request.host.name:
                return request
    raise ProxyError(400, "This is an HTTP proxy. It takes CONNECT, or a whole http:// address.")


def _head(request: ProxyRequest, upstream: SplitResult | None) -> bytes:
    """Written anew, so that it names no host but the one that was judged."""
    url, headers = request.url, [("Host", request.url.netloc)]
    if request.method == "CONNECT":
        target = str(request.host)
    else:
        target = (url.path or "/") + (f"?{url.query}" if url.query else "")
        target = f"http://{url.netloc}{target}" if upstream else target
        headers += [pair for pair in request.headers if pair[0].lower() not in NOT_PASSED_ON]
        headers += [("Connection", "close")]
    if upstream and upstream.username:
        login = _login(unquote(upstream.username), unquote(upstream.password or ""))
        headers += [("Proxy-Authorization", login)]
    lines = [f"{request.method} {target} {request.version}", *map(": ".join, headers), "", ""]
    return "\r\n".join(lines).encode("latin-1")


def _users_proxy(scheme: str, host: Host) -> SplitResult | None:
    proxies = getproxies_environment()
    url = proxies.get(scheme) or proxies.get("all")
    if not url or host.is_loopback or proxy_bypass_environment(str(host), proxies):
        return None
    return urlsplit(url if "://" in url else f"http://{url}")


async def _dial_proxy(proxy: SplitResult) -> Streams:
    if proxy.scheme not in ("http", "https"):
        raise ProxyError(502, f"sayso cannot use a {proxy.scheme} proxy. Set HTTPS_PROXY.")
    is_secure = proxy.scheme == "https"
    try:
        port = proxy.port or (443 if is_secure else 80)
        connecting = asyncio.open_connection(proxy.hostname, port, ssl=is_secure or None)
        return await asyncio.wait_for(connecting, CONNECT_SECONDS)
    except (OSError, ValueError):
        raise ProxyError(502, f"The user's proxy at {proxy.hostname} does not answer.") from None


def _login(user: str, password: str) -> str:
    return "Basic " + base64.b64encode(f"{user}:{password}".encode()).decode()


def _answer(error: ProxyError) -> bytes:
    body = f"sayso: {error}\n".encode()
    asks = 'Proxy-Authenticate: Basic realm="sayso"\r\n' if error.status == 407 else ""
    head = f"HTTP/1.1 {error.status} Stopped by the sandbox\r\n{asks}Connection: close\r\n"
    return f"{head}Content-Length: {len(body)}\r\n\r\n".encode() + body
