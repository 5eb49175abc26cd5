"""Carries one tool call over HTTP: its output as it comes, and a cancel when the client leaves."""

import asyncio
import logging
from typing import Any

from starlette.requests import Request
from starlette.responses import Response
from starlette.types import Receive, Scope, Send

from sayso.gate.attempt import Attempt
from sayso.gate.audit import AuditEntry
from sayso.gate.gate import Gate
from sayso.http.bodies import (
    MAX_BODY_BYTES,
    BodyTooLarge,
    json_response,
    read_object,
    refusal_response,
)
from sayso.protocol import (
    ALWAYS_HEADER,
    APPROVAL_STATUS,
    NDJSON,
    TICKET_HEADER,
    Approval,
    Caller,
    Refusal,
    UsageError,
    as_json,
)
from sayso.workspace.call import discard

MAX_PUBLIC_BODY_BYTES = 256 << 10  # far more than any tool that needs no token takes


def caller_of(request: Request) -> Caller:
    try:
        return Caller.from_headers(request.headers)
    except UsageError as error:
        raise Refusal(400, str(error)) from None


async def attempt_of(name: str, request: Request, token_problem: str) -> Attempt:
    has_token = not token_problem
    try:
        arguments = await read_object(
            request, MAX_BODY_BYTES if has_token else MAX_PUBLIC_BODY_BYTES
        )
    except BodyTooLarge as too_large:
        if has_token or too_large.size > MAX_BODY_BYTES:
            raise
        raise Refusal(401, token_problem) from None
    return Attempt(
        name,
        arguments,
        caller_of(request) if has_token else Caller(),
        token_problem,
        ticket=request.headers.get(TICKET_HEADER, "").strip(),
        always=request.headers.get(ALWAYS_HEADER, "").strip().lower() in ("1", "true"),
    )


def audit_unread_call(gate: Gate, path: str, refusal: Refusal) -> None:
    """Log a call that was refused before its arguments could be read."""
    if path.startswith("/tools/"):
        name, rule = path.removeprefix("/tools/"), f"the server ({refusal.status})"
        gate.audit.write(AuditEntry(name, {}, rule=rule, result={"error": str(refusal)}))


async def until_client_leaves(work: asyncio.Future[Any], receive: Receive) -> None:
    """Wait for the work. If the client leaves first, cancel it."""
    left = asyncio.ensure_future(receive())  # the body is read, so only a disconnect can come
    try:
        await asyncio.wait([work, left], return_when=asyncio.FIRST_COMPLETED)
    finally:
        left.cancel()
        if work.cancel():
            await asyncio.wait([work])  # so that its processes are gone, and it is audited


class CallResponse(Response):
    """Runs the call while it answers. The status waits for output, so a refusal keeps its own."""

    def __init__(self, gate: Gate, attempt: Attempt, accept: str) -> None:
        super().__init__()
        self._gate, self._attempt = gate, attempt
        self._streamed = NDJSON in accept
        self._begun = False

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        self._send = send
        output = self._send_output if self._streamed else discard
        call = asyncio.ensure_future(self._gate.call(self._attempt, output))
        await until_client_leaves(call, receive)
        if call.cancelled():
            await json_response({"detail": "Cancelled."}, 499)(scope, receive, send)
        elif error := call.exception():
            refusal = error if isinstance(error, Refusal) else self._report_bug(error)
            if self._begun:
                await self._send_line(refusal.body, last=True)
            else:
                await refusal_response(refusal)(scope, receive, send)
        elif isinstance(outcome := call.result(), Approval):
            await json_response(outcome, APPROVAL_STATUS)(scope, receive, send)
        else:
            answer = {"name": self._attempt.name, "result": outcome}
            if self._begun:
                await self._send_line(answer, last=True)
            else:
                kind = NDJSON if self._streamed else "application/json"
                await Response(as_json(answer) + "\n", media_type=kind)(scope, receive, send)

    def _report_bug(self, error: BaseException) -> Refusal:
        logging.getLogger("uvicorn.error").error("%r failed", self._attempt.name, exc_info=error)
        return Refusal(500, f"{self._attempt.name} failed: {type(error).__name__}: {error}")

    async def _send_output(self, text: str) -> None:
        await self._send_line({"output": text}, last=False)

    async def _send_line(self, value: object, last: bool) -> None:
        if not self._begun:
            self._begun = True
            headers = [(b"content-type", NDJSON.encode())]
            await self._send({"type": "http.response.start", "status": 200, "headers": headers})
        line = (as_json(value) + "\n").encode()
        await self._send({"type": "http.response.body", "body": line, "more_body": not last})
