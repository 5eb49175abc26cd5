"""OpenAI's Responses API. Nothing is stored there: each request has it all."""

import re
from collections.abc import Iterator, Sequence

from sayso.events import AssistantMessage, Emit, TextDelta, ToolCall, ToolResult, UserMessage
from sayso.models.apis.encoding import NO_TEXT, HistoryStep, content_of, legal_name
from sayso.models.apis.partial_reply import THINK, PartialCall, PartialReply
from sayso.models.apis.wire_api import WireApi
from sayso.models.base import Endpoint, Request
from sayso.models.wire.failures import failure
from sayso.models.wire.transport import compact, encoded
from sayso.protocol import Json, ToolSpec
from sayso.protocol.builtin_calls import APPLY_PATCH, EDIT

CALL_ITEMS = ("function_call", "apply_patch_call")
TAKES_PATCHES = re.compile(r"(?:.*/)?gpt-(5\.\d|[6-9])(?!.*(-chat|-pro))")
REASONS = re.compile(r"(?:.*/)?(gpt-[5-9]|o[3-9])(?!.*-chat)")


class ResponsesApi(WireApi):
    """A model's own items go back as they came, with their encrypted reasoning."""

    path = "/responses"

    def tool_forms(self, tools: Sequence[ToolSpec]) -> list[Json]:
        # Left unsaid, `strict` would make optional arguments required.
        forms = [{"type": "function", **tool.schema["function"], "strict": False} for tool in tools]
        may_edit = any(tool.name == EDIT and tool.kind == "edit" for tool in tools)
        if may_edit and self.dialect.patches and TAKES_PATCHES.match(self.endpoint.model):
            forms = [form for form in forms if form["name"] != APPLY_PATCH]
            forms.append({"type": "apply_patch"})
        return forms

    def translate(self, step: HistoryStep) -> Iterator[Json]:
        items = list(self._items_of(step.reply, step)) if step.reply else []
        yield from items
        patches = {item["call_id"] for item in items if item.get("type") == "apply_patch_call"}
        for result in step.results:
            output = {"call_id": step.id_of(result), "output": self._content(result)}
            if step.id_of(result) in patches:
                status = "completed" if result.status == "ok" else "failed"
                yield {"type": "apply_patch_call_output", "status": status} | output
            else:
                yield {"type": "function_call_output"} | output
        for message in step.said:
            yield {"role": "user", "content": self._content(message)}

    async def ask(self, request: Request, emit: Emit) -> PartialReply:
        endpoint = self.endpoint
        options: Json = {"store": False}
        reasoning = {"effort": endpoint.reasoning_effort} if endpoint.reasoning_effort else {}
        if REASONS.match(endpoint.model) and "summary" not in self.dialect.refused_fields:
            reasoning["summary"] = "auto"  # all that it shows of its thinking
        if reasoning:
            options["reasoning"] = reasoning
        if request.conversation:
            options["prompt_cache_key"] = request.conversation
        tools = self.encoded_tools(request)
        system = encoded({"role": "developer", "content": request.system})
        history = self.history.encode([system, *tools], request.messages)
        body = self.body(options, tools=tools, input=[system, *history.parts])
        return await self.send(body, history.digest, lambda: ResponsesReply(endpoint, emit), emit)

    def _items_of(self, reply: AssistantMessage, step: HistoryStep) -> Iterator[Json]:
        """The model's own items in their order, with each call as it was finally understood."""
        items = step.private.get("items", [])
        has_patch = any(item["type"] == "apply_patch_call" for item in items)
        if not self.dialect.reasoning or (has_patch and not self.dialect.patches):
            items = []
        while items and items[-1]["type"] == "reasoning":  # refused without the item that it led to
            items = items[:-1]
        calls = iter(reply.calls)
        for item in items:
            if item["type"] in CALL_ITEMS and (call := next(calls, None)):
                is_patch = item["type"] == "apply_patch_call"
                yield item | ({"call_id": call.id} if is_patch else _function_call(call, step))
            elif (
                item["type"] != "reasoning" or item.get("encrypted_content") or item.get("content")
            ):
                yield item
        if not items and (reply.text or not reply.calls):
            yield {"role": "assistant", "content": reply.text or NO_TEXT}
        yield from (_function_call(call, step) for call in calls)

    def _content(self, message: UserMessage | ToolResult) -> str | list[Json]:
        text, image = content_of(message, self.dialect)
        if not image:
            return text
        return [
            {"type": "input_text", "text": text},
            {"type": "input_image", "image_url": image.url},
        ]


