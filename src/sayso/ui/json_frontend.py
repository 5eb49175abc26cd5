"""The front end for a script that asked for JSON."""

from sayso.events import Event, TurnEnded
from sayso.ui.frontend import Frontend
from sayso.ui.streams.output import EventLines


class JsonFrontend(Frontend):
    """Keeps stdout for JSON. With `lines`, each event is printed as it comes."""

    lines: EventLines | None = None
    # While a command runs as a task, these gather what goes into its result.
    said: list[str] | None = None
    last_ending: TurnEnded | None = None

    def say(self, text: str) -> None:
        if self.said is None:
            super().say(text)
        else:
            self.said.append(text)

    def show(self, event: Event) -> None:
        for line in self.lines.of(event) if self.lines else ():
            self.say_json(line)
        super().show(event)

    def show_ending(self, ended: TurnEnded) -> None:
        self.last_ending = ended
        if ended.reason:
            self.note(f"sayso: {ended.reason}")
