"""The bottom of the terminal: a live area, the input and a status line, under normal scrollback."""

import os
import sys
import time
from collections.abc import Callable
from contextlib import suppress
from pathlib import Path

from prompt_toolkit.application import Application
from prompt_toolkit.completion import Completer
from prompt_toolkit.filters import Condition
from prompt_toolkit.formatted_text import StyleAndTextTuples
from prompt_toolkit.history import FileHistory
from prompt_toolkit.key_binding import KeyBindings, KeyPress
from prompt_toolkit.keys import Keys
from prompt_toolkit.layout import (
    AnyContainer,
    CompletionsMenu,
    FormattedTextControl,
    HSplit,
    Layout,
    Window,
)
from prompt_toolkit.output.vt100 import Vt100_Output
from prompt_toolkit.widgets import SearchToolbar, TextArea

from sayso.storage import open_for_append
from sayso.ui.terminal.activity import StyledLine
from sayso.ui.terminal.drawing import fitted

# Terminals that know these show the whole frame at once, so nothing flickers.
BEGIN_FRAME, END_FRAME = "\x1b[?2026h", "\x1b[?2026l"
STYLES = {"dim": "ansibrightblack"}


class InputHistory(FileHistory):
    """The lines that Up and Ctrl-R bring back."""

    def store_string(self, string: str) -> None:
        with suppress(OSError, UnicodeError):  # a full disk, or stray bytes: the line is still sent
            super().store_string(string)


class Screen:
    """The rows that are redrawn in place. What is printed goes above them, and stays."""

    def __init__(
        self,
        live: Callable[[], list[StyledLine]],
        status: Callable[[], str],
        keys: KeyBindings,
        completer: Completer,
        history: Path,
    ) -> None:
        self.asking = False
        self.last_key_at = 0.0
        self._unprinted: list[str] = []
        os.close(open_for_append(history))  # so that it is the owner's alone
        search = SearchToolbar()
        field = TextArea(
            prompt=lambda: [("bold ansiyellow", "? ") if self.asking else ("bold ansicyan", "> ")],
            history=InputHistory(history),
            completer=completer,
            complete_while_typing=Condition(lambda: not self.asking),
            search_field=search,
            dont_extend_height=True,
        )
        self.buffer = field.buffer
        self.buffer.tempfile_suffix = ".md"
        output = Vt100_Output.from_pty(sys.stdout, os.environ.get("TERM"))
        output.enable_cpr = False  # nothing here needs to know the cursor's row
        rows: list[AnyContainer] = [
            self._window(live),
            field,
            search,
            CompletionsMenu(max_height=8),
            self._window(lambda: [("dim", status())]),
        ]
        self.app: Application[None] = Application(
            Layout(HSplit(rows), field),
            key_bindings=keys,
            output=output,
            erase_when_done=True,
            min_redraw_interval=0.02,
            before_render=self._print_above,
            after_render=self._end_frame,
        )
        self.app.ttimeoutlen = 0.05  # how long Esc waits to be the start of a sequence
        self.app.key_processor.before_key_press += self._note_key

    def read_early_keys(self) -> None:
        """Until the terminal is ours it turns Enter into Ctrl-J, which would start a new line."""
        for press in self.app.input.read_keys():
            is_enter = press.key == Keys.ControlJ
            self.app.key_processor.feed(KeyPress(Keys.ControlM, "\r") if is_enter else press)
        self.app.key_processor.process_keys()

    def print(self, ansi: str) -> None:
        """Add to the scrollback, with the next frame."""
        self._unprinted.append(ansi)
        self.app.invalidate()

    def take_unprinted(self) -> str:
        text, self._unprinted = "".join(self._unprinted), []
        return text

    def _window(self, lines: Callable[[], list[StyledLine]]) -> Window:
        def fragments() -> StyleAndTextTuples:
            # A line that filled the row would wrap when the window narrows, and leave litter.
            width = self.app.output.get_size().columns - 1
            rows = [(STYLES.get(s, s), fitted(t, width)) for s, t in lines()]
            return [(style, "\n" * bool(n) + text) for n, (style, text) in enumerate(rows)]

        return Window(FormattedTextControl(fragments), dont_extend_height=True)

    def _print_above(self, app: Application[None]) -> None:
        app.output.write_raw(BEGIN_FRAME)
        if text := self.take_unprinted():
            app.renderer.erase()
            app.output.write_raw(text)

    def _end_frame(self, app: Application[None]) -> None:
        app.output.write_raw(END_FRAME)
        app.output.flush()

    def _note_key(self, _: object) -> None:
        self.last_key_at = time.monotonic()
