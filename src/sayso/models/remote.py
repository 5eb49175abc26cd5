"""A model behind an HTTP endpoint, whichever API it speaks."""

import re
import time
from contextlib import suppress
from dataclasses import replace

from sayso.events import (
    AssistantMessage,
    Emit,
    Message,
    Notice,
    Spent,
    ToolCall,
    Usage,
    UserMessage,
    ignore,
)
from sayso.models import prices
from sayso.models.apis import text_calls
from sayso.models.apis.chat import ChatApi
from sayso.models.apis.encoding import content_of
from sayso.models.apis.messages import MessagesApi
from sayso.models.apis.ollama import OllamaApi
from sayso.models.apis.partial_reply import PartialReply, new_call_id
from sayso.models.apis.responses import ResponsesApi
from sayso.models.apis.wire_api import WireApi
from sayso.models.base import ContextOverflow, Endpoint, ListedModel, Model, ModelError, Request
from sayso.models.listing import list_models
from sayso.models.remedies import remedy_for
from sayso.models.whole_reply import Attempted, whole_reply
from sayso.models.window import ContextWindow
from sayso.models.wire.failures import REWIND_ADVICE, CallRejected, Rejected
from sayso.models.wire.transport import Transport, compact
from sayso.protocol.text import CHARACTERS_A_TOKEN
from sayso.providers import PROVIDERS, ApiName, Dialect, provider_named

APIS: dict[ApiName, type[WireApi]] = {
    "responses": ResponsesApi,
    "chat": ChatApi,
    "messages": MessagesApi,
    "ollama": OllamaApi,
}
MAX_REMEDIES = 12  # for one request
# With this many tokens of history, a refusal that nothing explains may be an overflow.
LARGE_IN_UNKNOWN_WINDOW, LARGE_IN_ANY_WINDOW = 4000, 30_000
SAMPLE_CHARACTERS = 1000  # of the newest message, whose words may be what is refused
SIZE_CHECK = "This is only a check of the connection. Ignore all of the above, and reply: OK"


