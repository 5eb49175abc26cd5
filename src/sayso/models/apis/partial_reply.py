"""A reply while it arrives, whichever API it comes through."""

import json
import math
import re
import secrets
from dataclasses import dataclass, field

from sayso.events import Emit, TextDelta, ThinkingDelta, ToolCall
from sayso.protocol import MAX_NESTING, Json, nests_too_deep

CUT_OFF = (
    "The call was cut off before its arguments ended, so it did not run. "
    "Send it again, in smaller parts if it is long."
)
TOO_DEEP = f"The arguments nest more than {MAX_NESTING} deep, so the call did not run."
THINK, THOUGHT = "<think>", "</think>"
# Some chat templates open the thinking themselves, so the reply only closes it.
LONE_CLOSING = re.compile(
    r"(?<![`'\"])(?<!\w )</think>|</think>(?=\n)|<\|channel\|>final<\|message\|>"
)
# How a call that is written as text can begin, without its white space.
CALL_OPENINGS = (
    *(fence + call for fence in ("", "```", "```json") for call in ("<tool_call>", '{"', '[{"')),
    *("```xml<tool_call>", "```tool", "[TOOL_CALLS]"),
)


@dataclass
class PartialCall:
    """A tool call whose arguments are still arriving, in pieces of JSON text."""

    id: str = ""
    name: str = ""
    arguments: list[str] = field(default_factory=list)
    extra: Json = field(default_factory=dict)  # what the provider wants back with this call


class PartialReply:
    """Collects text, calls and usage. A subclass reads one API's chunks into it."""

    def __init__(self, emit: Emit, in_thought: bool = False) -> None:
        self.calls: list[PartialCall] = []
        self.private: Json = {}
        self.ending = ""  # why it stopped, in Chat Completions' words; or "overflow", or "pause"
        self.model = ""  # the name that the service gives it
        self.done = False  # whether the service marked the end of its answer
        self.input_tokens = self.output_tokens = self.cached_tokens = self.cache_write_tokens = 0
        self.cost_usd: float | None = None  # where the service tells it
        self._emit = emit
        self._parts: list[str] = []
        self._shown = 0  # of the parts
        self._state = "thinking" if in_thought else "opening"  # or "held", or "shown"
        self._assumed_thought = in_thought
        self.closed_unopened_thinking = False

    @property
    def complete(self) -> bool:
        return self.done or bool(self.ending or self.calls)

    @property
    def text(self) -> str:
        text = "" if self._state == "thinking" else "".join(self._parts)
        # Rejoins an emoji whose two halves came in different chunks.
        return text.encode("utf-16", "surrogatepass").decode("utf-16", "surrogatepass")

    def add(self, chunk: Json) -> bool:
        """Take the next object, and say whether the model is in the middle of writing."""
        raise NotImplementedError

    def think(self, text: object) -> None:
        if text and isinstance(text, str):
            self._emit(ThinkingDelta(text))

    def write(self, text: str) -> None:
        """Show text as it comes, unless it is the model's thinking or may yet be a call."""
        if not isinstance(text, str):
            raise TypeError
        self._parts.append(text)
        if self._state == "thinking" and THOUGHT in "".join(self._parts[-len(THOUGHT) :]):
            self._parts, self._state = ["".join(self._parts).partition(THOUGHT)[2]], "opening"
        if self._state == "thinking":
            self.think(text.removeprefix(THINK))
        if self._state == "opening":
            self._open()
        if self._state == "shown":
            self.show()

    def finish(self) -> None:
        """Give each call an id of its own, and settle what is the answer."""
        taken = {""}
        for call in self.calls:
            call.id = new_call_id() if call.id in taken else call.id
            taken.add(call.id)
        text = "".join(self._parts)
        if self._state == "thinking":
            if self._assumed_thought and self.ending != "length" and THINK not in text:
                self._state = "held"  # it did not think this time
        elif (closing := LONE_CLOSING.search(text)) and _is_thought(text[: closing.start()]):
            self.closed_unopened_thinking = closing[0] == THOUGHT
            self.replace_text(text[closing.end() :].lstrip())

    def replace_text(self, text: str) -> None:
        """Keep only this end of what was written."""
        self._parts, self._shown = [text], min(1, self._shown)

    def take_cost(self, usage: Json) -> None:
        """With the user's own key, OpenRouter's `cost` is its fee. The provider bills the rest."""
        cost = usage.get("cost")
        upstream = (usage.get("cost_details") or {}).get("upstream_inference_cost")
        parts = [cost, upstream] if usage.get("is_byok") or not cost else [cost]
        known = [part for part in parts if isinstance(part, int | float) and 0 <= part < math.inf]
        self.cost_usd = sum(known) if known else None

    def show(self) -> None:
        if self._state != "thinking" and (text := "".join(self._parts[self._shown :])):
            self._shown = len(self._parts)
            self._emit(TextDelta(text))

    def _open(self) -> None:
        self._parts = [text := "".join(self._parts).lstrip("\r\n")]
        start = "".join(text[:200].split())
        if start.startswith(THINK):
            self._state = "thinking"
            self._parts = []
            self.write(text)
        elif start.startswith(CALL_OPENINGS):
            self._state = "held"
        elif len(text) > 200 or not any(o.startswith(start) for o in (THINK, *CALL_OPENINGS)):
            self._state = "shown"

    def finished_calls(self) -> tuple[ToolCall, ...]:
        """Half a call is never repaired: it gets a problem."""
        return tuple(self._finished(call) for call in self.calls)

    def _finished(self, call: PartialCall) -> ToolCall:
        text = "".join(call.arguments).strip()
        cut = self.ending in ("length", "overflow", "content_filter") or not (
            self.ending or self.done
        )
        if not text and cut and call is self.calls[-1]:
            return ToolCall(call.id, call.name, {}, CUT_OFF)
        return call_from(call.id, call.name, text or "{}")


def _is_thought(before_closing: str) -> bool:
    """An answer that is about the tag has the opening one too, or has it in code."""
    return THINK not in before_closing and before_closing.count("`") % 2 == 0


def new_call_id() -> str:
    return secrets.token_hex(5)[:9]  # the one form that every provider takes


def _finite(text: str) -> float:
    if not math.isfinite(number := float(text)):
        raise ValueError(f"{text:.20} is not a number that JSON can hold")
    return number


# Not strict: a raw newline in a string can mean only one thing.
DECODER = json.JSONDecoder(parse_float=_finite, parse_constant=_finite, strict=False)


def call_from(call_id: str, name: str, arguments: object) -> ToolCall:
    """`arguments` may still be JSON text."""
    try:
        for _ in range(2):  # some models encode it twice
            arguments = DECODER.decode(arguments) if isinstance(arguments, str) else arguments
    except (ValueError, RecursionError) as error:
        return ToolCall(call_id, name, {}, json_problem(error))
    if nests_too_deep(arguments):
        return ToolCall(call_id, name, {}, TOO_DEEP)
    if not isinstance(arguments, dict | None):
        return ToolCall(call_id, name, {}, "The arguments must be one JSON object. It did not run.")
    return ToolCall(call_id, name, arguments or {})


def json_problem(error: Exception) -> str:
    if isinstance(error, RecursionError):
        return TOO_DEEP
    if isinstance(error, json.JSONDecodeError) and (
        error.msg.startswith("Unterminated") or not error.doc.rstrip().endswith("}")
    ):
        return CUT_OFF
    return f"The call is cut off or is not valid JSON ({error}), so it did not run. Send it again."
