"""Carries one turn over HTTP: its events as they come, and a cancel when the client leaves."""

import asyncio

from starlette.responses import Response
from starlette.types import Receive, Scope, Send

from sayso.agent import Agent
from sayso.events import Answer, ApprovalAsked, Event, TransientEvent, TurnEnded, Waiting
from sayso.http.bodies import json_response
from sayso.loop.user import User
from sayso.protocol import Json, Mode, Refusal, as_json
from sayso.ui.chat.sessions import ChatSessions
from sayso.ui.result import result_object

EVENT_STREAM = "text/event-stream"
UNBUFFERED = [(b"cache-control", b"no-store"), (b"x-accel-buffering", b"no")]  # for proxies
KEEP_ALIVE_SECONDS = 15
MAX_UNSENT = 10_000  # past this, a client that reads too slowly gets no deltas


class ChatResponse(Response):
    """Runs the turn while it responds, with server-sent events or one JSON result."""

    def __init__(
        self,
        sessions: ChatSessions,
        message: str,
        session_id: str,
        mode: Mode | None,
        streamed: bool,
    ) -> None:
        super().__init__()
        self._sessions, self._message, self._streamed = sessions, message, streamed
        self._agent = sessions.agent(session_id, mode)
        self._unsent: asyncio.Queue[Event | None] = asyncio.Queue()

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        try:
            async with self._agent as agent:
                result = await self._run_turn(agent, receive, send)
        except OSError as error:
            raise Refusal(500, f"The conversation cannot be read: {error}") from error
        # Sent once the conversation is free, since the next message may follow at once.
        if self._streamed:
            await send({"type": "http.response.body", "body": _frame(result)})
        else:
            await json_response(result)(scope, receive, send)

    async def _run_turn(self, agent: Agent, receive: Receive, send: Send) -> Json:
        """Take the turn, for as long as the client stays."""
        agent.set_user(User(self._ask if self._streamed else None))
        turn = asyncio.create_task(agent.run(self._message, self._listen))
        turn.add_done_callback(lambda _: self._unsent.put_nowait(None))
        left = asyncio.ensure_future(receive())  # the body is read, so only a disconnect can come
        left.add_done_callback(lambda _: turn.cancel())
        try:
            if self._streamed:
                await self._stream(agent.conversation.id, send)
            await asyncio.wait([turn])
        except asyncio.CancelledError:
            pass  # the server is stopping, and the client is still told how its turn ended
        finally:
            left.cancel()
            await asyncio.wait([turn])
        return result_object(_ending(turn), agent.conversation.id) | {"mode": agent.settings.mode}

    def _listen(self, event: Event) -> None:
        dropped = isinstance(event, TransientEvent) and self._unsent.qsize() > MAX_UNSENT
        if self._streamed and not (dropped or isinstance(event, Waiting | ApprovalAsked)):
            self._unsent.put_nowait(event)

    async def _ask(self, asked: ApprovalAsked) -> Answer:
        self._unsent.put_nowait(asked)  # from here, since a sub-agent's events are not passed on
        return await self._sessions.wait_for_answer(asked.approval.ticket)

    async def _stream(self, session_id: str, send: Send) -> None:
        headers = [(b"content-type", EVENT_STREAM.encode()), *UNBUFFERED]
        await send({"type": "http.response.start", "status": 200, "headers": headers})
        frame = _frame({"type": "session", "session_id": session_id})
        while frame:
            await send({"type": "http.response.body", "body": frame, "more_body": True})
            frame = await self._next_frame()

    async def _next_frame(self) -> bytes:
        try:
            async with asyncio.timeout(KEEP_ALIVE_SECONDS):
                event = await self._unsent.get()
        except TimeoutError:
            return b": still working\n\n"
        return _frame(vars(event)) if event else b""


def _ending(turn: asyncio.Task[TurnEnded]) -> TurnEnded:
    if turn.cancelled():  # or the client left, and reads no reason
        return TurnEnded("interrupted", reason="The server stopped.")
    try:
        return turn.result()
    except OSError as error:
        return TurnEnded("failed", reason=str(error))


def _frame(fields: Json) -> bytes:
    return f"event: {fields['type']}\ndata: {as_json(fields)}\n\n".encode()
