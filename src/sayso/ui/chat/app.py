"""`sayso serve --chat`: conversations over HTTP, in front of one tool server."""

from collections.abc import AsyncIterator
from contextlib import asynccontextmanager
from typing import Annotated, Literal, TypeVar

from pydantic import BaseModel, ConfigDict, StringConstraints, ValidationError
from starlette.applications import Starlette
from starlette.exceptions import HTTPException
from starlette.middleware import Middleware
from starlette.requests import Request
from starlette.responses import Response
from starlette.routing import Route

from sayso.events import Answer
from sayso.http.bodies import json_response, read_object, refusal_response
from sayso.http.guard import RequestGuard
from sayso.http.identity import token_problem
from sayso.protocol import Mode, Refusal
from sayso.settings import Settings
from sayso.telemetry import tracing
from sayso.ui.chat.response import EVENT_STREAM, ChatResponse
from sayso.ui.chat.sessions import ChatSessions


class RequestBody(BaseModel):
    model_config = ConfigDict(extra="forbid")  # a misspelt session_id must not start afresh


class ChatBody(RequestBody):
    message: Annotated[str, StringConstraints(strip_whitespace=True, min_length=1)]
    session_id: str | None = None
    mode: Mode | None = None


class ApprovalBody(RequestBody):
    ticket: str
    choice: Literal["yes", "conversation", "always", "no"]
    message: str = ""


B = TypeVar("B", bound=RequestBody)


def create_chat_app(settings: Settings, token: str) -> Starlette:
    sessions = ChatSessions(settings)

    async def read(request: Request, shape: type[B]) -> B:
        if problem := token_problem(request.headers.get("Authorization"), token):
            raise Refusal(401, problem)
        try:
            return shape.model_validate(await read_object(request))
        except ValidationError as error:
            faults = "; ".join(
                f"{(e['loc'] or ['body'])[0]!s:.50}: {e['msg']}" for e in error.errors()[:5]
            )
            raise Refusal(400, f"{faults}. Send {', '.join(shape.model_fields)}.") from None

    async def health(request: Request) -> Response:
        return json_response({"status": "ok"})

    async def chat(request: Request) -> Response:
        body = await read(request, ChatBody)
        tracing.PARENT.set(request.headers.get("traceparent", ""))
        streamed = EVENT_STREAM in request.headers.get("Accept", "").lower()
        return ChatResponse(sessions, body.message, body.session_id or "", body.mode, streamed)

    async def approve(request: Request) -> Response:
        body = await read(request, ApprovalBody)
        sessions.answer(body.ticket, Answer(body.choice, body.message))
        return json_response({"status": "ok"})

    async def refuse(request: Request, error: Exception) -> Response:
        if isinstance(error, HTTPException):
            routes = "POST /chat, POST /chat/approvals and GET /healthz"
            error = Refusal(error.status_code, f"{error.detail}. This server offers {routes}.")
        assert isinstance(error, Refusal)
        return refusal_response(error)

    @asynccontextmanager
    async def lifespan(app: Starlette) -> AsyncIterator[None]:
        yield
        await sessions.close()

    return Starlette(
        routes=[
            Route("/healthz", health),
            Route("/chat", chat, methods=["POST"]),
            Route("/chat/approvals", approve, methods=["POST"]),
        ],
        middleware=[Middleware(RequestGuard, settings.allowed_hosts)],
        exception_handlers={Refusal: refuse, HTTPException: refuse},
        lifespan=lifespan,
    )
