"""Chat Completions."""

from collections.abc import Iterable, Sequence

from sayso.events import Emit, Notice
from sayso.models.apis import chat_messages, text_calls
from sayso.models.apis.chat_reply import ChatReply
from sayso.models.apis.encoding import HistoryStep
from sayso.models.apis.wire_api import WireApi
from sayso.models.base import ContextOverflow, Request
from sayso.models.probes import OLLAMA_FIX, SMALL_WINDOW, llamacpp_drops_tools, ollama_window
from sayso.models.wire.failures import ToolsDropped
from sayso.models.wire.transport import encoded
from sayso.protocol import Json, ToolSpec
from sayso.protocol.text import CHARACTERS_A_TOKEN

# With this many tokens left in the window, the model is told. With more, its own limit is near
# enough; with fewer, the estimate is too rough, and the server decides.
TIGHT_ROOM = range(256, 4096)
MOST_BYTES_A_TOKEN = 5


class ChatApi(WireApi):
    """It also guards against local servers that drop tools or messages in silence."""

    path = "/chat/completions"
    reply_type = ChatReply
    _bytes_a_token = CHARACTERS_A_TOKEN  # until a reply tells
    _warned = _template_checked = False

    def translate(self, step: HistoryStep) -> Iterable[Json]:
        return chat_messages.translate(step, self.dialect)

    def tool_forms(self, tools: Sequence[ToolSpec]) -> list[Json]:
        return [tool.schema for tool in tools] if self.dialect.tools else []

    async def ask(self, request: Request, emit: Emit) -> ChatReply:
        system, tools = request.system, self.encoded_tools(request)
        if not self.dialect.tools:
            system = text_calls.system_text(system, request.tools)
        first = [encoded({"role": "system", "content": system})] if system else []
        history = self.history.encode(first + tools, request.messages)
        messages = first + history.parts
        size = sum(map(len, tools)) + sum(map(len, messages))
        body = self.body(self.options(request, size), tools=tools, messages=messages)

        await self._guard_against_truncation(body, emit)
        if self.endpoint.provider == "llamacpp" and tools:
            await self._guard_against_lost_tools()
        in_thought = self.dialect.unopened_thinking
        reply = await self.send(
            body, history.digest, lambda: self.reply_type(emit, in_thought), emit
        )
        # Some things can be known only after a reply.
        if not self.window.tokens:
            await self._guard_against_truncation(body, emit)
        if reply.from_llamacpp and tools and not reply.calls:
            await self._guard_against_lost_tools()
        if reply.input_tokens:
            self._bytes_a_token = min(MOST_BYTES_A_TOKEN, size / reply.input_tokens)
        return reply

    async def _guard_against_lost_tools(self) -> None:
        checked, self._template_checked = self._template_checked, True
        if not checked and await llamacpp_drops_tools(self.transport):
            raise ToolsDropped("This model's chat template has no tools")

    async def _guard_against_truncation(self, body: bytes, emit: Emit) -> None:
        """Ollama reports no overflow: it drops the oldest messages, and answers."""
        if self.endpoint.provider != "ollama":
            return
        window = self.window.tokens = self.window.tokens or await ollama_window(self.transport)
        if not window:
            return
        limit = f"Ollama gives {self.endpoint.model} only {window:,} tokens. {OLLAMA_FIX}"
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
        room = (self.window.tokens or 0) - int(1.05 * size / self._bytes_a_token)
        if room in TIGHT_ROOM:
            options[self.dialect.output_limit] = room
        return options
