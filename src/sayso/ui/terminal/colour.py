"""The full terminal: streamed Markdown and live tool calls, above an input that stays open."""

import asyncio
import shutil
import textwrap
import time
from collections.abc import AsyncIterator, Sequence
from contextlib import asynccontextmanager, suppress
from typing import TYPE_CHECKING

from prompt_toolkit.application import in_terminal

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
from sayso.ui.choices import Choice, ChoiceList
from sayso.ui.context import Context
from sayso.ui.slash import is_prompt
from sayso.ui.terminal import keys
from sayso.ui.terminal.activity import Activity, StyledLine
from sayso.ui.terminal.completion import LineCompleter
from sayso.ui.terminal.drawing import finished_call, paint, paint_diff
from sayso.ui.terminal.interactive import InteractiveFrontend
from sayso.ui.terminal.pastes import Pastes
from sayso.ui.terminal.screen import Screen
from sayso.ui.text import cost, counted, describe_usage, one_line

if TYPE_CHECKING:
    from sayso.ui.terminal.markdown import MarkdownStream

QUIET_SECONDS = 0.5  # a question waits for a pause in typing
BELL_AFTER_SECONDS = 10
PICKER_HELP = "Type to search · Up, Down · Enter chooses · Esc for none"
ECHOED_LINES, ECHOED_CHARACTERS = 10, 2000  # of a prompt


class ColourTerminal(InteractiveFrontend):
    """Draws events into the scrollback of a Screen, and takes its input."""

    keys_help = keys.HELP

    def __init__(self) -> None:
        super().__init__()
        self.pastes = Pastes()
        self.picker: ChoiceList | None = None  # set while the user chooses from a list
        self._screen: Screen | None = None
        self._activity = Activity()
        self._reply: MarkdownStream | None = None
        self._echoed: str | None = None
        self._line_taken_at = 0.0

    @asynccontextmanager
    async def reading_keys(self, context: Context) -> AsyncIterator[None]:
        screen = self._screen = Screen(
            lambda: self._live_lines(context),
            lambda: PICKER_HELP if self.picker else _status(context),
            keys.bindings(context, self),
            LineCompleter(context),
            context.settings.workspace_state / "history",
        )
        running = asyncio.create_task(self._run(screen, context))
        await asyncio.sleep(0)  # the first frame
        screen.read_early_keys()
        try:
            yield
        finally:
            if screen.app.is_running and not screen.app.is_done:
                screen.app.exit()
            await running
            self._screen = None
            self._print(screen.take_unprinted(), end="")

    @asynccontextmanager
    async def showing(self, question: str, about: str) -> AsyncIterator[None]:
        screen = self._screen
        assert screen
        await asyncio.sleep(0.05)  # keys that are already on their way go to the draft
        while screen.buffer.text and time.monotonic() - screen.last_key_at < QUIET_SECONDS:
            await asyncio.sleep(0.05)
        draft = screen.buffer.document
        screen.buffer.reset()
        self._print("")
        if about:
            self._print(paint_diff(about) if about.startswith("---") else paint(about))
        self._print("\a" + paint(question, "yellow"))
        screen.asking = True
        try:
            yield
        finally:
            screen.asking = False
            screen.buffer.reset(draft)

    async def next_line(self) -> str | None:
        if self._screen:
            self._screen.app.invalidate()  # the last frame may have been drawn while busy
        line = self._echoed = await super().next_line()
        if line:
            self.say_prompt(line)
        if line and self.context and is_prompt(line):
            for name, image in self.pastes.images_in(line).items():
                self.context.agent.attach("attachment", name, image)
        self._activity.reset()
        self._line_taken_at = time.monotonic()
        return line

    async def choose(self, question: str, choices: Sequence[Choice]) -> int | None:
        if not self.context:
            return await super().choose(question, choices)
        picker = self.picker = ChoiceList(choices)
        try:
            typed = await self.ask(question)
        finally:
            self.picker = None
        if typed is None:
            return None
        picker.narrow(typed)
        if picker.current is None:
            self.note("Nothing matches that.")
        return picker.current

    async def edit(self, text: str) -> str:
        async with in_terminal():
            return await super().edit(text)

    def interrupt_idle(self) -> None:
        if self._screen and self._screen.buffer.text:
            self._screen.buffer.reset()
        else:
            self.note("To leave, type exit or press Ctrl-D.")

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

    def offer_to_edit(self, prompt: str) -> None:
        if self._screen and not self._screen.buffer.text:
            self._screen.buffer.insert_text(prompt)
        else:
            super().offer_to_edit(prompt)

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
        if ended.status == "interrupted" and self.context and self._screen:
            # What was meant to steer the stopped turn must not start another unasked.
            inbox, buffer = self.context.agent.inbox.typed, self._screen.buffer
            buffer.text = "\n".join(filter(None, [*inbox, buffer.text]))
            buffer.cursor_position = len(buffer.text)
            inbox.clear()

    async def _run(self, screen: Screen, context: Context) -> None:
        async def animate() -> None:
            was_busy = False
            while True:
                if was_busy or context.busy:
                    screen.app.invalidate()
                was_busy = context.busy
                await asyncio.sleep(0.1)

        def start() -> None:
            screen.app.create_background_task(animate())

        with suppress(EOFError):  # the terminal has gone
            await screen.app.run_async(start, handle_sigint=False, set_exception_handler=False)
        if context.busy:
            context.interrupt()
        self.waiting_lines.clear()
        self.submit(None)

    def enter(self, draft: str | None) -> None:
        """Send what is in the input."""
        assert self._screen
        buffer, line = self._screen.buffer, draft and self.pastes.unfolded(draft).strip()
        if draft and line and is_prompt(draft) and not is_prompt(line):
            line = f" {line}"  # a folded paste that starts with ! must not run unseen
        if self._screen.asking and not self.picker:
            self.note(f"? {draft or ''}")
        buffer.text = line or ""  # the history outlives the placeholders
        buffer.reset(append_to_history=not self._screen.asking)
        self.submit(line, may_steer=not self.pastes.images_in(line or ""))

    def _live_lines(self, context: Context) -> list[StyledLine]:
        if self.picker and self.answer and self._screen:
            self.picker.narrow(self._screen.buffer.text.strip())
            rows = self.picker.rows(max(1, min(15, shutil.get_terminal_size().lines - 5)))
            current = self.picker.current
            return [("reverse" if index == current else "", row) for index, row in rows]
        if not context.busy or self.answer:
            return []
        width = shutil.get_terminal_size().columns - 1
        undrawn = self._reply.undrawn if self._reply else []
        text = [row for line in undrawn for row in textwrap.wrap(line[-2000:], width)]
        return [
            *(("", row) for row in text[-8:]),
            *self._activity.lines(),
            *(("dim", f"queued (Up edits): {one_line(line)}") for line in self.queued[-3:]),
        ]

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


def _status(context: Context) -> str:
    parts = [f"{context.settings.mode} mode"]
    if "agent" in vars(context):
        conversation = context.agent.conversation
        if draft := context.agent.draft:
            parts.insert(0, f"draft {draft.id}")
        if model := context.agent.chosen_model:
            parts.append(model.name)
        window, tokens = conversation.window, conversation.tokens
        parts.append(f"context {tokens / window:.0%}" if window else f"context {tokens:,} tokens")
        if conversation.usage.cost_usd:
            parts.append(cost(conversation.usage))
    return " · ".join([*parts, "Esc stops" if context.busy else "Shift-Tab: mode"])
