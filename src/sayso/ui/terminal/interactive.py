"""What both terminals share: where a typed line goes, when it may come at any moment."""

import asyncio
import importlib
from abc import ABC, abstractmethod
from collections import deque
from collections.abc import AsyncIterator, Sequence
from contextlib import AbstractAsyncContextManager, asynccontextmanager

from sayso.ui.context import Context
from sayso.ui.frontend import Frontend
from sayso.ui.slash import is_prompt, run_line, runs_at_once
from sayso.ui.terminal.status import banner


class InteractiveFrontend(Frontend, ABC):
    """A front end whose keyboard is read all the time, even during a turn."""

    attended = True

    def __init__(self) -> None:
        super().__init__()
        self.context: Context | None = None  # set while the REPL runs
        self.waiting_lines: deque[str | None] = deque()  # None is the end of input
        self.answer: asyncio.Future[str | None] | None = None  # set while a question shows
        self._typed = asyncio.Event()
        self._beside_turn: set[asyncio.Task[int]] = set()  # commands that did not wait for it

    @abstractmethod
    def reading_keys(self, context: Context) -> AbstractAsyncContextManager[None]:
        """Read the keyboard, and hand each finished line to `submit`."""

    @abstractmethod
    def showing(self, question: str, about: str) -> AbstractAsyncContextManager[None]:
        """Show a question, in such a way that nothing typed before it can answer it."""

    @asynccontextmanager
    async def conversing(self, context: Context) -> AsyncIterator[None]:
        self.context = context
        self.note(f"sayso in {context.settings.workspace}")
        try:
            async with self.reading_keys(context):
                await asyncio.to_thread(importlib.import_module, "sayso.agent")  # typing goes on
                self.note(await banner(context))
                yield
            if (conversation := context.agent.conversation).messages:
                self.note(f"To go on later: sayso -r {conversation.id}")
        finally:
            self.context = None
            for task in self._beside_turn:
                task.cancel()

    def start_with(self, lines: Sequence[str]) -> None:
        self.waiting_lines.extend(lines)

    def submit(self, line: str | None, may_steer: bool = True) -> None:
        """A line answers the open question, or steers the running turn, or waits its turn."""
        assert self.context
        may_steer = may_steer and not self.waiting_lines
        if self.answer and not self.answer.done():
            self.answer.set_result(line)
        elif line and self.context.in_turn and runs_at_once(line):
            self.say_prompt(line)
            self._beside_turn.add(task := asyncio.create_task(run_line(self.context, line)))
            task.add_done_callback(self._beside_turn.discard)
        elif line and self.context.in_turn and is_prompt(line) and may_steer:
            self.context.agent.steer(line)
        else:
            self.waiting_lines.append(line)
            self._typed.set()

    @property
    def queued(self) -> list[str]:
        """What the user has sent, and sayso has not taken yet."""
        steering = self.context.agent.inbox.typed if self.context and self.context.in_turn else ()
        return [*steering, *filter(None, self.waiting_lines)]

    def take_back_queued(self) -> str:
        assert self.context
        line = self.queued[-1]
        is_waiting = line in self.waiting_lines
        (self.waiting_lines if is_waiting else self.context.agent.inbox.typed).remove(line)
        return line

    async def next_line(self) -> str | None:
        assert self.context
        if inbox := self.context.agent.inbox.typed:  # the turn ended before it took these
            return inbox.popleft()
        while not self.waiting_lines:
            self._typed.clear()
            await self._typed.wait()
        return self.waiting_lines.popleft()

    async def ask(self, question: str, about: str = "") -> str | None:
        if not self.context:
            return await super().ask(question, about)
        if None in self.waiting_lines:
            return None
        async with self.showing(question, about):
            self.answer = asyncio.get_running_loop().create_future()
            try:
                return await self.answer
            finally:
                self.answer = None
