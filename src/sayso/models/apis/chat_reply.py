"""Reads a Chat Completions reply, streamed or whole."""

import json
from collections import defaultdict

from sayso.events import Emit
from sayso.models.apis.partial_reply import PartialCall, PartialReply
from sayso.protocol import Json

THOUGHT_FIELDS = ("reasoning_content", "reasoning")
GROWING = ("text", "summary", "data")  # the fields of a reasoning detail that come in pieces
ENDINGS = {
    **dict.fromkeys(("model_length", "max_tokens"), "length"),
    **dict.fromkeys(("network_error", "insufficient_system_resource", "abort"), "error"),
    "malformed_function_call": "error",
    "model_context_window_exceeded": "overflow",
}


class ChatReply(PartialReply):
    """Puts deltas together, allowing for the many ways in which services number calls."""

    def __init__(self, emit: Emit, in_thought: bool = False) -> None:
        super().__init__(emit, in_thought)
        self.from_llamacpp = self._writing = False
        self._by_index: dict[object, PartialCall] = {}
        self._reasoning: dict[str, list[str]] = defaultdict(list)
        self._details: dict[object, list[Json]] = defaultdict(list)

    def add(self, chunk: Json) -> bool:
        self.model = str(chunk.get("model") or self.model)
        self.from_llamacpp = self.from_llamacpp or "timings" in chunk
        if usage := chunk.get("usage") or (chunk.get("x_groq") or {}).get("usage"):
            self._count(usage)
        if chunk.get("done"):
            self.done = True
        for choice in (chunk.get("choices") or ())[:1]:
            self.done = self.done or ("delta" not in choice and "message" in choice)  # not a stream
            self._take(choice.get("delta") or choice.get("message"), choice.get("finish_reason"))
        return self._writing

    def finish(self) -> None:
        super().finish()
        self.private = {name: "".join(parts) for name, parts in self._reasoning.items()}
        if self._details:
            self.private["reasoning_details"] = [_merged(d) for d in self._details.values()]
        if extras := {call.id: call.extra for call in self.calls if call.extra}:
            self.private["extra_content"] = extras

    def _take(self, delta: Json | None, ending: str | None) -> None:
        delta = delta or {}
        ending = str(ending or self.ending).lower()
        self.ending = ENDINGS.get(ending, ending)
        self._writing = self._writing or any(value for k, value in delta.items() if k != "role")
        content = delta.get("content") or delta.get("refusal") or ""
        thoughts = {
            k: delta[k] for k in THOUGHT_FIELDS if delta.get(k) and isinstance(delta[k], str)
        }
        if isinstance(content, list):  # Mistral
            thinking = (piece for part in content for piece in part.get("thinking") or ())
            if thought := "".join(piece.get("text") or "" for piece in thinking):
                thoughts["thinking"] = thought
            content = "".join(part["text"] for part in content if part.get("type") == "text")
        for name, thought in thoughts.items():
            self._reasoning[name].append(thought)
        self.think(next(iter(thoughts.values()), ""))  # some servers send it under both names
        if content:
            self.write(content)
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
        self.take_cost(usage)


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
