"""Undo and redo change files, so they obey the server's `--max-mode` and are audited."""

from threading import Event

from sayso.gate.audit import AuditLog
from sayso.protocol import Caller, Refusal
from sayso.protocol.operations.changes import Redo, RestoreReport, Undo
from sayso.toolbox.memory.memory import Memory
from sayso.undo import operations
from sayso.workspace.threads import to_the_end
from sayso.workspace.workspace import Workspace


async def undo_or_redo(request: Undo | Redo, workspace: Workspace, caller: Caller) -> RestoreReport:
    stop = Event()
    return await to_the_end(lambda: _restore(request, workspace, caller, stop), stop.set)


def _restore(
    request: Undo | Redo, workspace: Workspace, caller: Caller, stop: Event
) -> RestoreReport:
    if request.preview:
        return operations.restore(request, workspace, caller)
    with workspace.part(AuditLog).recording(request.route, request.body, caller) as entry:
        entry.risk = "write"
        if workspace.settings.max_mode == "plan":
            entry.decision, entry.rule = "deny", "--max-mode plan"
            reason = f"This server runs with --max-mode plan, so {request.route} changes nothing."
            raise Refusal(403, reason, rule=entry.rule)
        entry.decision, entry.rule = "allow", "the user"
        report = operations.restore(request, workspace, caller, stop)
        entry.result = dict(report)
    _correct_summary(report, workspace, undone=isinstance(request, Undo))
    return report


def _correct_summary(report: RestoreReport, workspace: Workspace, undone: bool) -> None:
    """A later conversation must not hear of a fix that is no longer there."""
    if not (report.get("restored") or report.get("git")):
        return
    paths = [file["path"] for file in report["restored"]]
    try:
        summaries = workspace.part(Memory).summaries
        summaries.mark(report["turns"], report["conversation"], paths, undone)
    except OSError as error:
        report.setdefault("caveats", []).append(f"Memory does not know of this. {error}")
