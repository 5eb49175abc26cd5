"""Turns away requests that a web page could have forged, before any route sees them."""

import re
from collections.abc import Callable

from starlette.datastructures import Headers
from starlette.types import ASGIApp, Receive, Scope, Send

from sayso.http.bodies import refusal_response
from sayso.protocol import LOOPBACK_NAMES, Refusal


class RequestGuard:
    """Middleware that checks the host, the origin and the content type of every request."""

    def __init__(
        self,
        app: ASGIApp,
        allowed_hosts: str,
        on_refusal: Callable[[str, Refusal], None] | None = None,
    ) -> None:
        self.app = app
        self.hosts = LOOPBACK_NAMES | {_name(host) for host in allowed_hosts.split(",")} - {""}
        self.on_refusal = on_refusal

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        if scope["type"] == "http" and (refusal := self._objection(scope)):
            if self.on_refusal:
                self.on_refusal(scope["path"], refusal)
            await refusal_response(refusal)(scope, receive, send)
        else:
            await self.app(scope, receive, send)

    def _objection(self, scope: Scope) -> Refusal | None:
        headers = Headers(scope=scope)
        host = headers.get("host", "").lower()
        # DNS rebinding needs a name, so the address that was really dialled is safe too.
        dialled = (scope.get("server") or [None])[0]
        if _name(host) not in (*self.hosts, dialled):
            return Refusal(403, f"Host {host!r} is not allowed. Add it to SAYSO_ALLOWED_HOSTS.")
        origin = headers.get("origin")
        if origin is not None and origin.lower() not in (f"http://{host}", f"https://{host}"):
            return Refusal(403, f"Pages from {origin!r} may not call this server.")
        has_body = headers.get("content-length", "0") != "0" or "transfer-encoding" in headers
        kind = headers.get("content-type", "").partition(";")[0].strip().lower()
        if has_body and kind != "application/json":
            return Refusal(400, "Send the body as JSON, with Content-Type: application/json.")
        return None


def _name(host: str) -> str:
    return re.sub(r":\d+$", "", host.strip().lower()).strip("[]")
