"""A model behind OpenAI's Responses API. Nothing is stored there: each request has it all."""

from collections.abc import Iterator

from sayso.events import AssistantMessage, Emit, ToolResult, UserMessage
from sayso.models.apis.encoding import (
    NO_TEXT,
    HistoryStep,
    body_with,
    image_of,
    legal_name,
    text_of,
)
from sayso.models.apis.partial_reply import PartialCall, PartialReply
from sayso.models.apis.remote import RemoteModel
from sayso.models.base import Endpoint, Request
from sayso.models.wire.failures import failure
from sayso.models.wire.transport import compact, encoded
from sayso.protocol import Json
from sayso.providers import Dialect

ENDINGS = {"max_output_tokens": "length", "content_filter": "content_filter"}


class ResponsesModel(RemoteModel):
    def translate(self, step: HistoryStep, dialect: Dialect) -> Iterator[Json]:
        if step.reply:
            yield from _items_of(step.reply, step)
        for result in step.results:
            call_id = step.ids.get(result.call_id, result.call_id)
            output = _content(result, dialect)
            yield {"type": "function_call_output", "call_id": call_id, "output": output}
        for message in step.said:
            yield {"role": "user", "content": _content(message, dialect)}

    async def ask(self, request: Request, emit: Emit) -> PartialReply:
        endpoint = self.endpoint
        fields: Json = {"model": endpoint.model, "stream": endpoint.stream, "store": False}
        # Left unsaid, `strict` would make optional arguments required.
        tools = self.encoded_tools(
            request, lambda tool: {"type": "function", **tool.schema["function"], "strict": False}
        )
        if endpoint.reasoning_effort:
            fields["reasoning"] = {"effort": endpoint.reasoning_effort}
        if request.conversation:
            fields["prompt_cache_key"] = request.conversation
        system = encoded({"role": "developer", "content": request.system})
        body = body_with(
            fields, tools=tools, input=[system, *self.history.encode(request.messages)]
        )
        return await self.transport.read(
            "/responses", body, lambda: ResponsesReply(endpoint, emit), emit
        )


class ResponsesReply(PartialReply):
    """Collects a response's output items, which are sent back as they came."""

    def __init__(self, endpoint: Endpoint, emit: Emit) -> None:
        super().__init__(emit)
        self._endpoint = endpoint
        self._items: list[Json] = []
        self._streamed_text = False

    def add(self, chunk: Json) -> bool:
        kind = chunk.get("type", "")
        if kind in ("response.output_text.delta", "response.refusal.delta"):
            self._streamed_text = True
            self.write(chunk["delta"])
        elif kind == "response.output_item.done":
            self._items.append(chunk["item"])
        elif kind in ("response.completed", "response.incomplete", "response.failed"):
            self._end(chunk["response"])
        elif "output" in chunk:
            self._end(chunk)
        # Between items, the model may reason in silence for minutes.
        return bool(kind.endswith(".delta"))

    def _end(self, response: Json) -> None:
        if response.get("error") or response.get("status") == "failed":
            raise failure(self._endpoint, response.get("error") or "the response failed")
        items = self._items or response.get("output") or []
        for item in items:
            if item["type"] == "function_call":
                arguments = [str(item.get("arguments") or "")]
                self.calls.append(PartialCall(str(item["call_id"]), str(item["name"]), arguments))
            elif item["type"] == "message" and not self._streamed_text:
                for part in item["content"]:
                    self.write(part.get("text") or part.get("refusal") or "")
        self.private, self.done = {"items": items}, True
        usage = response.get("usage") or {}
        details = usage.get("input_tokens_details") or {}
        self.input_tokens = int(usage.get("input_tokens") or 0)
        self.output_tokens = int(usage.get("output_tokens") or 0)
        self.cached_tokens = int(details.get("cached_tokens") or 0)
        self.cache_write_tokens = int(details.get("cache_write_tokens") or 0)
        self.ending = ENDINGS.get(
            (response.get("incomplete_details") or {}).get("reason", ""), "stop"
        )


def _items_of(reply: AssistantMessage, step: HistoryStep) -> Iterator[Json]:
    """The model's own items in their order, with each call as it was finally understood."""
    calls = (
        {
            "type": "function_call",
            "call_id": step.ids[call.id],
            "name": legal_name(call),
            "arguments": compact(call.arguments),
        }
        for call in reply.calls
    )
    items = reply.private.get("items", []) if step.own else []
    while items and items[-1]["type"] == "reasoning":  # refused without the item that it led to
        items = items[:-1]
    for item in items:
        if item["type"] == "function_call":
            yield item | next(calls, {})
        elif item["type"] != "reasoning" or item.get("encrypted_content"):
            yield item
    if not items and (reply.text or not reply.calls):
        yield {"role": "assistant", "content": reply.text or NO_TEXT}
    yield from calls


def _content(message: UserMessage | ToolResult, dialect: Dialect) -> str | list[Json]:
    text = text_of(message, dialect.images)
    if dialect.images and (url := image_of(message)):
        return [{"type": "input_text", "text": text}, {"type": "input_image", "image_url": url}]
    return text
