"""What the keys do."""

from collections.abc import Callable

from prompt_toolkit.application import get_app
from prompt_toolkit.filters import Condition, is_searching
from prompt_toolkit.key_binding import KeyBindings, KeyPressEvent

from sayso.protocol import Mode
from sayso.ui.context import Context

# `full` drops the sandbox, so no stray key leads there.
NEXT_MODE: dict[Mode, Mode] = {"ask": "auto", "auto": "plan", "plan": "ask", "full": "ask"}
HELP = """\
Enter      send; while sayso works, the message steers its next step
Alt-Enter  new line (or end the line with \\)
Esc        stop the turn and its command (Ctrl-C too)
Shift-Tab  cycle the mode: ask, auto, plan
Tab        complete a /command or an @mention
Up, Ctrl-R history, and its search
Ctrl-G     write the message in $EDITOR"""


def bindings(context: Context, enter: Callable[[str | None], None]) -> KeyBindings:
    keys = KeyBindings()
    empty = Condition(lambda: not get_app().current_buffer.text)
    # Alt-X comes as Esc and X together.
    stops = Condition(lambda: context.busy and not get_app().key_processor.input_queue)

    @keys.add("enter", filter=~is_searching)
    def send(event: KeyPressEvent) -> None:
        buffer = event.current_buffer
        if buffer.document.text_before_cursor.endswith("\\"):
            buffer.delete_before_cursor()
            buffer.newline(copy_margin=False)
        else:
            enter(buffer.text.strip())

    @keys.add("escape", "enter")
    def new_line(event: KeyPressEvent) -> None:
        event.current_buffer.newline(copy_margin=False)

    @keys.add("escape", filter=stops & ~is_searching, eager=True)
    @keys.add("c-c", filter=~is_searching)
    def stop(event: KeyPressEvent) -> None:
        context.interrupt()

    @keys.add("c-d", filter=empty & ~is_searching)
    def leave(event: KeyPressEvent) -> None:
        enter(None)

    @keys.add("s-tab")
    def cycle_mode(event: KeyPressEvent) -> None:
        context.agent.set_mode(NEXT_MODE[context.settings.mode])

    @keys.add("c-g", filter=~is_searching)
    @keys.add("c-x", "c-e")
    def edit(event: KeyPressEvent) -> None:
        event.current_buffer.open_in_editor()

    @keys.add("c-z")
    def suspend(event: KeyPressEvent) -> None:
        event.app.suspend_to_background()

    return keys
