"""The plain front end: answers on stdout, progress on stderr, and nothing is ever redrawn."""

import sys
from collections.abc import Sequence
from contextlib import AbstractAsyncContextManager, nullcontext
from typing import TYPE_CHECKING

from sayso.events import (
    Answer,
    ApprovalAsked,
    AssistantMessage,
    CallStarted,
    Compacted,
    Event,
    Notice,
    RewindCancelled,
    Rewound,
    ToolResult,
    TurnEnded,
    Waiting,
)
from sayso.protocol import as_json
from sayso.protocol.text import printable
from sayso.ui import keyboard
from sayso.ui.choices import Choice, ChoiceList
from sayso.ui.shortened import Shortened
from sayso.ui.text import describe_call, describe_result

if TYPE_CHECKING:
    from sayso.ui.context import Context

CHOICES = {"y": "yes", "yes": "yes", "a": "always", "always": "always"}
FOR_CONVERSATION = ("c", "conversation")


class Frontend:
    """Shows events and asks questions. The other front ends extend this one."""

    attended = False  # whether a person types the lines, and sees how each one ends
    keys_help = ""
    verbose = False  # whether each call's whole output is shown
    permission_mode = ""  # as --permission-mode gave it

    def __init__(self) -> None:
        self.shortened = Shortened()
        self._last_wait = ("", 0)
        self._lines = keyboard.LineReader(0)

    def conversing(self, context: "Context") -> AbstractAsyncContextManager[None]:
        """Lasts as long as the REPL."""
        return nullcontext()

    async def next_line(self) -> str | None:
        return await self._lines.read()

    def start_with(self, lines: Sequence[str]) -> None:
        """Take these as the first lines that are typed. Only a person's REPL has any."""

    def interrupt_idle(self) -> None:
        """Ctrl-C came while nothing was running."""
        raise KeyboardInterrupt

    async def edit(self, text: str) -> str:
        from sayso.ui.editor import edit_text

        return await edit_text(text)

    @property
    def can_ask(self) -> bool:
        return keyboard.has_terminal()

    def say(self, text: str) -> None:
        """Print a result."""
        print(printable(text), flush=True)

    def say_json(self, value: object) -> None:
        print(as_json(value), flush=True)

    def say_diff(self, diff: str) -> None:
        self.say(diff.rstrip("\n"))

    def say_prompt(self, text: str) -> None:
        self.say(f"> {text}")

    def offer_to_edit(self, prompt: str) -> None:
        """Give an earlier prompt back, to be changed and sent again."""
        self.say(f"The prompt was:\n{prompt}")

    def say_reply(self, text: str) -> None:
        self.say(text.strip())

    def expand(self) -> None:
        """Show in full the newest of what was shortened."""
        if not self.shortened:
            self.note("Nothing more of this turn is shortened. /trace --html has every turn.")
        for whole in self.shortened.take_newest():
            self.note(f"--- {whole.title}")
            (self.say_diff if whole.is_diff else self.say)(whole.text)
        if self.shortened:
            self.note(f"Do that again for earlier ones: {len(self.shortened)} more.")

    def note(self, text: str) -> None:
        """Print progress, a warning or an error."""
        print(printable(text), file=sys.stderr, flush=True)

    async def ask(self, question: str, about: str = "") -> str | None:
        """One line from the user, after showing `about`. None means that nobody answered."""
        return await keyboard.ask_on_terminal(printable(f"{about}\n{question}".lstrip("\n")))

    async def confirm(self, question: str, about: str = "") -> bool:
        return (await self.ask(f"{question} [y/N] ", about) or "").lower() in ("y", "yes")

    async def choose(self, question: str, choices: Sequence[Choice]) -> int | None:
        """The index of the user's choice, or None."""
        listed = ChoiceList(choices)
        while True:
            rows = "\n".join(row for _, row in listed.rows())
            typed = await self.ask(
                f"{question} (a number, words to search, or Enter for none) ", rows
            )
            if not typed:
                return None
            listed.narrow(typed)
            if listed.numbered(typed) is not None or len(listed.matches) == 1:
                return listed.current

    async def approve(self, asked: ApprovalAsked) -> Answer:
        if self.permission_mode == "dontAsk":
            return Answer("no", "In this run, every call that needs approval is refused.")
        if not self.can_ask:
            return Answer("nobody")
        approval = asked.approval
        prompt = "$ " if asked.call.kind == "command" else ""
        about = f"{prompt}{approval.preview.rstrip()}\n{approval.detail} ({approval.rule})"
        always = f"[a]lways {', '.join(approval.always)}, " if approval.always else ""
        if approval.conversation_rules:
            what = "all edits in" if approval.is_routine_edit else "for"
            always = f"{what} this [c]onversation, {always}"
        question = f"Allow {asked.call.name}? [y]es, {always}[n]o, or say what to do instead: "
        typed = (await self.ask(question, about) or "").strip()
        if approval.conversation_rules and typed.lower() in FOR_CONVERSATION:
            return Answer("conversation")
        match CHOICES.get(typed.lower()):
            case "yes":
                return Answer("yes")
            case "always":
                return Answer("always" if approval.always else "yes")
        return Answer("no", "" if typed.lower() in ("n", "no") else typed)

    def show(self, event: Event) -> None:
        match event:
            case AssistantMessage() if event.calls and event.text.strip():
                self.note(event.text.strip())
            case CallStarted():
                self.note(f"-> {describe_call(event.call)}")
            case ToolResult():
                self.note(f"<- {event.name}: {describe_result(event)}")
            case Compacted() if event.summary:
                self.note(f"The earlier conversation is now this summary:\n{event.summary}")
            case Compacted():
                self.note("Old tool output was trimmed to fit the context window.")
            case Rewound() if event.kept_turns is not None:
                self.note(f"The conversation was rewound to before turn {event.kept_turns + 1}.")
            case RewindCancelled():
                self.note("The rewind was taken back.")
            case Notice():
                self.note(event.text)
            case Waiting() if event.total:
                self._show_progress(event)
            case TurnEnded():
                self.show_ending(event)
                if event.receipt:
                    self.note(event.receipt)

    def show_silence(self, seconds: float) -> None:
        calls = ", ".join(describe_call(call, 60) for call in self.shortened.running[:3])
        self.note(
            f"Still working, after {seconds:g} s{calls and f', on {calls}'}. Ctrl-C stops it."
        )

    def show_ending(self, ended: TurnEnded) -> None:
        if ended.answer:
            self.say(ended.answer.rstrip().replace("\r\n", "\n"))
        if ended.reason:
            self.note(f"sayso: {ended.reason}")

    def _show_progress(self, waiting: Waiting) -> None:
        tenths = min(10, 10 * waiting.done // waiting.total)
        if (waiting.what, tenths) != self._last_wait:
            self._last_wait = waiting.what, tenths
            self.note(f"{waiting.what} [{'#' * tenths:.<10}] {tenths * 10}%")
