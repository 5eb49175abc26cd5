"""All of the Agent but its loop: what it holds, how a front end steers it, and how it ends."""

import asyncio
import secrets
from abc import ABC, abstractmethod
from collections.abc import AsyncIterator
from dataclasses import replace
from functools import cached_property
from pathlib import Path
from typing import Self

from sayso.client.drafts import Draft
from sayso.client.launcher import ToolServer
from sayso.client.tools import ToolClient
from sayso.conversation.conversation import Conversation
from sayso.conversation.log import Log, find_log
from sayso.events import Emit, Event, TurnEnded, UserMessage, ignore
from sayso.loop.answer_format import format_request
from sayso.loop.arithmetic import is_arithmetic
from sayso.loop.blocking import run_blocking
from sayso.loop.budget import Budget
from sayso.loop.calculation import calculate
from sayso.loop.checks import checks_for
from sayso.loop.delegation import TASK_TOOL
from sayso.loop.ending import take_turn
from sayso.loop.finder import FIND_TOOLS_TOOL, USE_TOOL_TOOL
from sayso.loop.inbox import Inbox
from sayso.loop.memory import leave_summary
from sayso.loop.planning import EXIT_PLAN_MODE_TOOL, REPORT_BLOCKED_TOOL
from sayso.loop.questions import ASK_USER_QUESTION_TOOL
from sayso.loop.replies import Replies
from sayso.loop.role import Role
from sayso.loop.todos import TODO_WRITE_TOOL
from sayso.loop.turn import Turn
from sayso.loop.user import Approve, User
from sayso.models.base import Model
from sayso.models.choose import choose_model
from sayso.models.system_prompt import SYSTEM_PROMPT
from sayso.protocol import Caller, Json, Mode, SaysoError
from sayso.protocol.labels import Label
from sayso.settings import Settings, load_settings
from sayso.settings.withheld import log_notices

AGENT_TOOLS = (
    TODO_WRITE_TOOL,
    TASK_TOOL,
    EXIT_PLAN_MODE_TOOL,
    REPORT_BLOCKED_TOOL,
    ASK_USER_QUESTION_TOOL,
    FIND_TOOLS_TOOL,
    USE_TOOL_TOOL,
)


