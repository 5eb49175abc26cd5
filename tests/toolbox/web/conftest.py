import socket

import pytest

from support.sites import mock_site


@pytest.fixture(autouse=True)
def dns(monkeypatch):
    """The only names that resolve, all to this machine. Nothing is asked of a real resolver."""
    names = {name: ["127.0.0.1"] for name in ("127.0.0.1", "localhost", "docs.test", "other.test")}
    numeric = socket.getaddrinfo

    def resolve(host, *arguments, **options):
        found = names.get(host.decode() if isinstance(host, bytes) else host)
        if not found:
            raise socket.gaierror(socket.EAI_NONAME, "Name or service not known")
        addresses = found() if callable(found) else found
        return [entry for ip in addresses for entry in numeric(ip, *arguments, **options)]

    monkeypatch.setattr(socket, "getaddrinfo", resolve)
    return names


@pytest.fixture
def site():
    with mock_site({"/": "<title>Home</title><h1>Welcome</h1>"}) as running:
        yield running
