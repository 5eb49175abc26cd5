"""One turn's bookkeeping: its events, its steps, and what its calls came to."""

import time
from collections.abc import Sequence
from dataclasses import replace

from sayso.conversation.conversation import Conversation
from sayso.events import (
    AssistantMessage,
    Emit,
    Event,
    Notice,
    Spent,
    TextDelta,
    ToolCall,
    ToolResult,
    TransientEvent,
    TurnEnded,
    Usage,
    UserMessage,
)
from sayso.loop.guards import Blocked, LoopGuard
from sayso.loop.role import Role
from sayso.protocol import Caller, ToolSpec
from sayso.protocol.result_fields import HOOK_NOTICE, NOTICE, REMEMBERED
from sayso.settings import Settings
from sayso.telemetry.tracing import PARENT, trace_turn


class Turn:
    """The work of one role on one prompt, from the prompt to the answer."""

    def __init__(self, conversation: Conversation, role: Role, listen: Emit) -> None:
        self.conversation, self.role, self.client = conversation, role, role.client
        self.id = role.caller.turn
        self.served: tuple[ToolSpec, ...] = ()  # the server's tools, once the prompt is given
        self.told_mode = self.settings.mode  # the one that the model knows of
        self.checks = list(role.checks)  # an approved plan adds its own
        self.obstacle = ""  # why the model says that it cannot go on
        self.check_passed: bool | None = None  # of the last that ran
        self.has_stop_hooks = False
        self.calls: list[ToolCall] = []  # the model's, so far
        self.changed: list[str] = []  # known once the turn has ended
        self.usage = Usage()
        self.unapproved: list[str] = []  # how to allow each call that nobody could approve
        self.reply_so_far: list[str] = []
        self._listen = trace_turn(listen, conversation.id)
        self.began, self.model_ms = time.monotonic(), 0
        self._guard = LoopGuard()
        self._own_steps = 0
        self._steps_before = role.budget.steps

    @property
    def settings(self) -> Settings:
        return self.role.settings()

    @property
    def caller(self) -> Caller:
        settings, caller = self.settings, self.role.caller
        rules = (*settings.rules, *caller.rules, *self.role.allowed)
        return replace(caller, mode=settings.mode, rules=rules, traceparent=PARENT.get())

    @property
    def draft_id(self) -> str:
        return self.role.draft.id if self.role.draft else ""

    @property
    def steps(self) -> int:
        """Those of its sub-agents included."""
        return self.role.budget.steps - self._steps_before

    def emit(self, event: Event) -> None:
        """The one event stream: into the log first, and then to whoever listens."""
        if isinstance(event, TextDelta):
            self.reply_so_far.append(event.text)
        elif not isinstance(event, TransientEvent):
            self.reply_so_far.clear()
            # A turn that could not begin leaves no conversation behind.
            if self.conversation.requests or not isinstance(event, Notice | TurnEnded):
                self.conversation.record(event)
        if isinstance(event, AssistantMessage | Spent):
            self.usage += event.usage
        if isinstance(event, AssistantMessage):
            self.model_ms += event.duration_ms
        self._listen(event)

    def take_step(self) -> None:
        budget = self.role.budget
        if self._own_steps == self.role.max_steps:
            raise Blocked(f"Stopped at its role's limit of {self._own_steps} steps (maxTurns).")
        budget.take_step()
        self._own_steps += 1
        if budget.relies_on_prices and self.usage.cost_usd is None:
            budget.relies_on_prices = False
            self.emit(Notice("This model's price is unknown, so --max-cost cannot stop it."))

    def review(self, calls: Sequence[ToolCall], results: Sequence[ToolResult]) -> None:
        """Pass on what a step holds for the user, and nudge a model that is going nowhere."""
        for result in results:
            if note := result.result.get(REMEMBERED):
                self.emit(Notice(f"Saved to memory: {note}"))
            for notice in filter(None, map(result.result.get, (HOOK_NOTICE, NOTICE))):
                self.emit(Notice(str(notice)))
        if nudge := self._guard.review(calls, results):
            self.emit(UserMessage(nudge, "nudge"))
