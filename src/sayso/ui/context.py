"""What a command works with: the settings, a front end, and an agent that starts on first use."""

import asyncio
import itertools
import pkgutil
from argparse import Namespace
from collections.abc import Coroutine
from contextlib import suppress
from functools import cached_property, partial
from typing import TYPE_CHECKING, Any, TypeVar

from sayso.client.drafts import Draft
from sayso.client.launcher import ToolServer
from sayso.events import ApprovalAsked, CallStarted, Event, ToolResult, TurnEnded
from sayso.loop.arithmetic import is_arithmetic
from sayso.loop.user import User
from sayso.models.base import NoModel
from sayso.protocol import Caller, SaysoError
from sayso.protocol.operations.base import Operation, Result
from sayso.protocol.result_fields import RUNNING
from sayso.settings import Settings
from sayso.ui import questions
from sayso.ui.commands.table import Command
from sayso.ui.frontend import Frontend
from sayso.ui.quick_imports import finish_loading

if TYPE_CHECKING:
    from sayso.agent import Agent
    from sayso.ui.drafts.session import DraftSession

T = TypeVar("T")
SILENCE_SECONDS = 30.0


class Context:
    """One run of the program. It also knows which work an interrupt should stop."""

    def __init__(
        self, settings: Settings, frontend: Frontend, server: ToolServer | None = None
    ) -> None:
        self._first_settings, self.frontend = settings, frontend
        self._server = server
        self._running: asyncio.Task[Any] | None = None
        self._job_watches: dict[str, asyncio.Task[None]] = {}  # by conversation
        self.in_repl = self.in_turn = False
        self.is_leaving = False  # a signal has asked the program to end

    @property
    def has_agent(self) -> bool:
        """Whether it has been needed yet. Asking for `agent` starts a tool server."""
        return "agent" in vars(self)

    @property
    def settings(self) -> Settings:
        """The agent's, once there is one, so that the mode on the screen is the mode in force."""
        return self.agent.settings if self.has_agent else self._first_settings

    @property
    def busy(self) -> bool:
        return self._running is not None

    @property
    def command_prefix(self) -> str:
        """How a command starts, where the user is."""
        return "/" if self.in_repl else "sayso "

    def start_server(self, in_draft: bool = False) -> ToolServer:
        if not self._server:
            draft = Draft.new(self.settings) if in_draft else None
            self._server = ToolServer(self.settings, draft=draft)
        return self._server

    @cached_property
    def drafts(self) -> "DraftSession":
        from sayso.ui.drafts.session import DraftSession

        return DraftSession(self)

    @cached_property
    def agent(self) -> "Agent":
        server = self.start_server()
        from sayso.agent import Agent

        frontend = self.frontend
        agent = Agent(settings=self.settings, server=server, approve=frontend.approve)
        if frontend.attended:  # a script that runs in a terminal must not stop for these
            answer = partial(questions.answer, frontend)
            review_plan = partial(questions.review_plan, frontend, agent.settings.max_mode)
            agent.set_user(User(frontend.approve, answer, review_plan))
        return agent

    @property
    def caller(self) -> Caller:
        return Caller(
            self.agent.conversation.id, mode=self.settings.mode, rules=self.settings.rules
        )

    async def ask_server(self, request: Operation[Result]) -> Result:
        return await self.agent.client.ask(request, self.caller)

    async def skills(self) -> dict[str, str]:
        """Each skill's description, by name."""
        from sayso.protocol.operations.status import ListSkills

        return await self.agent.client.ask_if_offered(ListSkills(), self.caller) or {}

    async def run_command(self, command: Command, arguments: Namespace) -> int:
        handler = pkgutil.resolve_name(f"sayso.ui.commands.{command.handler}")
        return int(await handler(self, arguments))

    async def turn(self, text: str, check: str = "") -> TurnEnded:
        """Take one turn, and draw it."""
        if self.frontend.can_ask and not is_arithmetic(text, self.agent.conversation):
            await self._offer_embedded_model()
        if self.agent.draft:
            self.drafts.announce(self.agent)
        self.frontend.shortened.clear()
        last: Event | None = None
        ended = TurnEnded("interrupted", reason="Interrupted.")

        def show(event: Event) -> None:
            nonlocal last, ended
            finish_loading()
            last, ended = event, event if isinstance(event, TurnEnded) else ended
            self.frontend.shortened.follow(event)
            self.frontend.show(event)
            for whole in self.frontend.shortened.take_newest() if self.frontend.verbose else ():
                self.frontend.note(whole.text)
            if isinstance(event, ToolResult) and event.result.get(RUNNING):
                self._watch_jobs()

        async def tell_of_silence() -> None:
            for ticks in itertools.count(1):
                before = last
                await asyncio.sleep(SILENCE_SECONDS)
                if last is before and not _waits_for_user(last):
                    self.frontend.show_silence(ticks * SILENCE_SECONDS)

        self.in_turn, clock = True, asyncio.create_task(tell_of_silence())
        try:
            await self.interruptible(self.agent.run(text, show, check))
        finally:
            self.in_turn = False
            clock.cancel()
        return ended

    async def interruptible(self, work: Coroutine[Any, Any, T]) -> T | None:
        """Do `work`. An `interrupt` stops it alone, and gives None."""
        outer = self._running
        task = self._running = asyncio.create_task(work)
        try:
            await asyncio.wait([task])
        finally:
            self._running = outer
            if task.cancel():
                await asyncio.wait([task])
        return None if task.cancelled() else task.result()

    def interrupt(self) -> None:
        if self._running:
            self._running.cancel()
        else:
            self.frontend.interrupt_idle()

    async def close(self) -> None:
        for watch in self._job_watches.values():
            watch.cancel()
        await asyncio.gather(*self._job_watches.values(), return_exceptions=True)
        if "drafts" in vars(self):
            await self.drafts.close()
        if self.has_agent:
            await self._run_end_hooks()
            await self.agent.disconnect()
            self.agent.close()
        if self._server:
            self._server.close()
            if (draft := self._server.draft) and draft.is_unused:
                self._server.wait()
                draft.drop()

    async def _run_end_hooks(self) -> None:
        """The server would run them as it stops, but a script expects them done when we exit."""
        if not any(hook.event == "SessionEnd" for hook in self.settings.hooks):
            return
        from sayso.protocol.operations.turns import RunEndHooks

        request = RunEndHooks("prompt_input_exit" if self.frontend.attended else "other")
        with suppress(SaysoError):
            said = await self.interruptible(self.ask_server(request))
            if said and (text := said["notice"] or said["objection"]):
                self.frontend.note(text)

    def _watch_jobs(self) -> None:
        from sayso.ui.job_watch import watch_jobs

        caller = self.caller
        watch = self._job_watches.get(caller.conversation)
        if not watch or watch.done():
            work = watch_jobs(self.agent.client.server, caller, self.frontend.show)
            self._job_watches[caller.conversation] = asyncio.create_task(work)

    async def _offer_embedded_model(self) -> None:
        try:
            self.agent.model  # noqa: B018
        except NoModel as missing:
            from sayso.models.choose import choose_model
            from sayso.models.embedded.model import DOWNLOAD_SIZE, has_engine

            about = "" if self.frontend.attended else str(missing)  # or the banner has said it
            question = (
                f"Run the embedded model on this machine? It downloads {DOWNLOAD_SIZE}, once."
            )
            if has_engine() and await self.frontend.confirm(question, about):
                await self.agent.set_model(choose_model(self.settings, "local"))


def _waits_for_user(last: Event | None) -> bool:
    is_question = isinstance(last, CallStarted) and last.call.kind == "ask_user"
    return is_question or isinstance(last, ApprovalAsked)
