"""Draws events into the scrollback, in colour, with Markdown as it streams."""

import time
from typing import TYPE_CHECKING

from sayso.events import (
    AssistantMessage,
    CallStarted,
    Event,
    Notice,
    TextDelta,
    ToolResult,
    TurnEnded,
    UserMessage,
    Waiting,
)
from sayso.ui.terminal.activity import Activity
from sayso.ui.terminal.drawing import finished_call, paint, paint_diff
from sayso.ui.terminal.interactive import InteractiveFrontend
from sayso.ui.terminal.screen import Screen
from sayso.ui.text import counted, describe_usage

if TYPE_CHECKING:
    from sayso.ui.terminal.markdown import MarkdownStream

BELL_AFTER_SECONDS = 10
ECHOED_LINES, ECHOED_CHARACTERS = 10, 2000  # of a prompt


class ColourOutput(InteractiveFrontend):
    """The half of ColourTerminal that prints."""

    def __init__(self) -> None:
        super().__init__()
        self._screen: Screen | None = None
        self._activity = Activity()
        self._reply: MarkdownStream | None = None
        self._echoed: str | None = None
        self._line_taken_at = 0.0

    def say(self, text: str) -> None:
        self._print(paint(text))

    def say_diff(self, diff: str) -> None:
        self._print(paint_diff(diff))

    def say_prompt(self, text: str) -> None:
        lines = text[:ECHOED_CHARACTERS].split("\n")[:ECHOED_LINES]
        shown = "\n".join(lines)
        self._print("\n" + paint(f"> {shown}", "bold"))
        if len(shown) < len(text):
            self.note(f"  ... {counted(len(text.splitlines()), 'line')} in all")

    def say_reply(self, text: str) -> None:
        from sayso.ui.terminal.markdown import MarkdownStream

        reply = MarkdownStream()
        self._print("\n" + reply.feed(text.strip()) + reply.finish(), end="")

    def note(self, text: str) -> None:
        self._print(paint(text, "dim"))

    def show(self, event: Event) -> None:
        self._activity.take(event)
        match event:
            case TextDelta():
                self._stream(event.text)
            case AssistantMessage():
                if event.text and not self._reply:
                    self._stream(event.text)
                self._end_reply()
            case UserMessage(label=""):
                if event.text != self._echoed:
                    self.say_prompt(event.text)
                self._echoed = None
            case ToolResult():
                if running := self._activity.calls.pop(event.call_id, None):
                    for line in finished_call(running.call, event, running.previewed):
                        self._print(line)
            case Notice() | TurnEnded():
                self._end_reply()
                super().show(event)
            case CallStarted() | Waiting():
                pass
            case _:
                super().show(event)

    def show_silence(self, seconds: float) -> None:
        pass  # the live area counts the seconds

    def show_ending(self, ended: TurnEnded) -> None:
        self._activity.reset()
        if ended.reason:
            self._print(paint(ended.reason, "yellow"))
        if ended.usage.input_tokens:
            self.note(describe_usage(ended.usage))
        if time.monotonic() - self._line_taken_at > BELL_AFTER_SECONDS:
            self._print("\a", end="")

    def _stream(self, text: str) -> None:
        from sayso.ui.terminal.markdown import MarkdownStream

        if not self._reply:
            self._reply = MarkdownStream()
            self._print("")
        self._print(self._reply.feed(text), end="")

    def _end_reply(self) -> None:
        if self._reply:
            self._print(self._reply.finish(), end="")
            self._reply = None

    def _print(self, ansi: str, end: str = "\n") -> None:
        if self._screen:
            self._screen.print(ansi + end)
        else:
            print(ansi, end=end, flush=True)
