"""What the models behind an HTTP endpoint share, whichever API they speak."""

import time
from abc import abstractmethod
from collections.abc import Callable, Iterable, Sequence
from dataclasses import replace

from sayso.events import AssistantMessage, Emit, Notice, Spent, Usage
from sayso.models import prices
from sayso.models.apis import text_calls
from sayso.models.apis.encoding import EncodedHistory, HistoryStep, image_of
from sayso.models.apis.partial_reply import PartialReply
from sayso.models.base import ContextOverflow, Endpoint, Model, ModelError, Request
from sayso.models.probes import WINDOW_PROBES, served_window
from sayso.models.wire.failures import Rejected
from sayso.models.wire.remedies import Remedy
from sayso.models.wire.transport import Transport, encoded
from sayso.protocol import Json, ToolSpec
from sayso.providers import PROVIDERS, Dialect, provider_named

MAX_TOOLS = 128  # the most that OpenAI takes
ENDINGS = {
    "length": "The reply was cut off at the model's output limit.",
    "error": "The provider stopped the reply with an error.",
    "content_filter": "The provider's content filter stopped the reply.",
}


class RemoteModel(Model):
    """Asks until it has a usable reply. A subclass gives one API's request and reply forms."""

    def __init__(self, endpoint: Endpoint) -> None:
        self.endpoint, self.name = endpoint, endpoint.model
        self.transport = Transport(endpoint)
        self.origin = f"{endpoint.model} at {endpoint.host}"  # reasoning is of use to no other
        self._speak(provider_named(endpoint.provider).dialect)
        self._window = endpoint.context_window
        # Asking can wait for the first reply, except at the user's own server: its window is small.
        self._window_due = endpoint.provider in WINDOW_PROBES
        self._replied = False
        self._tools: tuple[Sequence[ToolSpec], list[bytes]] = (), []

    @abstractmethod
    def translate(self, step: HistoryStep, dialect: Dialect) -> Iterable[Json]:
        """One step of the history, in this API's form."""

    @abstractmethod
    async def ask(self, request: Request, emit: Emit) -> PartialReply:
        """Send one request in `self.dialect`."""

    def encoded_tools(self, request: Request, form: Callable[[ToolSpec], Json]) -> list[bytes]:
        """Encoded once, since a conversation's list never changes."""
        if request.tools is not self._tools[0]:
            self._tools = request.tools, [encoded(form(t)) for t in request.tools[:MAX_TOOLS]]
        return self._tools[1]

    async def reply(self, request: Request, emit: Emit) -> AssistantMessage:
        for last_try in (False, True):
            started = time.monotonic()
            partial = await self._ask_until_accepted(request, emit)
            if not self._replied:
                self._note_first_reply(partial)
            message = self._message(partial, request, int((time.monotonic() - started) * 1000))
            notice = ENDINGS.get(partial.ending)
            if message.calls or message.text.strip():
                if notice and not message.calls:
                    emit(Notice(notice))
                return replace(message, cut_off=bool(notice))
            emit(Spent(message.usage, "an empty reply"))
            used = partial.input_tokens + partial.output_tokens
            if partial.ending == "length" and self._window and used >= 0.9 * self._window:
                raise ContextOverflow(f"{self.name} had no room left to reply.")
            if notice or last_try:
                break
            emit(Notice(f"{self.name} sent an empty reply. Asking once more."))
        raise ModelError(f"{self.name} sent an empty reply. {notice or 'Try other words.'}")

    async def context_window(self) -> int | None:
        if self._window_due and not self._window:
            self._window_due = False
            served = await served_window(self.transport)
            self._window = served or prices.listed_window(self.endpoint.provider, self.name)
        return self._window

    async def warm_up(self) -> None:
        await self.transport.connect()

    async def disconnect(self) -> None:
        await self.transport.disconnect()

    def _speak(self, dialect: Dialect) -> None:
        self.dialect, self.history = dialect, EncodedHistory(self.origin, dialect, self.translate)

    async def _ask_until_accepted(self, request: Request, emit: Emit) -> PartialReply:
        """Each remedy changes the dialect for good, so none is tried twice."""
        while True:
            spoken = self.dialect
            try:
                return await self.ask(request, emit)
            except Rejected as rejected:
                remedy = next((r for r in rejected.remedies if _may_help(r, spoken, request)), None)
                if not remedy:
                    raise
                self._speak(replace(self.dialect, **remedy.change))
                if remedy.notice:
                    emit(Notice(remedy.notice))

    def _note_first_reply(self, partial: PartialReply) -> None:
        self._replied = self._window_due = True
        if not self.endpoint.provider and self.name == PROVIDERS["openai"].model:
            # Nobody named a model, and llama.cpp answers to any name with the one that it has.
            self.name = partial.model or self.name

    def _message(
        self, partial: PartialReply, request: Request, duration_ms: int
    ) -> AssistantMessage:
        text, calls = partial.text, partial.finished_calls()
        # Local models write calls as text even when they were given `tools`.
        if not calls and request.tools and (calls := text_calls.calls_in(text, request.tools)):
            text = ""
        else:
            partial.show()
        cost = prices.cost_of(self.endpoint, self.name, partial)
        usage = Usage(partial.input_tokens, partial.output_tokens, partial.cached_tokens, cost)
        return AssistantMessage(
            text,
            calls,
            usage,
            self.name,
            self.origin,
            partial.private,
            duration_ms,
            self.endpoint.provider,
        )


def _may_help(remedy: Remedy, spoken: Dialect, request: Request) -> bool:
    sent = (m for m in request.messages if not isinstance(m, AssistantMessage))
    if "images" in remedy.change and not any(map(image_of, sent)):
        return False
    return replace(spoken, **remedy.change) != spoken
