"""Tries one task in several drafts, and ranks them."""

import asyncio
import os
from collections.abc import Awaitable, Callable
from dataclasses import dataclass

import psutil

from sayso.agent import Agent
from sayso.client.drafts import Draft
from sayso.events import TurnEnded
from sayso.loop.budget import Budget
from sayso.loop.guards import Blocked
from sayso.protocol import Caller
from sayso.protocol.operations.drafts import DiffDraft, DraftFile
from sayso.workflow.drafts.agents import agent_in
from sayso.workflow.findings import FileChange, Finding
from sayso.workflow.weakened_tests import weakened_tests

AT_ONCE_PER_CORE = 2  # most of an attempt's time is spent waiting for the model
BYTES_PER_ATTEMPT = 512 << 20


@dataclass(frozen=True)
class DraftAttempt:
    """One finished try."""

    number: int
    draft: Draft
    ended: TurnEnded
    files: list[DraftFile]
    weakened: list[Finding]  # how it made tests easier to pass

    @property
    def passed(self) -> bool:
        """A turn that a limit or a failure cut short has not passed, whatever ran before."""
        has_finished = self.ended.status == "done" or self.ended.answer
        return bool(self.draft.record.check_passed and has_finished)

    @property
    def rank(self) -> tuple[int, ...]:
        """The lowest is best: honest, finished, with a change, and with the smallest one."""
        lines = sum(file["added"] + file["removed"] for file in self.files)
        return len(self.weakened), self.ended.status != "done", not self.files, lines, self.number


class Attempts:
    """They take `parent`'s settings and attachments, and share one budget."""

    def __init__(
        self,
        parent: Agent,
        take_turn: Callable[[Agent, int], Awaitable[TurnEnded]],
        on_finished: Callable[[DraftAttempt], None],
    ) -> None:
        self._parent, self._take_turn, self._on_finished = parent, take_turn, on_finished
        self.budget = Budget(parent.settings)
        self.finished: list[DraftAttempt] = []
        by_memory = psutil.virtual_memory().available // BYTES_PER_ATTEMPT
        by_cores = AT_ONCE_PER_CORE * (os.cpu_count() or 1)
        self._slots = asyncio.Semaphore(max(1, min(by_memory, by_cores)))

    @property
    def best(self) -> DraftAttempt | None:
        passed = (attempt for attempt in self.finished if attempt.passed)
        return min(passed, key=lambda attempt: attempt.rank, default=None)

    async def run(self, count: int) -> None:
        try:
            async with asyncio.TaskGroup() as group:
                for number in range(1, count + 1):
                    group.create_task(self._attempt(number))
        except ExceptionGroup as failures:
            raise failures.exceptions[0] from None

    async def _attempt(self, number: int) -> None:
        parent, settings = self._parent, self._parent.settings
        async with self._slots:
            if self.finished and self._is_spent():
                return
            draft = Draft.new(settings)
            async with agent_in(draft, settings, parent.user) as agent:
                agent.inbox.attachments.extend(parent.inbox.attachments)
                agent.shared_budget = self.budget
                agent.model.varied = number > 1
                self.budget.conversations.append(agent.conversation)
                ended = await self._take_turn(agent, number)
        caller = Caller(mode=settings.mode, rules=settings.rules)
        files = (await parent.client.ask(DiffDraft(draft.id), caller))["files"]
        weakened = list(weakened_tests([FileChange(file) for file in files]))
        self.finished.append(attempt := DraftAttempt(number, draft, ended, files, weakened))
        self._on_finished(attempt)

    def _is_spent(self) -> bool:
        try:
            self.budget.check_steps()
            self.budget.check_cost()
        except Blocked:
            return True
        return False
