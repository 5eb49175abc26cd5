"""One turn's bookkeeping: its events, its limits, and how it ends."""

import asyncio
import secrets
from collections.abc import Callable
from dataclasses import replace

from sayso.conversation.conversation import Conversation
from sayso.events import (
    AssistantMessage,
    CallStarted,
    Emit,
    Event,
    Notice,
    Spent,
    TextDelta,
    ToolCall,
    ToolResult,
    TransientEvent,
    TurnEnded,
    TurnStatus,
    Usage,
    UserMessage,
)
from sayso.loop import arithmetic
from sayso.loop.guards import Blocked, LoopGuard
from sayso.protocol import Caller, SaysoError, UsageError
from sayso.settings import Settings
from sayso.telemetry.tracing import PARENT, trace_turn


class Interrupted(SaysoError):
    """The user stopped the turn."""


STATUSES: dict[type[SaysoError], TurnStatus] = {
    Interrupted: "interrupted",
    Blocked: "blocked",
    UsageError: "misconfigured",
    SaysoError: "failed",
}


class Turn:
    """A sub-agent's turn has a parent, whose policy, limits and undo it shares."""

    def __init__(
        self,
        conversation: Conversation,
        settings: Callable[[], Settings],
        listen: Emit,
        parent: "Turn | None" = None,
        check: str = "",
    ) -> None:
        self.conversation, self.parent = conversation, parent
        self.top: Turn = parent or self
        self.one_question = asyncio.Lock()
        self._settings = settings
        self.id = secrets.token_hex(6)
        self.check = check  # a command that must pass, besides the user's own
        self.has_stop_hooks = False
        self.steps = 0
        self.called = False
        self.changed: list[str] = []  # known once the turn has ended
        self.usage = Usage()
        self.results: list[ToolResult] = []
        self.unapproved = ""  # why an approval that nobody could give leaves the turn blocked
        self._listen = trace_turn(listen, conversation.id)
        self._guard = LoopGuard()
        self._cap_doubted = False
        self._reply_so_far: list[str] = []

    @property
    def settings(self) -> Settings:
        """As they are now: the user may switch the mode in mid-turn."""
        return self._settings()

    @property
    def caller(self) -> Caller:
        top, settings = self.top, self.settings
        return Caller(top.conversation.id, top.id, "", settings.mode, settings.rules, PARENT.get())

    def emit(self, event: Event) -> None:
        """The one event stream: into the log first, and then to whoever listens."""
        if isinstance(event, TextDelta):
            self._reply_so_far.append(event.text)
        elif not isinstance(event, TransientEvent):
            self._reply_so_far.clear()
            # A turn that could not begin leaves no conversation behind.
            if self.conversation.requests or not isinstance(event, Notice | TurnEnded):
                self.conversation.record(event)
        if isinstance(event, AssistantMessage | Spent):
            self.usage += event.usage
        self.called = self.called or isinstance(event, CallStarted)
        self._listen(event)

    @property
    def _lone_value(self) -> str:
        steered = len(self.conversation.requests) > 1
        return "" if steered else arithmetic.lone_value(self.results)

    def emit_from_model(self, event: Event) -> None:
        # While the answer may yet be a bare value, the model's words for it are held back.
        if not (isinstance(event, TextDelta) and self._lone_value):
            self.emit(event)

    def take_step(self) -> None:
        if self.parent:
            self.parent.take_step()
        limit, cap = self.settings.max_steps, self.settings.max_cost
        if self.steps >= limit:
            raise Blocked(f"Stopped at the limit of {limit} steps. Raise it with --max-steps.")
        if cap and (spent := self.conversation.known_cost_usd) >= cap:
            raise Blocked(f"Stopped: ${spent:.4f} spent, of ${cap:g}. Raise it with --max-cost.")
        if cap and self.usage.cost_usd is None and not (self._cap_doubted or self.parent):
            self._cap_doubted = True
            self.emit(Notice("This model's price is unknown, so --max-cost cannot stop it."))
        self.steps += 1
        while self.conversation.inbox:
            self.emit(UserMessage(self.conversation.inbox.popleft()))

    def record_reply(self, reply: AssistantMessage) -> AssistantMessage:
        if not reply.calls and (value := self._lone_value):
            reply = replace(reply, text=value)
        self.emit(reply)
        return reply

    def review(self, calls: tuple[ToolCall, ...], results: list[ToolResult]) -> None:
        self.results += results
        for result in results:
            if result.name == "remember" and (note := result.result.get("remembered")):
                self.emit(Notice(f"Saved to memory: {note}"))
            if notice := result.result.get("hook_notice"):
                self.emit(Notice(str(notice)))
        if nudge := self._guard.review(calls, results):
            self.emit(UserMessage(nudge, "nudge"))

    def end(self, outcome: str | SaysoError, receipt: str = "") -> TurnEnded:
        """End with an answer, or with the error that stopped the turn."""
        answer = outcome if isinstance(outcome, str) else ""
        error = outcome if isinstance(outcome, SaysoError) else None
        status: TurnStatus = "blocked" if self.unapproved else "done"
        if error:
            status = next(STATUSES[kind] for kind in STATUSES if isinstance(error, kind))
        reason = f"{error or ''} {self.unapproved if status == 'blocked' else ''}".strip()
        if status == "interrupted" and (seen := "".join(self._reply_so_far).strip()):
            self.emit(AssistantMessage(f"{seen} [interrupted]"))  # so that "go on" has a meaning
        for result in self.conversation.missing_results(reason):
            self.emit(result)
        self.emit(ended := TurnEnded(status, answer, reason, self.steps, self.usage, receipt))
        return ended
