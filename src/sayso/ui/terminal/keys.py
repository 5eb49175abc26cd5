"""What the keys do."""

from typing import TYPE_CHECKING

from prompt_toolkit.application import get_app
from prompt_toolkit.filters import Condition, is_searching
from prompt_toolkit.input.ansi_escape_sequences import ANSI_SEQUENCES
from prompt_toolkit.key_binding import KeyBindings, KeyPressEvent
from prompt_toolkit.keys import Keys

from sayso.protocol import Mode, UsageError
from sayso.ui import clipboard
from sayso.ui.context import Context

if TYPE_CHECKING:
    from sayso.ui.terminal.colour import ColourTerminal

# `full` drops the sandbox, so no stray key leads there.
NEXT_MODE: dict[Mode, Mode] = {"ask": "auto", "auto": "plan", "plan": "ask", "full": "ask"}
SHIFT_ENTER = ("\x1b[13;2u", "\x1b[27;2;13~")  # as kitty and xterm send it
NO_IMAGE = "The clipboard has no image, or none of wl-paste, xclip and pngpaste is installed."
HELP = """\
Enter      send; while sayso works, the message steers its next step
Ctrl-J     new line (Shift-Enter and Alt-Enter too, or end the line with \\)
Esc        stop the turn and its command (Ctrl-C too)
Esc Esc    go back to before an earlier prompt (/rewind)
Shift-Tab  cycle the mode: ask, auto, plan
Tab        complete a /command or an @mention
Up         edit a queued message, or go through the history (Ctrl-R: search)
Ctrl-O     show the whole of the output, diffs and thinking that were shortened
Ctrl-V     attach the clipboard's image
Ctrl-G     write the message in $EDITOR"""

is_empty = Condition(lambda: not get_app().current_buffer.text)
is_alone = Condition(lambda: not get_app().key_processor.input_queue)  # Alt-X is Esc and X at once


def bindings(context: Context, terminal: "ColourTerminal") -> KeyBindings:
    ANSI_SEQUENCES.update(dict.fromkeys(SHIFT_ENTER, Keys.ControlJ))
    keys = KeyBindings()
    _bind_typing(keys, terminal)
    _bind_pasting(keys, terminal)
    _bind_control(keys, context, terminal)
    _bind_picking(keys, terminal)  # where two bindings fit, the later wins
    return keys


def _bind_typing(keys: KeyBindings, terminal: "ColourTerminal") -> None:
    @keys.add("enter", filter=~is_searching)
    def send(event: KeyPressEvent) -> None:
        buffer = event.current_buffer
        if buffer.document.text_before_cursor.endswith("\\"):
            buffer.delete_before_cursor()
            buffer.newline(copy_margin=False)
        else:
            terminal.enter(buffer.text.strip())

    @keys.add("escape", "enter")
    @keys.add("c-j", filter=~is_searching)
    def new_line(event: KeyPressEvent) -> None:
        event.current_buffer.newline(copy_margin=False)

    @keys.add("c-d", filter=is_empty & ~is_searching)
    def leave(event: KeyPressEvent) -> None:
        terminal.enter(None)

    has_queue = Condition(lambda: bool(terminal.queued) and not terminal.answer)

    @keys.add("up", filter=is_empty & has_queue & ~is_searching)
    def edit_queued(event: KeyPressEvent) -> None:
        event.current_buffer.insert_text(terminal.take_back_queued())

    @keys.add("c-g", filter=~is_searching)
    @keys.add("c-x", "c-e")
    def edit(event: KeyPressEvent) -> None:
        event.current_buffer.text = terminal.pastes.unfolded(event.current_buffer.text)
        event.current_buffer.open_in_editor()


def _bind_pasting(keys: KeyBindings, terminal: "ColourTerminal") -> None:
    pastes = terminal.pastes

    def placeholder_at_cursor() -> str:
        return pastes.placeholder_ending(get_app().current_buffer.document.text_before_cursor)

    @keys.add(Keys.BracketedPaste, filter=~is_searching)
    def paste(event: KeyPressEvent) -> None:
        try:
            text = pastes.take(event.data)
        except UsageError as error:
            terminal.note(str(error))
            text = event.data
        event.current_buffer.insert_text(text)

    @keys.add("c-v", filter=~is_searching)
    async def paste_image(event: KeyPressEvent) -> None:
        try:
            if not (data := await clipboard.pasted_image()):
                raise UsageError(NO_IMAGE)
            event.current_buffer.insert_text(pastes.add_image(data, "What the clipboard holds"))
        except UsageError as error:
            terminal.note(str(error))

    @keys.add("backspace", filter=Condition(lambda: bool(placeholder_at_cursor())))
    def delete_placeholder(event: KeyPressEvent) -> None:
        event.current_buffer.delete_before_cursor(len(placeholder_at_cursor()))


def _bind_control(keys: KeyBindings, context: Context, terminal: "ColourTerminal") -> None:
    is_busy = Condition(lambda: context.busy)

    @keys.add("escape", filter=is_busy & is_alone & ~is_searching, eager=True)
    @keys.add("c-c", filter=~is_searching)
    def stop(event: KeyPressEvent) -> None:
        context.interrupt()

    @keys.add("escape", "escape", filter=is_empty & ~is_busy & ~is_searching)
    def rewind(event: KeyPressEvent) -> None:
        terminal.submit("/rewind")

    @keys.add("s-tab")
    def cycle_mode(event: KeyPressEvent) -> None:
        context.agent.set_mode(NEXT_MODE[context.settings.mode])

    @keys.add("c-o")
    def expand(event: KeyPressEvent) -> None:
        terminal.expand()

    @keys.add("c-z")
    def suspend(event: KeyPressEvent) -> None:
        event.app.suspend_to_background()


def _bind_picking(keys: KeyBindings, terminal: "ColourTerminal") -> None:
    is_picking = Condition(lambda: bool(terminal.picker and terminal.answer))

    @keys.add("up", filter=is_picking)
    @keys.add("down", filter=is_picking)
    def move(event: KeyPressEvent) -> None:
        if picker := terminal.picker:
            picker.narrow(event.current_buffer.text.strip())
            picker.move(-1 if event.key_sequence[0].key == Keys.Up else 1)

    @keys.add("escape", filter=is_picking & is_alone, eager=True)
    def choose_none(event: KeyPressEvent) -> None:
        terminal.enter(None)
