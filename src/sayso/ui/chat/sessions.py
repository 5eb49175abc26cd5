"""What the conversations of one chat server share. Between turns, each lives only in its log."""

import asyncio
from collections.abc import AsyncIterator
from contextlib import asynccontextmanager, closing
from dataclasses import replace

from sayso.agent import Agent
from sayso.client.launcher import ToolServer
from sayso.conversation.conversation import Conversation
from sayso.conversation.log import OpenElsewhere, exact_log
from sayso.events import Answer
from sayso.models.base import Model
from sayso.protocol import MODES, Mode, Refusal, UsageError
from sayso.settings import Settings

MAX_AT_ONCE = 200  # a turn holds four descriptors, of the usual 1,024


class ChatSessions:
    """Lends an Agent to each request, and passes answers to the approvals that wait."""

    def __init__(self, settings: Settings) -> None:
        if settings.server_url and settings.max_mode != "full":
            raise UsageError(
                "--max-mode cannot hold a tool server that runs elsewhere. "
                "Give it to that server's `sayso serve`, or unset AGENT_SERVER_URL."
            )
        # Memory's summaries would tell one client's conversation of another's.
        summaries = settings.summaries and bool(settings.source("summaries"))
        self.settings = replace(settings, summaries=summaries)
        self._server = ToolServer(self.settings)
        self._busy: set[str] = set()
        self._questions: dict[str, asyncio.Future[Answer]] = {}
        # A model learns its endpoint's dialect and window, so it is kept for a later turn.
        self._idle_models: list[Model] = []

    @asynccontextmanager
    async def agent(self, session_id: str, mode: Mode | None) -> AsyncIterator[Agent]:
        """An agent for one turn of a conversation: a new one, if there is no id."""
        if session_id in self._busy:
            raise Refusal(409, "That conversation is in a turn. Wait for its result.")
        if len(self._busy) >= MAX_AT_ONCE:
            raise Refusal(429, f"{MAX_AT_ONCE} turns are running. Try again when one has ended.")
        mode = min(mode or self.settings.mode, self.settings.max_mode, key=MODES.index)
        settings = replace(self.settings, mode=mode)
        model = self._idle_models.pop() if self._idle_models else None
        agent = Agent(model, settings=settings, server=self._server)
        self._busy.add(held := session_id or agent.conversation.id)
        try:
            if session_id:
                agent.switch_to(await asyncio.to_thread(self._resume, session_id))
            with closing(agent):
                yield agent
        finally:
            self._busy.remove(held)
            if agent.chosen_model:
                self._idle_models.append(agent.chosen_model)

    async def wait_for_answer(self, ticket: str) -> Answer:
        question = self._questions[ticket] = asyncio.Future[Answer]()
        try:
            return await question
        finally:
            del self._questions[ticket]

    def answer(self, ticket: str, answer: Answer) -> None:
        if not (question := self._questions.get(ticket)) or question.done():
            raise Refusal(404, "No approval waits for that ticket. It was answered, or has lapsed.")
        question.set_result(answer)

    async def close(self) -> None:
        while self._busy:  # cancelled by now, and writing their endings
            await asyncio.sleep(0.01)
        self._server.close()

    def _resume(self, session_id: str) -> Conversation:
        if not (log := exact_log(self.settings, session_id)):
            raise Refusal(404, f"There is no conversation {session_id!r:.100}. Give the whole id.")
        try:
            return Conversation.resume(log)
        except OpenElsewhere:
            raise Refusal(409, "That conversation is open in another sayso. Close it.") from None
        except UsageError as error:
            raise Refusal(409, str(error)) from None
