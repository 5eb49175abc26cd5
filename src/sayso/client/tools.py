"""The agent's end of the HTTP hop to the tool server."""

import json
import re
from collections.abc import AsyncIterator, Callable
from contextlib import asynccontextmanager
from typing import cast
from urllib.parse import quote

import httpx

from sayso.client.launcher import ToolServer
from sayso.client.loopback import LoopbackTransport
from sayso.events import Emit, Notice, ignore
from sayso.protocol import (
    ALWAYS_HEADER,
    APPROVAL_STATUS,
    NDJSON,
    TICKET_HEADER,
    Approval,
    Caller,
    Json,
    Refusal,
    SaysoError,
    ToolSpec,
    as_json,
)
from sayso.protocol.operations.base import Operation, Result

ANSWER_SECONDS = 60  # for the tool list. A call has its tool's own time limit.
NOT_OFFERED = (404, 405, 501)
GATEWAY_FAULTS = (502, 504)
CHECK_HTTPS = "Check the address, HTTPS_PROXY, and that SSL_CERT_FILE holds its authority."


class ServerError(SaysoError):
    """The tool server cannot be used."""


class Unreachable(ServerError):
    """Nothing was sent."""


class ConnectionLost(ServerError):
    """The request may have arrived, so it must never be sent again."""


class NotOffered(ServerError):
    """The server has no such operation, since it is not sayso's own."""


class TokenRefused(ServerError):
    def __init__(self) -> None:
        super().__init__(
            "The tool server refused our token. Set AGENT_SERVER_TOKEN to what "
            "`sayso token` prints where the server runs."
        )


