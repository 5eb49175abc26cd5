"""An HTTP client with the environment's proxy and certificates, and words for their failures."""

import os
import ssl
from functools import cache
from typing import NamedTuple
from urllib.parse import urlsplit
from urllib.request import getproxies, proxy_bypass

import httpx2
from socksio import SOCKSError

from sayso.models.base import Endpoint, ModelError
from sayso.models.wire.failures import TransientFailure, quoted
from sayso.protocol import LOOPBACK_NAMES, UsageError

TIMEOUT = httpx2.Timeout(None, connect=10)


class ProxySetting(NamedTuple):
    """A proxy's address, and the variable that gave it."""

    url: str
    variable: str


def http_client(endpoint: Endpoint) -> httpx2.AsyncClient:
    if urlsplit(endpoint.base_url).scheme == "https":
        tls = _certificates(os.environ.get("SSL_CERT_FILE"), os.environ.get("SSL_CERT_DIR"))
    else:
        tls = ssl.SSLContext(ssl.PROTOCOL_TLS_CLIENT)  # it needs none, and this trusts nobody
    proxy = _proxy_for(endpoint)
    try:
        return httpx2.AsyncClient(
            verify=tls,
            proxy=proxy.url if proxy else None,
            timeout=TIMEOUT,
            # Only an Authorization header is dropped on the way to another host.
            follow_redirects=endpoint.api != "messages",
            trust_env=False,
        )
    except (ValueError, httpx2.InvalidURL):
        assert proxy
        raise UsageError(
            f"{proxy.variable} is not a proxy's address. Use http://HOST:PORT or socks5://HOST:PORT."
        ) from None


def connection_failure(endpoint: Endpoint, error: BaseException) -> ModelError:
    host, proxy = endpoint.host, _proxy_for(endpoint)
    said = quoted(endpoint, str(error) or type(error).__name__)
    if "CERTIFICATE_VERIFY_FAILED" in said:
        reason = said.rpartition("failed: ")[2].partition(" (_ssl")[0].rstrip(".")
        fix = "If your network has its own authority, set SSL_CERT_FILE to its certificate."
        return ModelError(f"The certificate of {host} is not trusted: {reason}. {fix}")
    if not isinstance(
        error, httpx2.ConnectError | httpx2.ConnectTimeout | httpx2.ProxyError | SOCKSError
    ):
        return TransientFailure(f"The connection to {host} broke: {said}")
    if proxy:
        fix = f"Check {proxy.variable}, or add the host to NO_PROXY."
        return TransientFailure(f"Cannot reach {host} through the proxy: {said} {fix}", tries=3)
    fix = "Check that it is running, and that the address is right."
    return TransientFailure(f"Cannot reach the model at {host}: {said} {fix}", tries=3)


def _proxy_for(endpoint: Endpoint) -> ProxySetting | None:
    """httpx would pick one itself, but fails on any variable that holds `socks://`."""
    where = urlsplit(endpoint.base_url)
    if where.hostname in LOOPBACK_NAMES:  # a proxy cannot reach this machine's own ports
        return None
    proxies = getproxies()
    kind = where.scheme if where.scheme in proxies else "all"
    if kind not in proxies or proxy_bypass(endpoint.host):
        return None
    url = proxies[kind] if "://" in proxies[kind] else f"http://{proxies[kind]}"
    variable = f"{kind}_proxy" if f"{kind}_proxy" in os.environ else f"{kind.upper()}_PROXY"
    return ProxySetting(url.replace("socks://", "socks5://", 1), variable)


@cache  # slow to read, and each turn connects afresh
def _certificates(file: str | None, folder: str | None) -> ssl.SSLContext:
    try:
        if file or folder:
            return ssl.create_default_context(cafile=file or None, capath=folder or None)
    except OSError as error:
        raise UsageError(
            f"SSL_CERT_FILE names {file}, which gives no certificates ({error.strerror}). "
            "Name a PEM file, or unset it."
        ) from None
    return httpx2.create_ssl_context()
