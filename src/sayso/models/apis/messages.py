"""Anthropic's Messages API."""

import itertools
import re
from collections import defaultdict
from collections.abc import Iterator, Sequence

from sayso.events import AssistantMessage, Emit, ToolCall, ToolResult, UserMessage
from sayso.models.apis.encoding import NO_TEXT, HistoryStep, content_of, legal_name
from sayso.models.apis.partial_reply import PartialCall, PartialReply
from sayso.models.apis.wire_api import WireApi
from sayso.models.base import Request
from sayso.models.wire.transport import compact, encoded
from sayso.protocol import Json, ToolSpec

CACHED = {"type": "ephemeral"}
THINKING_BLOCKS = ("thinking", "redacted_thinking")
# Up to 4.5, Claude thinks only within a budget of tokens.
TAKES_A_BUDGET = re.compile(r"claude-(3|\w+-4([-.][0-5]\b|-\d{8}|$))")
BUDGETS = {
    "minimal": 1024,
    "low": 2048,
    "medium": 8192,
    "high": 16_384,
    "xhigh": 24_576,
    "max": 31_999,
}
CLAUDE_OUTPUT_TOKENS, OTHER_OUTPUT_TOKENS = 64_000, 16_384  # thinking counts towards them
ENDINGS = {
    "max_tokens": "length",
    "pause_turn": "pause",
    "refusal": "content_filter",
    "model_context_window_exceeded": "overflow",
    "schema_enforcement_failed": "error",
}


