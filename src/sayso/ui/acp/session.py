"""One conversation in an editor: its turns, and the questions that they put to the user."""

import asyncio
import secrets
from collections.abc import Sequence
from contextlib import suppress
from typing import Any

from acp import Client, RequestError, schema
from pydantic import ValidationError

from sayso.agent import Agent
from sayso.conversation.rewinding import events_in_force
from sayso.events import Answer, ApprovalAsked, Event, Notice, TurnEnded, UserMessage
from sayso.loop.user import PlanReview, ProposedPlan, User, UserQuestion
from sayso.models.base import NoModel
from sayso.protocol import Caller, SaysoError, UsageError
from sayso.protocol.operations.status import ListSkills
from sayso.protocol.text import printable
from sayso.ui.acp.content import prose
from sayso.ui.acp.options import SessionOptions
from sayso.ui.acp.prompts import Block, read_prompt
from sayso.ui.acp.questions import answer_in, form_for
from sayso.ui.acp.updates import EditorUpdates

APPROVING = {"yes": Answer("yes"), "always": Answer("always"), "here": Answer("conversation")}
PLAN_OPTIONS = [
    schema.PermissionOption(option_id="auto", name="Yes, in auto mode", kind="allow_always"),
    schema.PermissionOption(option_id="ask", name="Yes, but ask first", kind="allow_once"),
    schema.PermissionOption(option_id="no", name="No, keep planning", kind="reject_once"),
]


class EditorSession:
    """One Agent, whose events and approvals go to the editor."""

    def __init__(
        self, agent: Agent, editor: Client, notices: list[Notice], shows_forms: bool
    ) -> None:
        self.agent, self.id, self._editor = agent, agent.conversation.id, editor
        self.options = SessionOptions(agent)
        agent.set_user(User(self._ask, self._answer if shows_forms else None, self._review_plan))
        self._notices = notices  # an editor takes no update before it has the session's id
        self._updates = EditorUpdates(agent.settings.workspace)
        self._sending: set[asyncio.Task[None]] = set()
        self._turn: asyncio.Task[TurnEnded] | None = None
        self._offering = asyncio.create_task(self._offer_commands())

    async def prompt(self, blocks: Sequence[Block]) -> schema.StopReason:
        if self._turn:
            raise UsageError("This session is in a turn. Wait for it, or cancel it.")
        text, attached = read_prompt(blocks, self.agent.settings.workspace)
        for message in attached:
            self.agent.attach(message.label, message.text, message.image)
        while self._notices:
            self._show(self._notices.pop(0))
        turn = self._turn = asyncio.create_task(self.agent.run(text, self._show_live))
        try:
            await asyncio.wait([turn])
        finally:
            await self.cancel()  # the editor may have withdrawn the request, or gone
            self._turn = None
        await self._flush()
        if turn.cancelled():
            return "cancelled"
        if (ended := turn.result()).status in ("failed", "misconfigured"):
            raise (SaysoError if self.agent.chosen_model else NoModel)(ended.reason)
        return "end_turn" if ended.status == "done" else "max_turn_requests"

    async def set_option(self, option: str, value: object) -> None:
        if option == "model" and self._turn:
            raise UsageError("This session is in a turn. Change the model once it has ended.")
        await self.options.set(option, value)
        if option == "mode":  # an editor may show it in either place
            self._send(schema.CurrentModeUpdate(current_mode_id=self.agent.settings.mode))
            self._send(schema.ConfigOptionUpdate(config_options=[*self.options.listed()]))
            await self._flush()

    async def _offer_commands(self) -> None:
        """Tell the editor of the user's skills and commands. Some refuse any that they lack."""
        with suppress(SaysoError, OSError):  # the first prompt will say what is wrong
            skills = await self.agent.client.ask_if_offered(ListSkills(), Caller(self.id)) or {}
            commands = [
                schema.AvailableCommand(name=printable(name), description=printable(about))
                for name, about in skills.items()
            ]
            self._send(schema.AvailableCommandsUpdate(available_commands=commands))

    async def cancel(self) -> None:
        if turn := self._turn:
            if not turn.cancelling():
                turn.cancel()
            await asyncio.wait([turn])

    async def close(self) -> None:
        self._offering.cancel()
        await self.cancel()
        self.agent.close()

    async def replay(self) -> None:
        log = self.agent.conversation.log
        for event in events_in_force(log.events()) if log.path.exists() else ():
            self._show(event)
        await self._flush()

    def _show_live(self, event: Event) -> None:
        if not isinstance(event, UserMessage):  # the editor has drawn that itself
            self._show(event)

    def _show(self, event: Event) -> None:
        for update in self._updates.of(event):
            self._send(update)

    def _send(self, update: Any) -> None:
        """Tasks start, and so write, in the order that they are made."""
        task = asyncio.create_task(self._editor.session_update(self.id, update))
        self._sending.add(task)
        task.add_done_callback(self._sending.discard)

    async def _flush(self) -> None:
        await asyncio.gather(*self._sending)

    async def _answer(self, asked: UserQuestion) -> str:
        form = schema.ElicitationFormSessionMode(
            session_id=self.id, requested_schema=form_for(asked)
        )
        await self._flush()
        with suppress(RequestError, ValidationError):
            reply = await self._editor.create_elicitation(printable(asked.question), form)
            if isinstance(reply, schema.AcceptElicitationResponse):
                return answer_in(reply.content or {}, asked)
        return ""

    async def _review_plan(self, plan: ProposedPlan) -> PlanReview:
        """Feedback comes as the next prompt, since a permission request takes no text."""
        question = schema.ToolCallUpdate(
            tool_call_id=secrets.token_hex(6),
            title="Go ahead with this plan?",
            kind="switch_mode",
            content=[prose(plan.text)],
        )
        with suppress(RequestError):
            if (mode := await self._chosen_option(question, PLAN_OPTIONS)) in ("auto", "ask"):
                await self.set_option("mode", mode)
                return PlanReview(self.agent.settings.mode)
        return PlanReview()

    async def _ask(self, asked: ApprovalAsked) -> Answer:
        options = [schema.PermissionOption(option_id="yes", name="Allow", kind="allow_once")]
        if asked.approval.always:
            name = printable(f"Always allow {', '.join(asked.approval.always)}")
            options += [schema.PermissionOption(option_id="always", name=name, kind="allow_always")]
        if asked.approval.hosts and asked.approval.conversation_rules:
            name = "Allow for this conversation"
            options += [schema.PermissionOption(option_id="here", name=name, kind="allow_always")]
        options += [schema.PermissionOption(option_id="no", name="Refuse", kind="reject_once")]
        try:
            chosen = await self._chosen_option(self._updates.question(asked), options)
        except RequestError:
            return Answer("nobody")
        return APPROVING.get(chosen, Answer("no"))

    async def _chosen_option(
        self, question: schema.ToolCallUpdate, options: list[schema.PermissionOption]
    ) -> str:
        """Its id. Empty if the user chose none."""
        await self._flush()
        outcome = (await self._editor.request_permission(self.id, question, options)).outcome
        return outcome.option_id if isinstance(outcome, schema.AllowedOutcome) else ""
