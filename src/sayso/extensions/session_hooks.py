"""The hooks that follow a conversation's life: its start, stops, summaries and end."""

import asyncio
from contextlib import suppress
from dataclasses import replace
from pathlib import Path
from tempfile import TemporaryDirectory

from sayso.extensions.hooks import CLOSING_SECONDS, GENERAL_ROLE, HookDecision, Hooks
from sayso.protocol import Caller
from sayso.workspace.secrets import Secrets
from sayso.workspace.workspace import Workspace

IDLE_SECONDS = 60


class SessionHooks:
    """Knows which conversations this server has seen begin."""

    def __init__(self, workspace: Workspace) -> None:
        self._workspace, self._hooks = workspace, workspace.part(Hooks)
        # Each is by conversation.
        self.variables: dict[str, dict[str, str]] = {}  # that its hooks set for commands
        self._open: set[str] = set()
        self._compacted: set[str] = set()
        self._said_at_start: dict[str, HookDecision] = {}
        self._idle_timers: dict[str, asyncio.Task[None]] = {}

    def has_stop_hooks(self, caller: Caller) -> bool:
        events = ["SubagentStop"] if caller.context else ["Stop", "Notification"]
        return any(map(self._hooks.has, events))

    async def on_prompt(self, caller: Caller, first: bool) -> None:
        """Run the hooks of a start, if this prompt is one. `first` is for a new history."""
        conversation = caller.conversation
        if caller.context and first:
            said = await self._hooks.run("SubagentStart", caller, caller.role or GENERAL_ROLE)
        elif caller.context:
            return
        else:
            self._stop_idle_timer(conversation)
            if conversation in self._compacted:
                source = "compact"
            elif conversation not in self._open:
                source = "startup" if first else "resume"
            else:
                return
            self._compacted.discard(conversation)
            self._open.add(conversation)
            said = await self._on_start(caller, source)
        self._said_at_start[caller.reader] = said

    async def _on_start(self, caller: Caller, source: str) -> HookDecision:
        if not self._hooks.has("SessionStart"):
            return HookDecision()
        from sayso.extensions.env_file import read_env_file

        with TemporaryDirectory(prefix="sayso-hook-") as folder:
            (file := Path(folder, "env.sh")).touch()
            facts = {"source": source, "env_file": str(file), "session_id": caller.conversation}
            said = await self._hooks.run("SessionStart", caller, source, **facts)
            if not (file.is_file() and file.stat().st_size):
                return said
            variables, notice = await read_env_file(facts, self._workspace.settings)
        self.variables.setdefault(caller.conversation, {}).update(variables)
        notice = self._workspace.part(Secrets).redact(notice)
        return replace(said, notice=f"{said.notice}\n{notice}".strip())

    def take_said_at_start(self, caller: Caller) -> HookDecision:
        """It waits for a prompt that goes through."""
        return self._said_at_start.pop(caller.reader, HookDecision())

    async def on_compaction(self, caller: Caller, trigger: str, focus: str) -> HookDecision:
        facts = {"trigger": trigger, "custom_instructions": focus or None}
        said = await self._hooks.run("PreCompact", caller, trigger, **facts)
        if said.effect != "deny" and not caller.context:
            self._compacted.add(caller.conversation)
        return said

    async def on_end(self, caller: Caller, reason: str) -> HookDecision:
        self._stop_idle_timer(caller.conversation)
        if caller.conversation not in self._open:
            return HookDecision()
        self._open.discard(caller.conversation)
        self.variables.pop(caller.conversation, None)
        return await self._hooks.run("SessionEnd", caller, reason, reason=reason)

    async def on_stop(self, caller: Caller, again: bool) -> HookDecision:
        if caller.context:
            role = caller.role or GENERAL_ROLE
            return await self._hooks.run("SubagentStop", caller, role, stop_hook_active=again)
        said = await self._hooks.run("Stop", caller, stop_hook_active=again)
        if said.effect != "deny" and self._hooks.has("Notification"):
            self._stop_idle_timer(caller.conversation)
            self._idle_timers[caller.conversation] = asyncio.create_task(self._tell_if_idle(caller))
        return said

    async def close(self) -> None:
        """End the conversations whose agent did not, as a Python program's does not."""
        ending = (Caller(conversation) for conversation in {*self._open, *self._idle_timers})
        with suppress(TimeoutError):
            async with asyncio.timeout(CLOSING_SECONDS):
                await asyncio.gather(*(self.on_end(caller, "other") for caller in ending))

    async def _tell_if_idle(self, caller: Caller) -> None:
        await asyncio.sleep(IDLE_SECONDS)
        await self._hooks.notify(caller, "idle_prompt", "sayso is waiting for your input")

    def _stop_idle_timer(self, conversation: str) -> None:
        if timer := self._idle_timers.pop(conversation, None):
            timer.cancel()
