"""A small model in the loop. It chooses each move, and the runtime makes the real calls of it."""

import time
from collections.abc import Sequence
from dataclasses import replace

from sayso.events import AssistantMessage, Emit, Message, TextDelta, ToolCall
from sayso.models.apis.encoding import content_of
from sayso.models.apis.partial_reply import new_call_id
from sayso.models.base import Endpoint, ListedModel, Model, ModelError, Request
from sayso.models.guided.choosing import next_move
from sayso.models.guided.client import NO_THINKING, Asker, ChatLine, GuidedClient, GuidedQuestion
from sayso.models.guided.history import CONTINUES, MOVE, Exchange, exchanges_in
from sayso.models.guided.menu import CHANGE_FILE, REPLY, tools_in_view
from sayso.models.guided.real_calls import first_call, next_call
from sayso.models.guided.transcript import fixed_lines, transcript
from sayso.models.listing import list_models
from sayso.models.system_prompt import SYSTEM_PROMPT
from sayso.protocol.builtin_calls import BuiltinCall
from sayso.providers import Dialect

MAX_TEXT_TOKENS = 600
UNCHANGED = "\n(No file was changed.)"


class GuidedModel(Model):
    """It holds no state: each reply is worked out from the conversation."""

    def __init__(self, endpoint: Endpoint, client: GuidedClient | None = None) -> None:
        self.name, self.api_name = endpoint.model, endpoint.api
        self.client = client or GuidedClient(endpoint)

    async def reply(self, request: Request, emit: Emit) -> AssistantMessage:
        started, asker = time.monotonic(), Asker(self.client, emit)
        exchanges = exchanges_in(request.messages, REPLY.name)
        if request.tools and exchanges:
            message = await self._step(asker, request, exchanges)
        else:
            message = await self._plain_text(asker, request.system, request.messages)
        if not (message.calls or message.text.strip()):
            raise ModelError(f"{self.name} sent an empty reply. Try other words.")
        duration_ms = round((time.monotonic() - started) * 1000)
        return replace(message, usage=asker.usage, model=self.name, duration_ms=duration_ms)

    async def context_window(self) -> None:
        """A prompt holds only the last exchanges, so no conversation is too long."""

    async def others(self) -> list[ListedModel]:
        return await list_models(self.client.transport)

    async def warm_up(self) -> None:
        await self.client.transport.connect()

    async def disconnect(self) -> None:
        await self.client.transport.disconnect()

    async def _step(
        self, asker: Asker, request: Request, exchanges: Sequence[Exchange]
    ) -> AssistantMessage:
        moves = exchanges[-1].moves
        if call := await next_call(asker, exchanges, request.tools, self.varied):
            return AssistantMessage(calls=(_real(call),), private={CONTINUES: True})

        tools = tools_in_view(request.tools, exchanges[-1].request)
        lines = transcript(exchanges, request.system.removeprefix(SYSTEM_PROMPT).strip())
        move = await next_move(asker, fixed_lines(tools), lines, tools, exchanges)
        if move.name == REPLY.name:
            text = move.arguments["text"]
            tried = [move for move in moves if move.name == CHANGE_FILE.name]
            if tried and not any(move.changed_a_file for move in tried):
                asker.emit(TextDelta(UNCHANGED))  # whatever the model may claim
                text += UNCHANGED
            return AssistantMessage(text)
        chosen = {"name": move.name, "arguments": move.arguments}
        return AssistantMessage(
            calls=(_real(first_call(move, exchanges, request.tools)),), private={MOVE: chosen}
        )

    async def _plain_text(
        self, asker: Asker, system: str, messages: Sequence[Message]
    ) -> AssistantMessage:
        texts = (
            m.text if isinstance(m, AssistantMessage) else content_of(m, Dialect(images=False))[0]
            for m in messages
        )
        lines = ChatLine("system", f"{system} {NO_THINKING}"), ChatLine("user", "\n\n".join(texts))
        reply = await asker.ask(GuidedQuestion((), lines, MAX_TEXT_TOKENS), asker.emit)
        reply.show()
        return AssistantMessage(reply.text)


def _real(call: BuiltinCall) -> ToolCall:
    return ToolCall(new_call_id(), call.name, call.arguments)
