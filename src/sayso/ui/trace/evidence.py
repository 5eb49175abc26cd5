"""Adds to a timeline what only the tool server knows: who decided, and what commands changed."""

from bisect import bisect
from collections import defaultdict
from datetime import datetime

from sayso.protocol.operations.changes import ListChanges
from sayso.protocol.operations.oversight import AuditRecord, SearchAudit
from sayso.ui.context import Context
from sayso.ui.trace.timeline import Timeline, TracedCall


async def add_evidence(timeline: Timeline, context: Context) -> None:
    if not (calls := timeline.calls()):
        return
    audited = await context.ask_server(SearchAudit(conversation=timeline.id))
    _add_audit_records(calls, audited["entries"])
    # Undo keeps one change for each file and turn. It goes with the last command that made it.
    last_commands: dict[str, dict[str, TracedCall]] = defaultdict(dict)
    for traced in calls:
        if traced.audit and "diff" not in traced.fields:
            for path in traced.changed:
                last_commands[traced.audit["turn"]][path] = traced
    for turn, by_path in last_commands.items():
        changes = await context.ask_server(ListChanges(timeline.id, turn))
        for change in changes["files"] + changes["uncovered"]:
            if command := by_path.get(change["path"]):
                command.turn_changes[change["path"]] = change


def _add_audit_records(calls: list[TracedCall], records: list[AuditRecord]) -> None:
    by_call: dict[tuple[str, str], list[AuditRecord]] = defaultdict(list)
    for record in sorted(records, key=lambda record: record["time"]):
        if record["decision"] != "ask":
            by_call[record["call"], record["tool"]].append(record)
    for traced in calls:
        if traced.approval and not (traced.answer and traced.answer.approves):
            continue
        # Some models use an id again, so the record that is nearest in time is the call's.
        alike, began = by_call[traced.call.id, traced.call.name], traced.at + traced.waited_seconds
        after = bisect(alike, began, key=lambda record: _seconds(record["time"]))
        near = alike[max(0, after - 1) : after + 1]
        traced.audit = min(near, key=lambda r: abs(_seconds(r["time"]) - began), default=None)


def _seconds(time: str) -> float:
    return datetime.fromisoformat(time).timestamp()
