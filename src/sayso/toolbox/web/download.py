"""Downloads one page of text, within limits of size and time, judging every redirect."""

import asyncio
import re
import zlib
from contextlib import aclosing
from dataclasses import dataclass
from urllib.parse import urljoin

import httpx
from bs4.dammit import EncodingDetector

from sayso.toolbox.web.addresses import bracketed, host_and_port
from sayso.toolbox.web.guard import HostGuard
from sayso.workspace.call import ToolError

MAX_BYTES = 2 << 20
MAX_REDIRECTS = 10
TIMEOUT_SECONDS = 30.0
CONNECT_SECONDS = 5.0
TEXT_TYPES = re.compile(r"text/.*|application/(.*\+)?(json|xml|javascript|(x-)?yaml|toml|x-sh)")
# A server may give no type, or the wrong one.
BINARY = re.compile(r"[\x00-\x06\x0e-\x19]|\A%PDF-")
SNIFFED_CHARACTERS = 1024
HEADERS = {
    "User-Agent": "sayso",
    "Accept": "text/markdown, text/html;q=0.9, */*;q=0.5",
    "Accept-Encoding": "gzip",
}


@dataclass(frozen=True)
class DownloadedPage:
    """The decoded body of a web page."""

    url: str  # where the redirects ended
    text: str
    is_html: bool
    is_cut: bool


async def download(url: str, guard: HostGuard) -> DownloadedPage:
    try:
        async with asyncio.timeout(TIMEOUT_SECONDS):
            return await _follow(url, guard)
    except TimeoutError:
        raise ToolError(f"{url:.200} took over {TIMEOUT_SECONDS:g} s. Try later.") from None
    except (httpx.HTTPError, httpx.InvalidURL, ValueError, zlib.error) as error:
        raise ToolError(f"Could not fetch {url!r:.200}: {str(error) or repr(error)}") from None


async def _follow(url: str, guard: HostGuard) -> DownloadedPage:
    first_host, _ = host_and_port(url)
    # A bare transport keeps no cookies and uses no proxy. It keeps no connection either,
    # since two names may share an address, and each needs its own certificate check.
    limits = httpx.Limits(max_keepalive_connections=0)
    async with httpx.AsyncHTTPTransport(limits=limits) as transport:
        for redirects in range(MAX_REDIRECTS + 1):
            try:
                host, port = host_and_port(url)
                guard.require_allowed(host, approved=host == first_host)
                addresses = await guard.addresses(
                    host, not redirects and guard.is_own_server(host, port)
                )
            except ToolError as error:
                if redirects:
                    raise ToolError(f"Redirected. {error}", redirect_url=f"{url:.2000}") from None
                raise
            async with aclosing(await _get(transport, url, host, addresses)) as response:
                if not response.has_redirect_location:
                    return await _read(url, response)
                url = urljoin(url, response.headers["Location"])
    raise ToolError(f"The page redirects over {MAX_REDIRECTS} times.")


async def _get(
    transport: httpx.AsyncHTTPTransport, url: str, host: str, addresses: list[str]
) -> httpx.Response:
    named = httpx.URL(url).copy_with(host=bracketed(host))
    request = httpx.Request(
        "GET",
        named.copy_with(host=bracketed(addresses[0])),
        headers=HEADERS | {"Host": named.netloc.decode()},
        extensions={"sni_hostname": host, "timeout": {"connect": CONNECT_SECONDS}},
    )
    try:
        return await transport.handle_async_request(request)
    except (httpx.ConnectError, httpx.ConnectTimeout):
        if len(addresses) == 1:
            raise
        return await _get(transport, url, host, addresses[1:])


async def _read(url: str, response: httpx.Response) -> DownloadedPage:
    if not response.is_success:
        status = response.status_code
        raise ToolError(f"{url:.200} answered {status} {response.reason_phrase}.", status=status)
    content_type = response.headers.get("Content-Type", "text/plain")
    media_type = content_type.partition(";")[0].strip().lower()
    if not TEXT_TYPES.fullmatch(media_type):
        raise ToolError(f"{url:.200} is {media_type:.100}, and only text can be fetched.")
    # httpx would unpack each chunk whole, however large it grows.
    packing = response.headers.get("Content-Encoding", "").strip().lower()
    is_packed = "gzip" in packing
    gzip = zlib.decompressobj(wbits=zlib.MAX_WBITS | 16)
    body = bytearray()
    async for chunk in response.aiter_raw():
        body += gzip.decompress(chunk, MAX_BYTES + 1) if is_packed else chunk
        if len(body) > MAX_BYTES or gzip.eof:
            break
    if is_packed and not gzip.eof and len(body) <= MAX_BYTES:
        raise ToolError(f"{url:.200} ended in the middle of its compressed data. Try again.")
    is_html = "html" in media_type
    text = _decoded(bytes(body[:MAX_BYTES]), response.charset_encoding, is_html)
    if BINARY.search(text, 0, SNIFFED_CHARACTERS):
        kind = f"packed with {packing:.20}" if packing and not is_packed else "binary data"
        raise ToolError(f"{url:.200} is {kind}, and only text can be fetched.")
    return DownloadedPage(url, text, is_html, is_cut=len(body) > MAX_BYTES)


def _decoded(body: bytes, charset: str | None, is_html: bool) -> str:
    """As the page says that it is encoded, or else as UTF-8."""
    body, marked = EncodingDetector.strip_byte_order_mark(body)
    charset = marked or charset or EncodingDetector.find_declared_encoding(body, is_html)
    try:
        return body.decode(charset or "utf-8", errors="replace")
    except LookupError:
        return body.decode(errors="replace")
