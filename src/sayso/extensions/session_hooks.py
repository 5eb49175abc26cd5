"""The hooks that follow a conversation's life: its start, each stop, and its end."""

import asyncio

from sayso.extensions.hooks import GENERAL_ROLE, HookDecision, Hooks
from sayso.protocol import Caller
from sayso.workspace.workspace import Workspace

IDLE_SECONDS = 60


class SessionHooks:
    """Knows which conversations this server has seen begin."""

    def __init__(self, workspace: Workspace) -> None:
        self._hooks = workspace.part(Hooks)
        self._begun: set[str] = set()
        self._idle_timers: dict[str, asyncio.Task[None]] = {}  # by conversation

    def has_stop_hooks(self, caller: Caller) -> bool:
        events = ["SubagentStop"] if caller.context else ["Stop", "Notification"]
        return any(map(self._hooks.has, events))

    async def on_prompt(self, caller: Caller, first: bool) -> HookDecision:
        """`first` is for a model's history that is new, or has just been summarised."""
        if caller.context:
            role = caller.role or GENERAL_ROLE
            return await self._hooks.run("SubagentStart", caller, role) if first else HookDecision()
        self._stop_idle_timer(caller.conversation)
        has_begun = caller.conversation in self._begun
        self._begun.add(caller.conversation)
        if has_begun and not first:
            return HookDecision()
        source = "compact" if has_begun else "startup" if first else "resume"
        return await self._hooks.run("SessionStart", caller, source, source=source)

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
        for conversation in list(self._idle_timers):
            self._stop_idle_timer(conversation)

    async def _tell_if_idle(self, caller: Caller) -> None:
        await asyncio.sleep(IDLE_SECONDS)
        await self._hooks.notify(caller, "idle_prompt", "sayso is waiting for your input")

    def _stop_idle_timer(self, conversation: str) -> None:
        if timer := self._idle_timers.pop(conversation, None):
            timer.cancel()
