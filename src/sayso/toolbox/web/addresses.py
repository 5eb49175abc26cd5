"""Reads web addresses, and tells public IP addresses from private ones. Nothing here connects."""

import re
from ipaddress import IPv4Address, ip_address, ip_network
from urllib.parse import urlsplit

from sayso.policy.rules import canonical_host
from sayso.protocol import LOOPBACK_NAMES
from sayso.workspace.call import ToolError

DEFAULT_PORTS = {"http": 80, "https": 443}
MAX_URL_LENGTH = 8000
GLOBAL_UNICAST = ip_network("2000::/3")
NAT64 = ip_network("64:ff9b::/96")
# Clouds serve credentials from these too, and `is_global` does not know it.
CLOUD_INTERNAL = (ip_network("192.0.0.0/24"), ip_network("168.63.129.16/32"))


def with_scheme(url: str) -> str:
    """People leave it out, as in `example.com` and `localhost:3000`."""
    url = url.strip()
    if re.match(r"[a-zA-Z][\w+.-]*:(?!\d)", url):
        return url
    host, _ = host_and_port(f"http://{url}")
    return f"http://{url}" if is_loopback(host) else f"https://{url}"


def host_and_port(url: str) -> tuple[str, int]:
    """Refuses an address in which two parsers could find different hosts."""
    try:
        parts = urlsplit(url)
        host = canonical_host(parts.hostname or "")
        is_plain = re.fullmatch(r"[\w.:-]+", host) and "@" not in parts.netloc
        if parts.scheme in DEFAULT_PORTS and is_plain and len(url) <= MAX_URL_LENGTH:
            return host, DEFAULT_PORTS[parts.scheme] if parts.port is None else parts.port
    except ValueError:
        pass
    raise ToolError(
        f"Cannot open {url!r:.200}. Give an http or https address with no user name in it, "
        "like https://example.com/page."
    )


def is_public(text: str) -> bool:
    address = ip_address(text)
    if isinstance(address, IPv4Address):
        is_internal = any(address in network for network in CLOUD_INTERNAL)
        return address.is_global and not address.is_multicast and not is_internal
    translated = IPv4Address(address.packed[-4:]) if address in NAT64 else None
    if carried := address.ipv4_mapped or address.sixtofour or translated:
        return is_public(str(carried))
    return address.is_global and address in GLOBAL_UNICAST


def is_loopback(host: str) -> bool:
    """Whether a host says, with no look-up, that it is this machine."""
    try:
        return ip_address(host).is_loopback
    except ValueError:
        return host in LOOPBACK_NAMES


def bracketed(host: str) -> str:
    """A host as it is written in a URL or a rule."""
    return f"[{host}]" if ":" in host else host
