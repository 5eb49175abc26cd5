"""A sub-agent's draft: a tool server of its own, and then its changes, taken through the gate."""

import asyncio
from collections.abc import AsyncIterator
from contextlib import asynccontextmanager
from dataclasses import replace

from sayso.client.applying import apply_draft
from sayso.client.drafts import Draft
from sayso.client.launcher import ToolServer
from sayso.client.tools import ToolClient
from sayso.events import Notice, ToolCall, TurnEnded
from sayso.loop.approvals import ask_approval
from sayso.loop.role import Role
from sayso.loop.turn import Turn
from sayso.protocol import Approval, Json, Refusal
from sayso.protocol.operations.drafts import ApplyDraft, DiffDraft, LocateDraft

DIFF_CHARACTERS = 20_000


def new_draft(parent: Turn) -> Draft:
    if parent.client.server.draft or parent.settings.server_url:
        why = "this is a draft already" if parent.client.server.draft else "the server is remote"
        raise Refusal(400, f"There is no isolation here, since {why}. Call Task without it.")
    return Draft.new(parent.settings)


@asynccontextmanager
async def role_in(draft: Draft, role: Role, parent: Turn) -> AsyncIterator[Role]:
    server = ToolServer(parent.client.server.settings, draft=draft)
    client = ToolClient(server)
    try:
        if why := (await client.ask(LocateDraft(), parent.caller))["why_copy"]:
            parent.emit(Notice(f"Draft {draft.id} is a copy, because {why}."))
        yield replace(role, client=client, draft=draft)
    finally:
        await client.disconnect()
        server.close()
        await asyncio.to_thread(server.wait)


async def take_changes(parent: Turn, call: ToolCall, draft: Draft, ended: TurnEnded) -> Json:
    """Apply them as part of the parent's turn. What cannot be applied stays, as a draft."""
    files = (await parent.client.ask(DiffDraft(draft.id), parent.caller))["files"]
    diff = "".join(file["diff"] for file in files)
    if len(diff) > DIFF_CHARACTERS:
        names = ", ".join(file["path"] for file in files)
        diff = f"{diff[:DIFF_CHARACTERS]}\n[Cut. The files are: {names:.4000}]"
    problem = ""
    if files:
        is_done = ended.status == "done"
        problem = await _apply(parent, call, draft) if is_done else "The sub-agent did not finish."
    if not problem:
        await asyncio.to_thread(draft.drop)
        return {"changes": "Applied." if files else "None."} | ({"diff": diff} if files else {})
    parent.emit(Notice(f"Draft {draft.id} was not applied, and is kept. {problem}"))
    kept = f"NOT applied: they stay in draft {draft.id}. {problem}"
    return {"changes": kept, "diff": diff, "error": ended.reason or problem}


async def _apply(parent: Turn, call: ToolCall, draft: Draft) -> str:
    """Give why nothing was applied, or ""."""

    async def approve(approval: Approval) -> bool:
        answer = await ask_approval(parent, call, approval)
        if answer.choice == "nobody":
            parent.unapproved.append(f"To take its changes, run `sayso drafts apply {draft.id}`.")
        return answer.approves

    caller = replace(parent.caller, call=call.id)
    try:
        async with parent.role.one_apply:
            report = await apply_draft(parent.client, ApplyDraft(draft.id), caller, approve)
    except Refusal as refusal:
        return str(refusal)
    paths = ", ".join(row["path"] for row in report["conflicts"])
    return f"They conflict with other changes to {paths}." if paths else ""
