"""The operations on drafts, whose code loads only when one is used."""

from sayso.gate.gate import Gate
from sayso.protocol import Caller, UsageError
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
from sayso.workspace.workspace import Workspace


def locate(request: LocateDraft, workspace: Workspace, caller: Caller) -> DraftPlace:
    from sayso.filesystem.draft_view import view_of

    if not (draft := workspace.settings.draft):
        raise UsageError("This is not a draft's server.")
    layout = view_of(workspace.root, draft).layout
    return {"copy": layout.copy, "why_copy": layout.why_copy}


def diff(request: DiffDraft, workspace: Workspace, caller: Caller) -> DraftDiff:
    from sayso.drafts import operations

    return operations.diff_draft(request, workspace, caller)


async def apply(request: ApplyDraft, gate: Gate, caller: Caller) -> ApplyReport:
    from sayso.drafts import operations

    return await operations.apply_draft(request, gate, caller)


def mark_conflicts(request: MarkConflicts, workspace: Workspace, caller: Caller) -> MarkedConflicts:
    from sayso.drafts import operations

    return operations.mark(request, workspace)