class RemoteModel(Model):
    """Sends a request in the endpoint's dialect, and changes the dialect until it is accepted."""

    def __init__(self, endpoint: Endpoint) -> None:
        self.endpoint, self.name, self.api_name = endpoint, endpoint.model, endpoint.api
        self.transport = Transport(endpoint)
        self._window = ContextWindow(self.transport)
        self._replied = False
        dialect = replace(provider_named(endpoint.provider).dialect, api=endpoint.api)
        if endpoint.api == "ollama":
            dialect = replace(dialect, tools=False, images=False)
        self._speak(replace(dialect, tools=False) if endpoint.tool_calls == "text" else dialect)

    async def reply(self, request: Request, emit: Emit) -> AssistantMessage:
        return await whole_reply(self._attempt, request, emit)

    async def context_window(self) -> int | None:
        return await self._window.find(self.name)

    async def others(self) -> list[ListedModel]:
        return await list_models(self.transport)

    async def warm_up(self) -> None:
        await self.transport.connect()

    async def disconnect(self) -> None:
        await self.transport.disconnect()

    def _speak(self, dialect: Dialect) -> None:
        self.api = APIS[dialect.api](self.transport, dialect, self._window)

    async def _attempt(self, request: Request, emit: Emit) -> Attempted:
        started = time.monotonic()
        try:
            reply = await self._ask_until_accepted(request, emit)
        except CallRejected as rejected:
            return Attempted(
                AssistantMessage(calls=(_failed_call(rejected),), model=self.name), "stop"
            )
        if not self._replied:
            self._note_first_reply(reply)
        if reply.closed_unopened_thinking:
            self._speak(replace(self.api.dialect, unopened_thinking=True))
        window, used = self._window.tokens, reply.input_tokens + reply.output_tokens
        is_full = reply.ending == "length" and window and used >= 0.9 * window and not reply.calls
        message = self._message(reply, request, int((time.monotonic() - started) * 1000))
        return Attempted(message, "overflow" if is_full else reply.ending)

    async def _ask_until_accepted(self, request: Request, emit: Emit) -> PartialReply:
        before_guesses: Dialect | None = None
        tried: list[Dialect] = []
        while True:
            api = self.api
            tried.append(api.dialect)
            try:
                return await api.ask(request, emit)
            except (Rejected, ContextOverflow) as error:
                remedy = None
                if isinstance(error, Rejected) and len(tried) <= MAX_REMEDIES:
                    remedy = remedy_for(error, api, request, tried)
                if not remedy:
                    if before_guesses:
                        self._speak(before_guesses)
                    if isinstance(error, Rejected) and error.status in (400, 500):
                        raise await self._diagnosed(error, request, emit) from None
                    raise
            if remedy.is_guess:
                before_guesses = before_guesses or api.dialect
            self._speak(replace(self.api.dialect, **remedy.change))
            if remedy.notice:
                emit(Notice(remedy.notice))

    async def _diagnosed(self, rejected: Rejected, request: Request, emit: Emit) -> ModelError:
        """Compacting gives up history, so a short request must first show that size is to blame."""
        if self._is_large(request):
            emit(Notice(f"{rejected} Checking whether the request is too large."))
            ending = _text_of(request.messages[-1])[-SAMPLE_CHARACTERS:]
            short = replace(request, messages=[UserMessage(f"{ending}\n\n{SIZE_CHECK}")])
            with suppress(Rejected):
                with suppress(CallRejected, ContextOverflow):
                    reply = await self.api.ask(short, ignore)
                    emit(Spent(self._usage(reply), "a check of the request's size"))
                return ContextOverflow(str(rejected))
        if request.conversation and rejected.status == 400:  # a 500 is more often an outage
            return ModelError(f"{rejected} {REWIND_ADVICE}")
        return rejected

    def _is_large(self, request: Request) -> bool:
        window = self._window.tokens
        large = min(window // 2, LARGE_IN_ANY_WINDOW) if window else LARGE_IN_UNKNOWN_WINDOW
        return sum(len(_text_of(m)) for m in request.messages) / CHARACTERS_A_TOKEN >= large

    def _note_first_reply(self, reply: PartialReply) -> None:
        self._replied = self._window.is_due = True
        if not self.endpoint.provider and self.name == PROVIDERS["openai"].model:
            # Nobody named a model, and llama.cpp answers to any name with the one that it has.
            self.name = reply.model or self.name

    def _message(self, reply: PartialReply, request: Request, duration_ms: int) -> AssistantMessage:
        text, calls = reply.text, reply.finished_calls()
        # Local models write calls as text even when they were given `tools`.
        if not calls and request.tools and (calls := text_calls.calls_in(text, request.tools)):
            text = ""
        else:
            reply.show()
        return AssistantMessage(
            text,
            calls,
            self._usage(reply),
            model=self.name,
            origin=self.api.origin,
            private=reply.private,
            duration_ms=duration_ms,
            provider=self.endpoint.provider,
        )

    def _usage(self, reply: PartialReply) -> Usage:
        cost = prices.cost_of(self.endpoint, self.name, reply)
        return Usage(reply.input_tokens, reply.output_tokens, reply.cached_tokens, cost)


def _text_of(message: Message) -> str:
    if isinstance(message, AssistantMessage):
        return message.text + compact([call.arguments for call in message.calls])
    return content_of(message, Dialect(images=False))[0]


def _failed_call(rejected: CallRejected) -> ToolCall:
    """So that the model hears what was wrong, as it does of any bad call."""
    named = re.search(r'(?:"name"\s*:\s*"|<function=)([\w-]+)', rejected.generation)
    problem = f"The call did not run. {rejected} You sent: {rejected.generation[:2000]}"
    return ToolCall(new_call_id(), named[1] if named else "unnamed", {}, problem)
