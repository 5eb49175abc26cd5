"""Has the real folder's server apply a draft, with one question for all that needs a yes."""

from collections.abc import Awaitable, Callable
from dataclasses import replace

from sayso.client.tools import ToolClient
from sayso.protocol import APPROVAL_STATUS, Approval, Caller, Refusal
from sayso.protocol.operations.drafts import ApplyDraft, ApplyReport, DiffDraft

MAX_NAMED = 10


async def apply_draft(
    client: ToolClient,
    request: ApplyDraft,
    caller: Caller,
    approve: Callable[[Approval], Awaitable[bool]],
) -> ApplyReport:
    """Without that yes, a Refusal is raised."""
    report = await client.ask(request, caller)
    if not report["approvals"]:
        return report
    waiting = {path: Approval.from_json(fields) for path, fields in report["approvals"].items()}
    files = (await client.ask(DiffDraft(request.draft, request.paths), caller))["files"]
    preview = "".join(file["diff"] for file in files if file["path"].rstrip("/") in waiting)
    reasons = list(dict.fromkeys(approval.detail for approval in waiting.values()))
    more = f" And {len(reasons) - MAX_NAMED:,} more." if len(reasons) > MAX_NAMED else ""
    detail = " ".join(reasons[:MAX_NAMED]) + more
    first = next(iter(waiting.values()))
    if not await approve(replace(first, detail=detail, preview=preview, always=())):
        raise Refusal(APPROVAL_STATUS, f"Nothing was applied, since it was not approved. {detail}")
    tickets = {path: approval.ticket for path, approval in waiting.items()}
    report = await client.ask(replace(request, tickets=tickets), caller)
    if report["approvals"]:
        raise Refusal(APPROVAL_STATUS, "Nothing was applied, since the approval lapsed. Try again.")
    return report
