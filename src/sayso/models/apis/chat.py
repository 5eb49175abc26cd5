"""A model behind Chat Completions."""

from collections.abc import Iterable
from dataclasses import replace

from sayso.events import Emit, Notice
from sayso.models.apis import chat_messages, text_calls
from sayso.models.apis.chat_reply import ChatReply
from sayso.models.apis.encoding import HistoryStep, body_with
from sayso.models.apis.partial_reply import PartialReply
from sayso.models.apis.remote import RemoteModel
from sayso.models.base import ContextOverflow, Endpoint, Request
from sayso.models.probes import OLLAMA_FIX, SMALL_WINDOW, llamacpp_drops_tools, ollama_window
from sayso.models.wire.failures import Rejected
from sayso.models.wire.remedies import Remedy
from sayso.models.wire.transport import encoded
from sayso.protocol import Json
from sayso.protocol.text import CHARACTERS_A_TOKEN
from sayso.providers import Dialect

# With this many tokens left in the window, the model is told. With more, its own limit is near
# enough; with fewer, the estimate is too rough, and the server decides.
TIGHT_ROOM = range(256, 4096)
MOST_BYTES_A_TOKEN = 5
NO_TEMPLATE = Remedy(
    "",
    {"tools": False},
    "This model's chat template has no tools, so it will write its calls as text. "
    "For a small model, try SAYSO_TOOL_CALLS=guided.",
)


class ChatModel(RemoteModel):
    path = "/chat/completions"

    def __init__(self, endpoint: Endpoint) -> None:
        super().__init__(endpoint)
        self._bytes_a_token = CHARACTERS_A_TOKEN  # until a reply tells
        self._warned = self._template_checked = False
        if endpoint.tool_calls == "text":
            self._speak(replace(self.dialect, tools=False))

    def translate(self, step: HistoryStep, dialect: Dialect) -> Iterable[Json]:
        return chat_messages.translate(step, dialect)

    def new_reply(self, emit: Emit) -> ChatReply:
        return ChatReply(emit)

    async def ask(self, request: Request, emit: Emit) -> PartialReply:
        fields: Json = {"model": self.endpoint.model, "stream": self.endpoint.stream}
        system, tools = request.system, []
        if self.dialect.tools:
            tools = self.encoded_tools(request, lambda tool: tool.schema)
        else:
            system = text_calls.system_text(system, request.tools)
        messages = [encoded({"role": "system", "content": system})] if system else []
        messages += self.history.encode(request.messages)
        size = sum(map(len, tools)) + sum(map(len, messages))

        fields |= self.options(request, size)
        body = body_with(fields, tools=tools, messages=messages)
        await self._guard_against_truncation(body, emit)
        if self.endpoint.provider == "llamacpp" and tools:
            await self._guard_against_lost_tools()
        partial = await self.transport.read(self.path, body, lambda: self.new_reply(emit), emit)
        # Some things can be known only after a reply.
        if not self._window:
            await self._guard_against_truncation(body, emit)
        if partial.from_llamacpp and tools and not partial.calls:
            await self._guard_against_lost_tools()
        if partial.input_tokens:
            self._bytes_a_token = min(MOST_BYTES_A_TOKEN, size / partial.input_tokens)
        return partial

    async def _guard_against_lost_tools(self) -> None:
        checked, self._template_checked = self._template_checked, True
        if not checked and await llamacpp_drops_tools(self.transport):
            raise Rejected(NO_TEMPLATE.notice, NO_TEMPLATE)

    async def _guard_against_truncation(self, body: bytes, emit: Emit) -> None:
        """Ollama reports no overflow: it drops the oldest messages, and answers."""
        if self.endpoint.provider != "ollama":
            return
        window = self._window = self._window or await ollama_window(self.transport)
        if not window:
            return
        limit = f"Ollama gives {self.name} only {window:,} tokens. {OLLAMA_FIX}"
        if len(body) / MOST_BYTES_A_TOKEN > window and b'"image_url"' not in body:
            raise ContextOverflow(limit)
        if window < SMALL_WINDOW and not self._warned:
            self._warned = True
            emit(Notice(limit))

    def options(self, request: Request, size: int) -> Json:
        endpoint = self.endpoint
        options: Json = {}
        if endpoint.stream and self.dialect.usage_option:
            options["stream_options"] = {"include_usage": True}
        if (effort := endpoint.reasoning_effort) and self.dialect.nested_effort:
            options["reasoning"] = {"effort": effort}
        elif effort:
            options["reasoning_effort"] = effort
        # Other providers cache unasked.
        if self.dialect.cache_marks and "anthropic/" in endpoint.model:
            options["cache_control"] = {"type": "ephemeral"}
        elif self.dialect.cache_key and request.conversation:
            options["prompt_cache_key"] = request.conversation
        room = (self._window or 0) - int(1.05 * size / self._bytes_a_token)
        if room in TIGHT_ROOM:
            options[self.dialect.output_limit] = room
        return options