class MessagesApi(WireApi):
    """Signed thinking goes back in place, for as long as all that came before it is the same."""

    path = "/messages"

    @property
    def origin(self) -> str:
        return f"{super().origin}, in blocks"  # a gateway may offer the model through other APIs

    def tool_forms(self, tools: Sequence[ToolSpec]) -> list[Json]:
        return [
            {"name": tool.name, "description": tool.description, "input_schema": tool.parameters}
            for tool in tools
        ]

    def translate(self, step: HistoryStep) -> Iterator[Json]:
        if step.reply:
            blocks = list(self._reply_blocks(step.reply, step))
            yield {"role": "assistant", "content": blocks or [_text(NO_TEXT)]}
        content: list[Json] = [
            {
                "type": "tool_result",
                "tool_use_id": step.id_of(result),
                "content": self._blocks(result),
            }
            | ({} if result.status == "ok" else {"is_error": True})
            for result in step.results
        ]
        content += [block for message in step.said for block in self._blocks(message)]
        yield {"role": "user", "content": content or [_text("Go on.")]}

    def required_fields(self) -> Json:
        return super().required_fields() | {"max_tokens": self._max_tokens}

    async def ask(self, request: Request, emit: Emit) -> PartialReply:
        # A summary is asked once, and a write to the cache costs more than a plain read.
        caches = request.conversation and "cache_control" not in self.dialect.refused_fields
        mark = {"cache_control": CACHED} if caches else {}
        # The mark on the system prompt serves the next conversation, and the other this one.
        system = [encoded(_text(request.system) | mark)] if request.system.strip() else []
        tools = self.encoded_tools(request)
        history = self.history.encode(system + tools, request.messages)
        options = mark | self._thinking_options(history.steps)
        body = self.body(options, tools=tools, system=system, messages=history.parts)
        return await self.send(body, history.digest, lambda: MessagesReply(emit), emit)

    @property
    def _max_tokens(self) -> int:
        usual = CLAUDE_OUTPUT_TOKENS if "claude" in self.endpoint.model else OTHER_OUTPUT_TOKENS
        # Compaction keeps a fifth of the window free, and some models refuse to be promised more.
        room = max(2048, self.window.tokens // 6) if self.window.tokens else usual
        return min(self.dialect.max_output_tokens or usual, room)

    def _thinking_options(self, steps: list[HistoryStep]) -> Json:
        model, effort = self.endpoint.model, self.endpoint.reasoning_effort.lower()
        if effort in ("none", "off"):
            return {"thinking": {"type": "disabled"}}
        by_name = "enabled" if TAKES_A_BUDGET.search(model) else "adaptive"
        if (self.dialect.thinking_type or by_name) == "enabled":
            if not (effort and self._may_think_on(steps)):
                return {}
            budget = int(effort) if effort.isdecimal() else BUDGETS.get(effort, BUDGETS["medium"])
            budget = max(1024, min(budget, self._max_tokens - 1024))
            return {"thinking": {"type": "enabled", "budget_tokens": budget}}
        thinking = {"thinking": {"type": "adaptive", "display": "summarized"}}
        if effort:
            return thinking | {"output_config": {"effort": effort.replace("minimal", "low")}}
        return thinking if "claude" in model else {}

    def _may_think_on(self, steps: list[HistoryStep]) -> bool:
        """With a budget, a run of calls must have begun with this model's own thinking."""
        run = list(itertools.takewhile(lambda step: step.results, reversed(steps)))
        return not run or any(block["type"] in THINKING_BLOCKS for block in self._own(run[-1]))

    def _own(self, step: HistoryStep) -> list[Json]:
        blocks: list[Json] = step.private.get("blocks", [])
        return blocks if self.dialect.reasoning and not step.moved else []

    def _reply_blocks(self, reply: AssistantMessage, step: HistoryStep) -> Iterator[Json]:
        blocks, calls = self._own(step) or [_text(reply.text)], iter(reply.calls)
        for block in blocks:
            if block["type"] == "tool_use":
                yield from (_tool_use(call, step) for call in itertools.islice(calls, 1))
            elif block["type"] != "text" or block["text"].strip():
                yield block
        yield from (_tool_use(call, step) for call in calls)

    def _blocks(self, message: UserMessage | ToolResult) -> list[Json]:
        text, image = content_of(message, self.dialect)
        blocks = [_text(text if text.strip() else "(empty)")]
        if image:
            source = {"type": "base64", "media_type": image.media_type, "data": image.data}
            blocks.append({"type": "image", "source": source})
        return blocks


def _text(text: str) -> Json:
    return {"type": "text", "text": text}


def _tool_use(call: ToolCall, step: HistoryStep) -> Json:
    return {
        "type": "tool_use",
        "id": step.ids[call.id],
        "name": legal_name(call),
        "input": call.arguments,
    }


class MessagesReply(PartialReply):
    """Collects content blocks. Kinds that sayso never asks for are skipped."""

    def __init__(self, emit: Emit) -> None:
        super().__init__(emit)
        self._blocks: dict[object, Json] = {}  # by index
        self._pieces: dict[tuple[object, str], list[str]] = defaultdict(list)  # by index and field
        self._calls: dict[object, PartialCall] = {}
        self._usage: Json = {}

    @property
    def complete(self) -> bool:
        return bool(self.ending)

    def add(self, chunk: Json) -> bool:
        match chunk.get("type"):
            case "message_start":
                self._start(chunk["message"])
            case "content_block_start":
                self._open_block(chunk["index"], chunk["content_block"])
            case "content_block_delta":
                self._grow(chunk["index"], chunk["delta"])
                return True
            case "message_delta":
                self._end(chunk.get("delta") or {}, chunk.get("usage"))
            case "message_stop":
                self.done = True
            case "message":  # not a stream
                self._start(chunk)
                self.done = True
        return False  # between blocks, the model may think in silence for minutes

    def finish(self) -> None:
        for index, call in self._calls.items():
            if not call.arguments and (whole := self._blocks[index].get("input")):
                call.arguments.append(compact(whole))
        super().finish()
        blocks = [kept for index in self._blocks if (kept := self._kept(index))]
        while blocks and blocks[-1]["type"] in THINKING_BLOCKS:  # no message may end in one
            blocks.pop()
        if any(block["type"] in THINKING_BLOCKS for block in blocks):
            self.private = {"blocks": blocks}

    def _kept(self, index: object) -> Json | None:
        """A block as it is to be sent back. A call only keeps its place."""
        block = self._blocks[index]
        text, thinking, signature = (
            "".join(self._pieces[index, name]) for name in ("text", "thinking", "signature")
        )
        match block["type"]:
            case "text":
                return _text(text)
            case "thinking" if signature:
                return {"type": "thinking", "thinking": thinking, "signature": signature}
            case "redacted_thinking":
                return {"type": "redacted_thinking", "data": block.get("data", "")}
            case "tool_use":
                return {"type": "tool_use"}
        return None

    def _start(self, message: Json) -> None:
        self.model = str(message.get("model") or "")
        for index, block in enumerate(message.get("content") or ()):
            self._open_block(index, block)
        self._end(message, message.get("usage"))

    def _open_block(self, index: object, block: Json) -> None:
        self._blocks[index] = block
        if block["type"] == "tool_use":
            self._calls[index] = PartialCall(str(block["id"]), str(block["name"]))
            self.calls.append(self._calls[index])
        elif block["type"] in ("text", "thinking"):
            self._grow(index, block)

    def _grow(self, index: object, delta: Json) -> None:
        if index in self._calls and delta.get("partial_json"):
            self._calls[index].arguments.append(str(delta["partial_json"]))
        for name in ("text", "thinking", "signature"):
            if delta.get(name):
                self._pieces[index, name].append(str(delta[name]))
        self.think(delta.get("thinking"))
        if delta.get("text"):
            self.write(delta["text"])

    def _end(self, delta: Json, usage: Json | None) -> None:
        if reason := delta.get("stop_reason"):
            self.ending = ENDINGS.get(reason, "stop")
        # The counts are totals so far, and a later event may leave some out.
        self._usage |= {name: value for name, value in (usage or {}).items() if value}
        self.cached_tokens = int(self._usage.get("cache_read_input_tokens", 0))
        self.cache_write_tokens = int(self._usage.get("cache_creation_input_tokens", 0))
        uncached = int(self._usage.get("input_tokens", 0))
        self.input_tokens = uncached + self.cached_tokens + self.cache_write_tokens
        self.output_tokens = int(self._usage.get("output_tokens", 0))
        self.take_cost(self._usage)