class BaseAgent(ABC):
    """Holds one conversation, its model and its tool server, from turn to turn."""

    def __init__(
        self,
        model: str | Model | None = None,
        *,
        workspace: str | Path | None = None,
        mode: Mode | None = None,
        approve: Approve | None = None,
        resume: str | None = None,
        settings: Settings | None = None,
        server: ToolServer | None = None,
    ) -> None:
        name = model if isinstance(model, str) else None
        if not settings:
            settings = load_settings(workspace, mode=mode, model=name)
            log_notices(settings)
        self.settings = settings
        self.conversation = (
            Conversation(Log.new(settings))
            if resume is None
            else Conversation.resume(find_log(settings, resume))
        )
        self.client = ToolClient(server or ToolServer(settings))
        self.inbox = Inbox()
        self.user = User(approve)
        self.shared_budget: Budget | None = None  # to spend from, in place of each turn's own
        self._owns_server = server is None
        self._follow_draft()
        if isinstance(model, Model):
            self.model = model

    @abstractmethod
    async def work(self, turn: Turn, prompt: str) -> str:
        """Work until there is an answer, and give it."""

    @cached_property
    def model(self) -> Model:
        """Chosen on first use, since arithmetic needs none. A resumed conversation keeps it."""
        is_named = self.settings.is_from_flag("model")
        return choose_model(self.settings, None if is_named else self.conversation.last_model)

    @property
    def chosen_model(self) -> Model | None:
        """The model, if one has been needed yet."""
        return self.model if "model" in vars(self) else None

    @property
    def draft(self) -> Draft | None:
        """The private copy that it works in, if it does."""
        return self.client.server.draft

    @property
    def present_settings(self) -> Settings:
        """With the model and the folders that were chosen since, for another agent to take."""
        model = self.chosen_model.choice if self.chosen_model else self.settings.model
        return replace(self.settings, model=model, add_dirs=self.client.server.settings.add_dirs)

    def attach(self, label: Label, text: str, image: Json | None = None) -> None:
        """Give the model some context, ahead of the next prompt or step."""
        self.inbox.attachments.append(UserMessage(text, label, image))

    def steer(self, text: str) -> None:
        """Pass on what the user typed during a turn. The model reads it at its next step."""
        self.inbox.typed.append(text)

    def set_mode(self, mode: Mode) -> None:
        """It holds from the next call on, in a running turn too."""
        self.settings = replace(self.settings, mode=mode)

    def set_user(self, user: User) -> None:
        """Say how the user is asked, from the next turn on."""
        self.user = user

    async def set_model(self, model: Model) -> None:
        if self.chosen_model:
            await self.chosen_model.disconnect()
        self.model = model

    def switch_to(self, conversation: Conversation) -> None:
        """Go on in another conversation. What was attached belonged to this one."""
        if conversation is not self.conversation:
            self.conversation.log.close()
            self.conversation = conversation
            self.inbox.attachments.clear()
            self._follow_draft()

    async def run(self, text: str, listen: Emit = ignore, check: str = "") -> TurnEnded:
        """Take one turn, telling `listen` of each event. Cancelling it keeps the conversation."""
        turn = Turn(self.conversation, self._role(check), listen)
        work = calculate if is_arithmetic(text, self.conversation) else self.work
        if (schema := self.settings.json_schema) is not None:
            self.attach("note", format_request(schema))
            work = self.work
        self.client.emit = turn.emit
        try:
            ended = await take_turn(work, turn, text)
            await leave_summary(turn, text, ended)
            return ended
        finally:
            self.client.emit = ignore
            await self.disconnect()

    async def stream(self, text: str) -> AsyncIterator[Event]:
        """Take one turn, and yield its events. The last is a TurnEnded."""
        events: asyncio.Queue[Event | None] = asyncio.Queue()
        turn = asyncio.create_task(self.run(text, events.put_nowait))
        turn.add_done_callback(lambda _: events.put_nowait(None))
        try:
            while event := await events.get():
                yield event
            await turn
        finally:
            turn.cancel()
            await asyncio.wait([turn])

    def chat(self, text: str) -> str:
        """Take one turn, and give its answer. If the model or the server fails, raise."""
        ended = run_blocking(self.run(text))
        if ended.status in ("failed", "misconfigured"):
            raise SaysoError(ended.reason)
        return ended.answer or ended.reason

    async def compact(self, focus: str = "", listen: Emit = ignore) -> bool:
        """Replace the history with a summary, and say whether that worked."""
        turn = Turn(self.conversation, self._role(), listen)
        return await Replies(turn).compactor.summarise_all(focus)

    async def disconnect(self) -> None:
        await self.client.disconnect()
        if self.chosen_model:
            await self.chosen_model.disconnect()

    def close(self) -> None:
        self.conversation.log.close()
        if self._owns_server:
            self.client.server.close()

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()

    def _follow_draft(self) -> None:
        """A conversation goes on in its draft, until that is applied or dropped."""
        name = self.conversation.draft
        if not name or (self.draft and self.draft.id == name):
            return
        draft = Draft(self.settings, name)
        if draft.exists and draft.record.status != "applied":
            server = ToolServer(self.settings, draft=draft)
            if self._owns_server:
                self.client.server.close()
            self.client.server, self._owns_server = server, True

    def _role(self, check: str = "") -> Role:
        """The main agent's, for one turn."""
        prompts = (self.settings.system_prompt or SYSTEM_PROMPT, self.settings.append_system_prompt)
        return Role(
            system_prompt="\n\n".join(filter(None, prompts)),
            model=lambda: self.model,
            agent_tools=AGENT_TOOLS,
            work=self.work,
            client=self.client,
            caller=Caller(self.conversation.id, turn=secrets.token_hex(6)),
            settings=lambda: self.settings,
            budget=self.shared_budget or Budget(self.settings, self.conversation),
            draft=self.draft,
            user=self.user,
            set_mode=self.set_mode,
            inbox=self.inbox,
            checks=checks_for(self.settings, check),
            gives_receipt=True,
            allowed=self.conversation.allowed,
            answer_schema=self.settings.json_schema,
        )
