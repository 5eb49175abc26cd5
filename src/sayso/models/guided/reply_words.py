"""Reads a small model's call as it arrives, and shows its words if it is a reply."""

from contextlib import suppress

from pydantic_core import from_json

from sayso.events import Emit, Event, TextDelta
from sayso.models.guided.menu import REPLY


class ReplyWords:
    """The words are held back until there are more than `held` characters, or `show` is called."""

    def __init__(self, emit: Emit, held: int) -> None:
        self.text = self.shown = self._written = ""
        self._emit, self._held = emit, held

    def take(self, event: Event) -> None:
        if not isinstance(event, TextDelta):
            return
        self._written += event.text
        with suppress(ValueError):
            match from_json(self._written, allow_partial="trailing-strings"):
                case {"name": REPLY.name, "arguments": {"text": str(text)}}:
                    self.text = text
        if len(self.text) > self._held:
            self.show()

    def show(self) -> None:
        if self.text != self.shown:
            self._emit(TextDelta(self.text.removeprefix(self.shown)))
            self.shown = self.text