class ToolClient:
    """Sends calls and operations to one tool server."""

    def __init__(self, server: ToolServer) -> None:
        self.server = server
        self.emit: Emit = ignore
        self._http: httpx.AsyncClient | None = None
        self._first_specs: tuple[ToolSpec, ...] = ()

    async def specs(self, window: int | None = None, wait: bool = False) -> tuple[ToolSpec, ...]:
        """`window` decides which MCP tools are on demand. `wait` is for servers that start late."""
        headers = {"Sayso-Window": str(window or 0), "Sayso-Wait": str(wait)}
        async with self._send("GET", "/tools", None, headers, ANSWER_SECONDS) as response:
            await response.aread()
        try:
            listing = response.raise_for_status().json()
            functions = [schema["function"] for schema in listing["schemas"]]
            hints = listing.get("hints", {})
            return tuple(ToolSpec.from_json(f | hints.get(f["name"], {})) for f in functions)
        except (httpx.HTTPStatusError, ValueError, LookupError, TypeError, AttributeError):
            raise ServerError(
                f"{self.server.address.url} gave no tool list ({response.status_code}: "
                f"{_refusal(response)!s:.200}). Check AGENT_SERVER_URL."
            ) from None

    async def first_specs(self, window: int | None) -> tuple[ToolSpec, ...]:
        """As `specs`, but the server is asked only once."""
        self._first_specs = self._first_specs or await self.specs(window)
        return self._first_specs

    async def call(
        self,
        name: str,
        arguments: Json,
        caller: Caller,
        on_output: Callable[[str], None] | None = None,
        ticket: str = "",
        always: bool = False,
    ) -> Json | Approval:
        """The tool's result, or the approval that it waits for. A Refusal is raised."""
        headers = caller.to_headers() | {"Accept": f"{NDJSON}, application/json"}
        if ticket:
            headers |= {TICKET_HEADER: ticket} | ({ALWAYS_HEADER: "1"} if always else {})
        if not re.fullmatch(r"\w[^/]{0,199}", name):  # a model chose it, and it goes in a path
            raise Refusal(404, f"There is no tool {name!r:.100}.")
        path = f"/tools/{quote(name, errors='replace')}"
        async with self._send("POST", path, arguments, headers) as response:
            if response.status_code == 200 and NDJSON in response.headers.get("content-type", ""):
                answer = await _last_line(response, on_output)
            else:
                await response.aread()
                answer = _body(response)
        if response.status_code == APPROVAL_STATUS and "ticket" in answer:
            return Approval.from_json(answer)
        if response.status_code != 200:
            raise _refusal(response)
        if "result" not in answer:
            raise Refusal(500, str(answer.get("detail", "The server's answer has no result.")))
        result = answer["result"]
        return result if isinstance(result, dict) else {"value": result}

    async def call_unattended(self, name: str, arguments: Json, caller: Caller) -> Json:
        """For a call that nobody will be asked about. One that needs approval is refused."""
        outcome = await self.call(name, arguments, caller)
        if isinstance(outcome, Approval):
            raise Refusal(APPROVAL_STATUS, outcome.detail)
        return outcome

    async def ask(self, request: Operation[Result], caller: Caller) -> Result:
        """Have the server do an operation. Any other status than 200 raises."""
        path, headers = f"/workspace/{request.route}", caller.to_headers()
        async with self._send("POST", path, request.body, headers) as response:
            await response.aread()
        status, body = response.status_code, _body(response)
        if status == 200 and request.is_answered_by(body):
            return cast(Result, body)
        if status == 200 or status in NOT_OFFERED:
            raise NotOffered(
                f"The tool server does not offer `{request.route}`. Only sayso's own does."
            )
        raise TokenRefused if status == 401 else _refusal(response)

    async def ask_if_offered(self, request: Operation[Result], caller: Caller) -> Result | None:
        """None where the server is another program's, or we have no token and so only its public
        tools. A refusal still raises: a turn must not go on without the user's hooks."""
        try:
            return await self.ask(request, caller)
        except NotOffered:
            return None
        except TokenRefused:
            if self.server.address.token:
                raise
            return None

    async def disconnect(self) -> None:
        """Connections belong to one event loop. The next request opens new ones."""
        if http := self._http:
            self._http = None
            await http.aclose()

    @asynccontextmanager
    async def _send(
        self,
        method: str,
        path: str,
        body: Json | None = None,
        headers: dict[str, str] | None = None,
        seconds: float | None = None,
    ) -> AsyncIterator[httpx.Response]:
        content = None if body is None else as_json(body)
        try:
            response = await self._open(method, path, content, headers or {}, seconds)
            try:
                if (status := response.status_code) in GATEWAY_FAULTS:
                    raise ConnectionLost(f"A proxy got no answer from the tool server ({status}).")
                yield response
            finally:
                await response.aclose()
        except httpx.RequestError as error:
            if self.server.draft and (problem := self.server.draft.problem):
                raise Unreachable(f"The draft cannot be opened. {problem}") from None
            where = f" Its log is {self.server.log}." if self.server.is_child else ""
            raise ConnectionLost(
                f"The connection to the tool server was lost ({type(error).__name__}).{where}"
            ) from None

    async def _open(
        self,
        method: str,
        path: str,
        content: str | None,
        headers: dict[str, str],
        seconds: float | None,
        unreachable: bool = False,
    ) -> httpx.Response:
        if self.server.revive(unreachable=unreachable):
            self.emit(Notice("The tool server had stopped, so a new one was started."))
        address = self.server.address
        http = self._http = self._http or self._new_http_client()
        if address.token:
            headers = headers | {"Authorization": f"Bearer {address.token}"}
        request = http.build_request(
            method,
            address.url + path,
            content=content,
            headers=headers | {"Content-Type": "application/json"},
            timeout=httpx.Timeout(seconds, connect=10),
        )
        try:
            return await http.send(request, stream=True)
        except (httpx.ConnectError, httpx.ConnectTimeout) as error:
            if not unreachable and not self.server.settings.server_url:
                return await self._open(method, path, content, headers, seconds, unreachable=True)
            start = "Start it with `sayso serve`, or unset AGENT_SERVER_URL."
            raise Unreachable(
                f"Cannot reach the tool server at {address.url} ({str(error) or 'timed out'}). "
                + (CHECK_HTTPS if "SSL" in str(error) else start)
            ) from None

    def _new_http_client(self) -> httpx.AsyncClient:
        if not self.server.settings.server_url:
            return httpx.AsyncClient(transport=LoopbackTransport(), trust_env=False)
        # Proxy variables must not catch loopback, and plain HTTP needs no certificates loaded.
        secure = self.server.address.url.startswith("https:")
        try:
            return httpx.AsyncClient(trust_env=secure, verify=secure)
        except (OSError, ImportError, ValueError, httpx.InvalidURL) as error:
            raise Unreachable(f"Cannot set up HTTPS ({error}). {CHECK_HTTPS}") from None


async def _last_line(response: httpx.Response, on_output: Callable[[str], None] | None) -> Json:
    last: Json = {}
    async for line in response.aiter_lines():
        last = json.loads(line)
        if "output" in last and on_output:
            on_output(last["output"])
    return last


def _body(response: httpx.Response) -> Json:
    try:
        body = response.json()
    except ValueError:
        body = None
    return body if isinstance(body, dict) else {"detail": " ".join(response.text[:500].split())}


def _refusal(response: httpx.Response) -> Refusal:
    body = _body(response)
    refusal = Refusal(response.status_code, str(body.get("detail") or response.reason_phrase))
    refusal.body = body | refusal.body
    return refusal
