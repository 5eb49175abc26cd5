"""The terminal with no colour and no redrawing: for screen readers, and dumb or narrow windows."""

import asyncio
import termios
from collections.abc import AsyncIterator
from contextlib import asynccontextmanager, suppress

from sayso.events import AssistantMessage, Event, TextDelta, TurnEnded, UserMessage, Waiting
from sayso.loop.arithmetic import SYMBOLS
from sayso.protocol.text import printable
from sayso.ui.context import Context
from sayso.ui.keyboard import LineReader
from sayso.ui.slash import is_exit, is_prompt
from sayso.ui.terminal.interactive import InteractiveFrontend
from sayso.ui.text import describe_usage

MAX_LINE_BYTES = 4095  # a terminal's own line editing drops the rest
TOO_LONG = "The terminal cut a line short, so nothing was sent. Save it as a file, and name that."


class PlainTerminal(InteractiveFrontend):
    """Only ever appends text, and leaves line editing to the terminal."""

    def __init__(self) -> None:
        super().__init__()
        self._streamed = False
        self._mid_line = False
        self._prompted = False

    @asynccontextmanager
    async def reading_keys(self, context: Context) -> AsyncIterator[None]:
        reader = asyncio.create_task(self._read_lines())
        try:
            yield
        finally:
            reader.cancel()

    @asynccontextmanager
    async def showing(self, question: str, about: str) -> AsyncIterator[None]:
        await asyncio.sleep(0.05)  # whole lines that were typed ahead are read, and kept
        termios.tcflush(0, termios.TCIFLUSH)
        self.note(about)
        print(f"\a{printable(question)}", end="", flush=True)
        self._mid_line = True  # until the user's Enter ends it
        yield

    async def next_line(self) -> str | None:
        self._end_line()
        self._prompted = True
        print("> ", end="", flush=True)
        typed_ahead = bool(self.waiting_lines or (self.context and self.context.agent.inbox.typed))
        line = await super().next_line()
        if typed_ahead or line is None:
            print(printable(line or ""))
        return line

    def interrupt_idle(self) -> None:
        print("\nTo leave, type exit.\n> ", end="", flush=True)

    def note(self, text: str) -> None:
        self._end_line()
        super().note(text)

    def show(self, event: Event) -> None:
        match event:
            case UserMessage(label=""):
                self.note("Thinking...")
            case Waiting(total=0) if event.what != self._last_wait[0]:
                self._last_wait = event.what, 0
                self.note(f"{event.what}...")
            case TextDelta():
                print(printable(event.text), end="", flush=True)
                self._streamed, self._mid_line = True, not event.text.endswith("\n")
            case AssistantMessage():
                self._end_line()
                if event.text.strip() and not self._streamed:
                    self.say(event.text.strip())
                self._streamed = False
            case _:
                super().show(event)

    def show_ending(self, ended: TurnEnded) -> None:
        self._streamed = False
        if ended.reason:
            self.note(f"sayso: {ended.reason}")
        if ended.usage.input_tokens:
            self.note(f"({describe_usage(ended.usage)})")

    async def _read_lines(self) -> None:
        lines = LineReader(0)
        with suppress(OSError):  # the terminal has gone
            while (line := await lines.read_as_typed()) is not None or self.answer:
                if self.answer:
                    self._mid_line = line is None
                    self.submit(line and line.strip())
                else:
                    await self._take_message(line or "", lines)
        self.submit(None)

    async def _take_message(self, first: str, lines: LineReader) -> None:
        """A paste is one message, and so are lines that end with a backslash."""
        parts, leaving = [first], False
        is_text = self._prompted and is_prompt(first.strip()) and not SYMBOLS.fullmatch(first)
        while parts[-1].endswith("\\") or (is_text and await lines.more_follows()):
            line = await lines.read_as_typed()
            if leaving := line is None or is_exit(line):
                break
            parts[-1:] = [parts[-1].removesuffix("\\"), line or ""]
        if any(len(part.encode(errors="replace")) == MAX_LINE_BYTES for part in parts):
            self.note(TOO_LONG)
            parts = []
        self.submit("\n".join(parts).strip())
        if leaving:
            self.submit(None)

    def _end_line(self) -> None:
        if self._mid_line:
            self._mid_line = False
            print(flush=True)
