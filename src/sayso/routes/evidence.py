"""What really happened, from the checkpoints and the audit log. The model's claims play no part."""

from datetime import datetime

from sayso.gate.gate import Gate
from sayso.policy.verdicts import PLAN
from sayso.protocol import Caller
from sayso.protocol.operations.changes import (
    CheckRun,
    Evidence,
    GatherEvidence,
    ListChanges,
    RefusedCall,
)
from sayso.protocol.operations.oversight import RAN, AuditRecord
from sayso.routes.call_history import CallHistory
from sayso.undo.caveats import beyond_undo
from sayso.undo.operations import list_changes

REFUSED = ("deny", "declined")


def gather_evidence(request: GatherEvidence, gate: Gate, caller: Caller) -> Evidence:
    conversation, turn, root = request.conversation, request.turn, gate.workspace.root
    changes = list_changes(ListChanges(conversation, turn, request.diffs), gate.workspace, caller)
    evidence: Evidence = {
        **changes,
        "refused": [],
        "checks": [],
        "beyond_undo": beyond_undo(changes),
    }
    if turn and not (changes["files"] or changes["uncovered"]):
        return evidence  # a receipt needs nothing more of a turn that changed nothing
    entries = [
        entry
        for entry in gate.audit.entries(turn or conversation)
        if entry["conversation"] == conversation and turn in ("", entry["turn"])
    ]
    refused = (entry for entry in entries if entry["decision"] in REFUSED)
    # To try something in plan mode, and be told to wait, is no fault.
    evidence["refused"] = [_refused(entry) for entry in refused if entry["rule"] != PLAN.rule]
    history = CallHistory(gate, request.check_commands)
    for entry in entries:
        if entry["decision"] in RAN:
            history.add(entry)
    evidence["files"] = list(filter(history.is_work, changes["files"]))
    evidence["uncovered"] = list(filter(history.is_work, changes["uncovered"]))
    for place, run in enumerate(history.runs, 1):
        is_settled = any(later.settles(run) for later in history.runs[place:])
        edited_after = [
            row["path"]
            for row in evidence["files"] + evidence["uncovered"]
            if datetime.fromisoformat(row["at"]) > run.until
            or root / row["path"] in run.written_later
        ]
        evidence["checks"].append(
            CheckRun(
                command=run.text,
                kind=run.check.kind if run.check else "test",
                outcome=run.outcome,
                still_fails=run.outcome in ("failed", "unfinished") and not is_settled,
                edited_after=edited_after,
            )
        )
    return evidence


def _refused(entry: AuditRecord) -> RefusedCall:
    return RefusedCall(
        tool=entry["tool"], args=entry["args"], decision=entry["decision"], rule=entry["rule"]
    )
