"""Drafts that work while the user goes on. They speak only when they end, or need an answer."""

import asyncio
from collections import deque
from collections.abc import Awaitable, Callable
from contextlib import suppress
from dataclasses import dataclass
from functools import partial
from typing import TYPE_CHECKING, Any, TypeVar

from sayso.client.drafts import Draft
from sayso.events import Answer, ApprovalAsked, TurnEnded
from sayso.loop.user import User, UserQuestion
from sayso.protocol import SaysoError
from sayso.ui import questions
from sayso.ui.drafts.text import size_of
from sayso.ui.text import describe_call, one_line
from sayso.workflow.drafts.agents import agent_in

if TYPE_CHECKING:
    from sayso.ui.drafts.session import DraftSession

T = TypeVar("T")


@dataclass(frozen=True)
class WaitingQuestion:
    """What a draft would ask, once the user turns to it."""

    draft: Draft
    ask: Callable[[], Awaitable[Any]]
    answer: "asyncio.Future[Any]"


class BackgroundDrafts:
    """The drafts that this process is working on."""

    def __init__(self, session: "DraftSession") -> None:
        self._session, self._frontend = session, session.context.frontend
        self._tasks: dict[str, asyncio.Task[None]] = {}  # by draft
        self.questions: deque[WaitingQuestion] = deque()

    def start(self, task: str) -> Draft:
        draft = Draft.new(self._session.context.settings)
        draft.update(task=task, status="working")
        running = self._tasks[draft.id] = asyncio.create_task(self._work(draft, task))
        running.add_done_callback(lambda _: self._tasks.pop(draft.id))
        return draft

    def is_working(self, draft: Draft) -> bool:
        return draft.id in self._tasks

    async def answer_all(self) -> None:
        while self.questions:
            waiting = self.questions[0]
            self._frontend.note(f"Draft {waiting.draft.id}: {one_line(waiting.draft.record.task)}")
            given = await waiting.ask()
            if not waiting.answer.done():
                self.questions.remove(waiting)
                waiting.answer.set_result(given)

    async def stop(self, draft: Draft) -> None:
        if task := self._tasks.get(draft.id):
            task.cancel()
            await asyncio.wait([task])

    async def close(self) -> None:
        """A script's drafts finish. A person who leaves is told how to go on with each."""
        context = self._session.context
        if self._tasks and not (self._frontend.attended or context.is_leaving):
            await context.interruptible(asyncio.wait(self._tasks.values()))
        for draft in [Draft(context.settings, name) for name in self._tasks]:
            await self.stop(draft)
            conversation = draft.record.conversation
            go_on = f" `sayso -r {conversation}` goes on with it." if conversation else ""
            self._frontend.note(f"Stopped draft {draft.id}, which keeps its changes.{go_on}")

    async def _work(self, draft: Draft, task: str) -> None:
        session = self._session
        settings = session.context.agent.present_settings
        try:
            async with agent_in(draft, settings, self._user(draft)) as agent:
                session.announce(agent)
                ended = await agent.run(task)
            self._tell(draft, ended, size_of((await session.diff(draft))["files"]))
        except (SaysoError, OSError) as error:
            self._frontend.note(f"Draft {draft.id} failed: {error}")
            with suppress(OSError):
                draft.update(status="failed")

    def _tell(self, draft: Draft, ended: TurnEnded, size: str) -> None:
        how = "is done" if ended.status == "done" else "has stopped"
        lines = [f"Draft {draft.id} {how} ({size}): {one_line(draft.record.task)}"]
        lines += [ended.answer.strip(), ended.reason, ended.receipt]
        lines.append(
            f"`/drafts diff {draft.id}` shows it, and `/drafts apply {draft.id}` takes it."
        )
        self._frontend.note("\n".join(filter(None, lines)))

    def _user(self, draft: Draft) -> User:
        frontend = self._frontend
        if not frontend.attended or frontend.permission_mode == "dontAsk":
            return User()

        async def approve(asked: ApprovalAsked) -> Answer:
            ask = partial(frontend.approve, asked)
            return await self._wait(draft, describe_call(asked.call), ask)

        async def answer(question: UserQuestion) -> str:
            ask = partial(questions.answer, frontend, question)
            return await self._wait(draft, question.question, ask)

        return User(approve, answer)

    async def _wait(self, draft: Draft, about: str, ask: Callable[[], Awaitable[T]]) -> T:
        """A question that took the keyboard would catch what the user is typing."""
        answer: asyncio.Future[T] = asyncio.get_running_loop().create_future()
        self.questions.append(waiting := WaitingQuestion(draft, ask, answer))
        draft.update(status="waiting")
        self._frontend.note(f"Draft {draft.id} needs an answer: {one_line(about)}. Type /draft.")
        try:
            return await answer
        finally:
            draft.update(status="working")
            with suppress(ValueError):
                self.questions.remove(waiting)
