"""Keeps what the last turn showed only in part, so that Ctrl-O and /expand can show it whole."""

from collections import deque
from typing import NamedTuple

from sayso.events import AssistantMessage, CallStarted, Event, ThinkingDelta, ToolCall, ToolResult
from sayso.protocol.results import result_text
from sayso.ui.text import describe_call

MAX_KEPT = 500
LINES_AT_ONCE = 300


class WholeText(NamedTuple):
    """A call's whole output or diff, or the model's thinking."""

    title: str
    text: str
    is_diff: bool = False


class Shortened:
    """Follows the events. Each text is given out once, the newest first."""

    def __init__(self) -> None:
        self._calls: dict[str, ToolCall] = {}
        self._thought: list[str] = []
        self._kept: deque[WholeText] = deque(maxlen=MAX_KEPT)

    def __len__(self) -> int:
        return len(self._kept)

    @property
    def running(self) -> list[ToolCall]:
        """The calls that have no result yet."""
        return list(self._calls.values())

    def follow(self, event: Event) -> None:
        match event:
            case ThinkingDelta():
                self._thought.append(event.text)
            case AssistantMessage() if self._thought:
                self._kept.append(WholeText("Thinking", "".join(self._thought).strip()))
                self._thought.clear()
            case CallStarted():
                self._calls[event.call.id] = event.call
            case ToolResult() if call := self._calls.pop(event.call_id, None):
                self._kept.append(whole_result(call, event))

    def clear(self) -> None:
        self._kept.clear()
        self._thought.clear()

    def take_newest(self) -> list[WholeText]:
        """As many as fit in a few screens, and at least one, in the order that they came."""
        taken: list[WholeText] = []
        room = LINES_AT_ONCE
        while self._kept:
            room -= self._kept[-1].text.count("\n") + 2
            if taken and room < 0:
                break
            taken.append(self._kept.pop())
        return taken[::-1]


def whole_result(call: ToolCall, result: ToolResult) -> WholeText:
    title = describe_call(call, 10_000)
    if diff := result.result.get("diff"):
        return WholeText(title, str(diff), is_diff=True)
    return WholeText(title, result_text(result.name, result.result).rstrip("\n"))
