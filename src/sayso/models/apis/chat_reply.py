"""Reads a Chat Completions reply, streamed or whole."""

import json
import math
from collections import defaultdict

from sayso.events import Emit, ToolCall
from sayso.models.apis.partial_reply import PartialCall, PartialReply
from sayso.protocol import Json

GROWING = ("text", "summary", "data")  # the fields of a reasoning detail that come in pieces


class ChatReply(PartialReply):
    """Puts deltas together, allowing for the many ways in which services number calls."""

    def __init__(self, emit: Emit) -> None:
        super().__init__(emit)
        self.from_llamacpp = self._writing = False
        self._by_index: dict[object, PartialCall] = {}
        self._reasoning: dict[str, list[str]] = defaultdict(list)
        self._details: dict[object, list[Json]] = defaultdict(list)

    def add(self, chunk: Json) -> bool:
        self.model = str(chunk.get("model") or self.model)
        self.from_llamacpp = self.from_llamacpp or "timings" in chunk
        if usage := chunk.get("usage"):
            self._count(usage)
        if chunk.get("done"):
            self.done = True
        for choice in (chunk.get("choices") or ())[:1]:
            self.done = self.done or ("delta" not in choice and "message" in choice)  # not a stream
            self._take(choice.get("delta") or choice.get("message"), choice.get("finish_reason"))
        return self._writing

    def finished_calls(self) -> tuple[ToolCall, ...]:
        calls = super().finished_calls()
        self.private = {name: "".join(parts) for name, parts in self._reasoning.items()}
        if self._details:
            self.private["reasoning_details"] = [_merged(d) for d in self._details.values()]
        if extras := {call.id: call.extra for call in self.calls if call.extra}:
            self.private["extra_content"] = extras
        return calls

    def _take(self, delta: Json | None, ending: str | None) -> None:
        delta = delta or {}
        ending = "length" if ending == "model_length" else ending  # Mistral
        self.ending = str(ending or self.ending)
        self._writing = self._writing or any(value for k, value in delta.items() if k != "role")
        content = delta.get("content") or delta.get("refusal") or ""
        if isinstance(content, list):  # Mistral, whose other parts are thinking
            content = "".join(part["text"] for part in content if part.get("type") == "text")
        if content:
            self.write(content)
        for name in ("reasoning_content", "reasoning"):
            if isinstance(delta.get(name), str) and delta[name]:
                self._reasoning[name].append(delta[name])
        for detail in delta.get("reasoning_details") or ():
            # Encrypted blocks come whole, and several can share an index.
            whole = detail.get("id") if detail.get("type") == "reasoning.encrypted" else None
            self._details[detail.get("type"), detail.get("index"), whole].append(detail)
        for fragment in delta.get("tool_calls") or ():
            self._take_fragment(fragment)

    def _take_fragment(self, fragment: Json) -> None:
        function = fragment.get("function") or {}
        call_id, name = str(fragment.get("id") or ""), str(function.get("name") or "")
        call = self._call_for(fragment.get("index"), call_id, name, function.get("arguments"))
        call.id = call.id or call_id
        if not call.name or not (call.arguments or name == call.name):  # in pieces, or repeated
            call.name += name
        if (arguments := function.get("arguments")) not in (None, ""):
            call.arguments.append(
                arguments if isinstance(arguments, str) else json.dumps(arguments)
            )
        call.extra |= fragment.get("extra_content") or {}

    def _call_for(self, index: object, call_id: str, name: str, arguments: object) -> PartialCall:
        """Services give every call index 0, or none; and no id, one id, or a new one each time."""
        call = self._by_index.get(index)
        if index is None and self.calls:
            call = self.calls[-1]
        if call and call_id and call.id not in ("", call_id):
            goes_on = call if arguments and not name else None
            call = next((c for c in self.calls if c.id == call_id), goes_on)
        elif call is None and not name and not arguments and self.calls and not call_id:
            return self.calls[-1]  # Gemini's signature, in a delta of its own
        if call is None or (name and call.name and _starts_anew(call, call_id, arguments)):
            self.calls.append(call := PartialCall())
        self._by_index[index] = call
        return call

    def _count(self, usage: Json) -> None:
        details = usage.get("prompt_tokens_details") or {}
        self.input_tokens = int(usage.get("prompt_tokens") or 0)
        # Gemini bills for thinking, and counts it in the total alone.
        unlisted = int(usage.get("total_tokens") or 0) - self.input_tokens
        self.output_tokens = max(int(usage.get("completion_tokens") or 0), unlisted)
        cached = details.get("cached_tokens") or usage.get("prompt_cache_hit_tokens")
        self.cached_tokens = int(cached or 0)
        self.cache_write_tokens = int(details.get("cache_write_tokens") or 0)
        self.cost_usd = _reported_cost(usage)


def _reported_cost(usage: Json) -> float | None:
    """With the user's own key, OpenRouter's `cost` is only its fee. The provider bills the rest."""
    cost = usage.get("cost")
    upstream = (usage.get("cost_details") or {}).get("upstream_inference_cost")
    parts = [cost, upstream] if usage.get("is_byok") or not cost else [cost]
    known = [part for part in parts if isinstance(part, int | float) and 0 <= part < math.inf]
    return sum(known) if known else None


def _starts_anew(call: PartialCall, call_id: str, arguments: object) -> bool:
    """Whether a fragment that gives a name is another call, or only repeats this one's name."""
    if (call_id and not arguments) or not call.arguments or "}" not in call.arguments[-1]:
        return False
    try:
        json.loads("".join(call.arguments))
    except (ValueError, RecursionError):
        return False
    return True


def _merged(pieces: list[Json]) -> Json:
    merged = pieces[0] | {name: v for piece in pieces for name, v in piece.items() if v}
    for name in GROWING:
        if isinstance(merged.get(name), str):
            merged[name] = "".join(str(piece.get(name) or "") for piece in pieces)
    return merged
