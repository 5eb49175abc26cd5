"""Binds a port, and runs an app on it."""

import errno
import socket
from typing import TYPE_CHECKING

from sayso.protocol import UsageError

if TYPE_CHECKING:
    from starlette.types import ASGIApp
    from uvicorn import Server


def listen(host: str, port: int) -> socket.socket:
    family = socket.AF_INET6 if ":" in host else socket.AF_INET
    try:
        listener = socket.create_server((host, port), family=family, backlog=512)
    except (OSError, OverflowError) as error:
        if getattr(error, "errno", None) == errno.EADDRINUSE:
            message = f"Port {port} is taken. Stop what holds it, or choose another with --port."
        else:
            message = f"Cannot listen on {host} port {port}: {error}. Check --host and --port."
        raise UsageError(message) from None
    # Connections inherit this. Without it, each answer waits 40 ms for a delayed ACK.
    listener.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
    return listener


def url_of(listener: socket.socket) -> str:
    """Where this machine's own programs reach a listener."""
    host, port = listener.getsockname()[:2]
    host = {"0.0.0.0": "127.0.0.1", "::": "::1"}.get(host, host)
    return f"http://[{host}]:{port}" if ":" in host else f"http://{host}:{port}"


def http_server(app: "ASGIApp", *, quiet: bool) -> "Server":
    """A server to `.run(sockets=[listener])`. A quiet one logs only what goes wrong."""
    from uvicorn import Config, Server

    return Server(
        Config(
            app,
            log_level="warning" if quiet else "info",
            access_log=not quiet,
            ws="none",
            proxy_headers=False,
            server_header=False,
            date_header=not quiet,
            # The client drops idle connections first, so a call never meets a closing one.
            timeout_keep_alive=75,
            timeout_graceful_shutdown=1,
        )
    )
