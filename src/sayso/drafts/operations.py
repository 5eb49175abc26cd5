"""Answers the requests about drafts."""

import asyncio
import re
import secrets
from dataclasses import replace
from functools import partial

from sayso.drafts.applying import apply_steps, mark_conflicts
from sayso.drafts.branch import DraftHistory, make_branch
from sayso.drafts.changes import DraftChanges
from sayso.drafts.merge import Merge
from sayso.drafts.reports import describe_draft, picked, version_of
from sayso.filesystem.draft_view import view_of
from sayso.gate.attempt import Attempt
from sayso.gate.gate import Gate
from sayso.protocol import Approval, Caller, Json, Refusal, UsageError
from sayso.protocol.operations.drafts import (
    ApplyDraft,
    ApplyReport,
    DiffDraft,
    DraftDiff,
    DraftPlace,
    LocateDraft,
    MarkConflicts,
    MarkedConflicts,
)
from sayso.undo.checkpoints import Checkpoints
from sayso.undo.reminders import leave_reminder
from sayso.undo.reports import changed_path, quoted, worth_naming
from sayso.undo.requests import MAX_NAMED, with_reasons
from sayso.undo.states import Change
from sayso.workspace.threads import to_the_end
from sayso.workspace.tool import Tool
from sayso.workspace.workspace import Workspace

AS_AN_EDIT = Tool(
    lambda file_path, draft, version: {}, "write", path="file_path", follows_links=False
)
NOT_IN_GIT = "outside the repository, or ignored by it"


def locate_draft(request: LocateDraft, workspace: Workspace, caller: Caller) -> DraftPlace:
    if not (draft := workspace.settings.draft):
        raise UsageError("This is not a draft's server.")
    layout = view_of(workspace.root, draft).layout
    return {"copy": layout.copy, "why_copy": layout.why_copy}


def diff_draft(request: DiffDraft, workspace: Workspace, caller: Caller) -> DraftDiff:
    return describe_draft(workspace, _read(workspace, request.draft, request.paths), caller)


def mark(request: MarkConflicts, workspace: Workspace, caller: Caller) -> MarkedConflicts:
    return {"marked": with_reasons(mark_conflicts(_read(workspace, request.draft)))}


async def apply_draft(request: ApplyDraft, gate: Gate, caller: Caller) -> ApplyReport:
    workspace, caller = gate.workspace, replace(caller, turn=caller.turn or secrets.token_hex(6))
    draft = await asyncio.to_thread(_read, workspace, request.draft, request.paths)
    changes = draft.changes if request.picks is None else picked(draft, request.picks)
    report: ApplyReport = {"applied": [], "conflicts": [], "approvals": {}, "left_out": []}
    steps = changes
    if not request.branch:
        merge = await asyncio.to_thread(Merge, draft, changes)
        steps, report["conflicts"] = merge.steps, with_reasons(merge.conflicts)
    if not report["conflicts"]:
        report["approvals"] = await _pass_gate(request, steps, gate, caller)
    if report["conflicts"] or report["approvals"]:
        return report

    with gate.audit.recording(request.route, {"draft": request.draft}, caller) as entry:
        entry.risk, entry.decision, entry.rule = "write", "allow", "each path, as an Edit"
        if request.branch:
            failed = await _to_branch(request, draft, changes, workspace, caller)
        else:
            failed = await to_the_end(partial(_to_folder, draft, changes, steps, workspace, caller))
            history = DraftHistory(workspace, draft)
            report["has_commits"] = await asyncio.to_thread(history.has_own_commits)
        done = [step for step in worth_naming(steps) if step.path not in failed]
        entry.changed = [] if request.branch else [step.path for step in done]
    report["applied"] = [changed_path([step]) for step in done]
    report["left_out"] = with_reasons(draft.left_out | failed)
    return report


def _read(workspace: Workspace, name: str, paths: tuple[str, ...] = ()) -> DraftChanges:
    folder = workspace.settings.drafts_folder / name
    if workspace.settings.draft or not (re.fullmatch("[0-9a-f]{1,32}", name) and folder.is_dir()):
        raise UsageError(f"This server has no draft {name!r:.100}.")
    return DraftChanges(workspace, folder, paths)


async def _pass_gate(
    request: ApplyDraft, steps: list[Change], gate: Gate, caller: Caller
) -> dict[str, Json]:
    """The approvals that are still needed. One path that is denied stops them all."""
    if gate.policy.mode_of(caller) == "plan":
        raise Refusal(403, "Nothing was applied: plan mode changes nothing. Use another mode.")
    approvals = {}
    for step in worth_naming(steps):
        arguments = {"file_path": step.path, "draft": request.draft, "version": version_of(step)}
        ticket = (request.tickets or {}).get(step.path, "")
        try:
            outcome = await gate.admit(
                Attempt("Edit", arguments, caller, ticket=ticket), AS_AN_EDIT
            )
        except Refusal as refusal:
            reason = f"Nothing was applied, because of {quoted(step.path)}. {refusal}"
            raise Refusal(refusal.status, reason) from None
        if isinstance(outcome, Approval):
            approvals[step.path] = vars(outcome)
    return approvals


def _to_folder(
    draft: DraftChanges,
    changes: list[Change],
    steps: list[Change],
    workspace: Workspace,
    caller: Caller,
) -> dict[str, str]:
    draft.pin_bases(changes)
    recorder = workspace.part(Checkpoints).recorder()
    failed = apply_steps(draft, steps, recorder, caller) if steps else {}
    draft.advance_bases({c.path: c.after for c in changes if c.path not in failed}, caller.turn)
    if steps and caller.conversation and not caller.is_model:
        names = ", ".join(quoted(step.path) for step in worth_naming(steps)[:MAX_NAMED])
        text = f"The user applied a draft, which changed: {names}."
        leave_reminder(workspace, caller.conversation, text)
    return failed


async def _to_branch(
    request: ApplyDraft,
    draft: DraftChanges,
    changes: list[Change],
    workspace: Workspace,
    caller: Caller,
) -> dict[str, str]:
    message = request.message or f"Draft {request.draft}"
    async with workspace.part(Checkpoints).recording(caller, None):
        left_out = await to_the_end(
            partial(make_branch, workspace, draft, changes, request.branch, message)
        )
    return dict.fromkeys(left_out, NOT_IN_GIT)
