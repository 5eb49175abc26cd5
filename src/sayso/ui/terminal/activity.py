"""What is going on right now, as the lines above the input that are redrawn in place."""

import shutil
import textwrap
import time
from dataclasses import dataclass, field

from sayso.events import (
    ApprovalAnswered,
    ApprovalAsked,
    CallStarted,
    Event,
    OutputDelta,
    ThinkingDelta,
    ToolCall,
    Waiting,
)
from sayso.ui.text import describe_call

SPINNER = "⠋⠙⠹⠸⠼⠴⠦⠧⠇⠏"
LIVE_CALLS, LIVE_LINES, THOUGHT_LINES = 4, 3, 5
StyledLine = tuple[str, str]  # a style and a text


@dataclass
class RunningCall:
    """A tool call that has started, and has no result yet."""

    call: ToolCall
    since: float = field(default_factory=time.monotonic)
    output: str = ""  # only its end
    previewed: bool = False


class Activity:
    """Follows a turn's events, to know which calls run and what the turn waits for."""

    def __init__(self) -> None:
        self.calls: dict[str, RunningCall] = {}
        self.reset()

    def reset(self) -> None:
        self.calls.clear()
        self._thought = ""  # only its end
        self._waiting, self._since = Waiting("Thinking"), time.monotonic()

    def take(self, event: Event) -> None:
        match event:
            case CallStarted():
                self.calls[event.call.id] = RunningCall(event.call)
            case ApprovalAsked():
                self.calls[event.call.id].previewed = True
            case ApprovalAnswered():
                self.calls[event.call_id].since = time.monotonic()
            case OutputDelta() if running := self.calls.get(event.call_id):
                running.output = (running.output + event.text)[-2000:]
        if isinstance(event, ThinkingDelta):
            self._thought = (self._thought + event.text)[-2000:]
            return
        self._thought = ""
        if isinstance(event, Waiting):
            self._waiting = event
        elif event.type != "notice":
            self._waiting = Waiting("Thinking")
            self._since = self._since if event.type == "text_delta" else time.monotonic()

    def lines(self) -> list[StyledLine]:
        now = time.monotonic()
        spinner = SPINNER[int(now * 10) % len(SPINNER)]
        lines: list[StyledLine] = []
        sub_agents = [each for each in self.calls.values() if each.call.kind == "delegate"]
        others = [each for each in self.calls.values() if each.call.kind != "delegate"]
        for running in sub_agents + others[:LIVE_CALLS]:
            head = f"{spinner} {now - running.since:.0f}s {describe_call(running.call)}"
            output = running.output.splitlines()[-LIVE_LINES:]
            if running.call.kind == "delegate":  # one line each, with its latest call
                lines.append(("", " · ".join([head, *output[-1:]])))
            else:
                lines += [("", head), *(("dim", f"  {line}") for line in output)]
        waiting = self._waiting
        if waiting.total:
            share = min(1, waiting.done / waiting.total)
            return [*lines, ("", f"{'█' * int(20 * share):░<20} {share:.0%} {waiting.what}")]
        if waiting.seconds_left:
            return [
                *lines,
                ("", f"{spinner} {waiting.what} in {waiting.seconds_left}s. Esc stops."),
            ]
        thought = textwrap.wrap(self._thought, max(10, shutil.get_terminal_size().columns - 3))
        return lines or [
            *(("dim", f"  {row}") for row in thought[-THOUGHT_LINES:]),
            ("dim", f"{spinner} {waiting.what}... {now - self._since:.0f}s"),
        ]
