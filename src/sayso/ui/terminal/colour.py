"""The full terminal: streamed Markdown and live tool calls, above an input that stays open."""

import asyncio
import shutil
import textwrap
import time
from collections.abc import AsyncIterator, Sequence
from contextlib import asynccontextmanager, suppress

from prompt_toolkit.application import in_terminal

from sayso.events import (
    TurnEnded,
)
from sayso.ui.choices import Choice, ChoiceList
from sayso.ui.context import Context
from sayso.ui.slash import is_prompt
from sayso.ui.terminal import keys
from sayso.ui.terminal.activity import StyledLine
from sayso.ui.terminal.colour_output import ColourOutput
from sayso.ui.terminal.completion import LineCompleter
from sayso.ui.terminal.drawing import paint, paint_diff
from sayso.ui.terminal.pastes import Pastes
from sayso.ui.terminal.screen import Screen
from sayso.ui.terminal.status import status_line
from sayso.ui.text import one_line

QUIET_SECONDS = 0.5  # a question waits for a pause in typing
PICKER_HELP = "Type to search · Up, Down · Enter chooses · Esc for none"


class ColourTerminal(ColourOutput):
    """Runs a Screen, and takes its input."""

    keys_help = keys.HELP

    def __init__(self) -> None:
        super().__init__()
        self.pastes = Pastes()
        self.picker: ChoiceList | None = None  # set while the user chooses from a list

    @asynccontextmanager
    async def reading_keys(self, context: Context) -> AsyncIterator[None]:
        screen = self._screen = Screen(
            lambda: self._live_lines(context),
            lambda: PICKER_HELP if self.picker else status_line(context),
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

    def offer_to_edit(self, prompt: str) -> None:
        if self._screen and not self._screen.buffer.text:
            self._screen.buffer.insert_text(prompt)
        else:
            super().offer_to_edit(prompt)

    def show_ending(self, ended: TurnEnded) -> None:
        super().show_ending(ended)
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
