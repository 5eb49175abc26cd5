"""What one run of the program holds for drafts: the way to the real folder, and their tasks."""

import asyncio
import re
from contextlib import suppress
from dataclasses import replace
from functools import cached_property
from typing import TYPE_CHECKING

from sayso.agent import Agent
from sayso.client.applying import apply_draft
from sayso.client.drafts import Draft
from sayso.client.launcher import ToolServer
from sayso.client.tools import ToolClient
from sayso.protocol import Approval, Caller, Rule, SaysoError
from sayso.protocol.operations.drafts import (
    ApplyDraft,
    ApplyReport,
    DiffDraft,
    DraftDiff,
    LocateDraft,
)
from sayso.ui.drafts.background import BackgroundDrafts

if TYPE_CHECKING:
    from sayso.ui.context import Context

# Asking for an apply is the yes to its ordinary edits. Guarded files and ask rules still ask.
ASKED_FOR = Rule("allow", "Edit", "the user's request to apply a draft")


def _asked_for_in(folder: str) -> Rule:
    """The same in a folder that the draft was given, with no need for --add-dir once more."""
    pattern = re.sub(r"[][\\*?]", r"\\\g<0>", folder)
    return replace(ASKED_FOR, text=f"Edit(/{pattern}/**)")


class DraftSession:
    """Reads and applies drafts for a Context, whose own server may be a draft's."""

    def __init__(self, context: "Context") -> None:
        self.context = context
        self.background = BackgroundDrafts(self)
        self._announced: dict[str, asyncio.Task[None]] = {}  # by draft

    @property
    def client(self) -> ToolClient:
        """Of the real folder."""
        return self._beside_draft if self.context.agent.draft else self.context.agent.client

    @cached_property
    def _beside_draft(self) -> ToolClient:
        return ToolClient(ToolServer(self.context.settings))

    @property
    def _caller(self) -> Caller:
        agent, caller = self.context.agent, self.context.caller
        is_talking = agent.conversation.messages or self.context.in_repl
        return caller if is_talking and not agent.draft else replace(caller, conversation="")

    def announce(self, agent: Agent) -> None:
        """Say once where an agent's changes go."""
        if not (draft := agent.draft) or draft.id in self._announced:
            return
        if agent is self.context.agent:
            apply = f"{self.context.command_prefix}drafts apply {draft.id}"
            self.context.frontend.note(
                f"Working in draft {draft.id}. The folder does not change until `{apply}`."
            )
        # Its server knows the rest, and the turn loads its model while that starts.
        self._announced[draft.id] = asyncio.create_task(self._tell_if_copy(agent, draft))

    async def _tell_if_copy(self, agent: Agent, draft: Draft) -> None:
        note = self.context.frontend.note
        with suppress(SaysoError):  # the turn reports it
            place = await agent.client.ask(LocateDraft(), Caller())
            if place["copy"]:
                note(f"Draft {draft.id} is a copy, because {place['why_copy']}: {place['copy']}")
            if place["copy"] and agent.settings.add_dirs:
                note("A copy does not hold the added folders, so a change to one of those asks.")

    async def diff(self, draft: Draft, paths: tuple[str, ...] = ()) -> DraftDiff:
        return await self.client.ask(DiffDraft(draft.id, paths), self._caller)

    async def apply(self, draft: Draft, request: ApplyDraft) -> ApplyReport:
        frontend, caller = self.context.frontend, self._caller

        async def approve(approval: Approval) -> bool:
            about = f"{approval.preview.rstrip()}\n{approval.detail} ({approval.rule})"
            return frontend.can_ask and await frontend.confirm("Apply this too?", about)

        added = map(_asked_for_in, draft.record.added_folders)
        caller = replace(caller, rules=(*caller.rules, ASKED_FOR, *added))
        report = await apply_draft(self.client, request, caller, approve)
        if not (report["conflicts"] or request.branch or (await self.diff(draft))["files"]):
            draft.update(status="applied")
        return report

    async def close_own_server(self) -> None:
        """Of the draft that this conversation is in. `restart` opens it again."""
        server = self.context.agent.client.server
        server.close()
        await asyncio.to_thread(server.wait)

    async def close(self) -> None:
        await self.background.close()
        for task in self._announced.values():
            task.cancel()
        if "_beside_draft" in vars(self):
            await self._beside_draft.disconnect()
            self._beside_draft.server.close()