def _function_call(call: ToolCall, step: HistoryStep) -> Json:
    return {
        "type": "function_call",
        "call_id": step.ids[call.id],
        "name": legal_name(call),
        "arguments": compact(call.arguments),
    }


class ResponsesReply(PartialReply):
    """Collects a response's output items."""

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
        elif kind in ("response.reasoning_summary_text.delta", "response.reasoning_text.delta"):
            self.think(chunk.get("delta"))
        elif kind == "response.reasoning_summary_text.done":
            self.think("\n")
        elif kind == "response.output_item.added":
            if (chunk.get("item") or {}).get("phase") == "final_answer" and self._shown:
                self._emit(TextDelta("\n\n"))  # after the commentary
        elif kind == "response.output_item.done":
            self._items.append(chunk["item"])
        elif kind in ("response.completed", "response.incomplete", "response.failed"):
            self._end(chunk["response"])
        elif "output" in chunk and not kind.startswith("response."):
            self._end(chunk)
        # Between items, the model may reason in silence for minutes.
        return bool(kind.endswith(".delta"))

    def _end(self, response: Json) -> None:
        if response.get("error") or response.get("status") == "failed":
            raise failure(self._endpoint, response.get("error") or "the response failed")
        # Some gateways close only some of the items in the stream.
        listed = response.get("output") or []
        items = listed if len(listed) > len(self._items) else self._items
        self.calls = [_call_in(item) for item in items if item["type"] in CALL_ITEMS]
        self._take_answer([item for item in items if item["type"] == "message"])
        self.private, self.done = {"items": items}, True
        usage = response.get("usage") or {}
        details = usage.get("input_tokens_details") or {}
        self.input_tokens = int(usage.get("input_tokens") or 0)
        self.output_tokens = int(usage.get("output_tokens") or 0)
        self.cached_tokens = int(details.get("cached_tokens") or 0)
        self.cache_write_tokens = int(details.get("cache_write_tokens") or 0)
        self.take_cost(usage)
        reason = (response.get("incomplete_details") or {}).get("reason")
        if reason == "content_filter":
            self.ending = reason
        else:
            self.ending = "length" if reason or response.get("status") == "incomplete" else "stop"

    def _take_answer(self, messages: list[Json]) -> None:
        """Commentary is shown as it comes, and is no part of a final answer."""
        final = [message for message in messages if message.get("phase") != "commentary"]
        parts = (part for message in final or messages for part in message.get("content") or ())
        text = "".join(part.get("text") or part.get("refusal") or "" for part in parts)
        if not self._streamed_text:
            self.write(text)
        elif text and THINK not in text:
            self.replace_text(text)


def _call_in(item: Json) -> PartialCall:
    if item["type"] == "function_call":
        arguments = str(item.get("arguments") or "")
        return PartialCall(str(item["call_id"]), str(item["name"]), [arguments])
    operation = item["operation"]
    fields = {"operation": operation["type"], "file_path": operation["path"]}
    arguments = compact(fields | ({"diff": operation["diff"]} if operation.get("diff") else {}))
    # Half a diff can look whole, so its arguments are left open, as those of any cut call are.
    is_cut = item.get("status", "completed") != "completed"
    return PartialCall(str(item["call_id"]), APPLY_PATCH, [arguments[:-1] if is_cut else arguments])
