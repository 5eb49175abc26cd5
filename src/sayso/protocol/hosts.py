"""A host and its port, as `Network(...)` rules and Bash's `hosts` write them."""

import re
from contextlib import suppress
from fnmatch import fnmatchcase
from ipaddress import IPv6Address, ip_address
from typing import NamedTuple

from sayso.protocol.calls import LOOPBACK_NAMES

FORM = re.compile(r"(?P<name>[\w*.-]{1,253}|\[[\da-fA-F:.]+\])(?::(?P<port>\d{1,5}|\*))?")


class Host(NamedTuple):
    """Each name of this machine's loopback is `localhost`, so that one rule covers them all."""

    name: str  # in a rule, it may hold a *
    port: int | None = None  # None is any

    @classmethod
    def parse(cls, text: str) -> "Host":
        found = FORM.fullmatch(text.strip())
        port = int(found["port"]) if found and found["port"] not in (None, "*") else None
        if not found or (port is not None and not 0 < port < 65536):
            raise ValueError("a host with no scheme or path, like pypi.org or localhost:5432")
        return cls.named(found["name"], port)

    @classmethod
    def named(cls, name: str, port: int | None) -> "Host":
        name = name.strip("[]").rstrip(".").encode("idna").decode().lower()
        with suppress(ValueError):
            address = ip_address(name)
            address = (isinstance(address, IPv6Address) and address.ipv4_mapped) or address
            name = "localhost" if address.is_unspecified else str(address)
        return cls("localhost" if name in LOOPBACK_NAMES else name, port)

    def __str__(self) -> str:
        name = f"[{self.name}]" if ":" in self.name else self.name
        return f"{name}:{self.port}" if self.port else name

    @property
    def is_loopback(self) -> bool:
        return self.name == "localhost" or bool(re.fullmatch(r"127(\.\d+){3}", self.name))

    @property
    def rule(self) -> str:
        """The narrow rule that allows it. The web's two ports go together."""
        is_web = self.port in (80, 443) and not self.is_loopback
        return f"Network({self._replace(port=None) if is_web else self})"

    def covers(self, other: "Host") -> bool:
        return fnmatchcase(other.name, self.name) and self.port in (None, other.port)
