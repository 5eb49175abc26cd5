"""Adds to a timeline what only the tool server knows: who decided, and what commands changed."""

from bisect import bisect
from collections import defaultdict
from datetime import datetime

from sayso.protocol.operations.changes import ListChanges
from sayso.protocol.operations.oversight import RAN, AuditRecord, SearchAudit
from sayso.ui.context import Context
from sayso.ui.trace.timeline import Timeline, TracedCall


async def add_evidence(timeline: Timeline, context: Context) -> None:
    if not (calls := timeline.calls()):
        return
    audited = await context.ask_server(SearchAudit(conversation=timeline.id))
    _add_audit_records(calls, audited["entries"])
    turns: dict[str, list[tuple[float, TracedCall]]] = defaultdict(list)
    for traced in calls:
        record = traced.audit
        if record and record["decision"] in RAN and record["risk"] != "read":
            turns[record["turn"]].append((_seconds(record["time"]), traced))
    for turn, started in turns.items():
        if all("diff" in traced.fields for _, traced in started):
            continue
        started.sort(key=lambda pair: pair[0])
        changes = await context.ask_server(ListChanges(timeline.id, turn))
        for change in changes["files"] + changes["uncovered"]:
            # Undo keeps one change a file and turn, dated by the last call that made it.
            count = bisect(started, _seconds(change["at"]), key=lambda pair: pair[0])
            if count and "diff" not in (author := started[count - 1][1]).fields:
                author.changes.append(change)


def _add_audit_records(calls: list[TracedCall], records: list[AuditRecord]) -> None:
    by_call: dict[tuple[str, str], list[AuditRecord]] = defaultdict(list)
    for record in sorted(records, key=lambda record: record["time"]):
        if record["decision"] != "ask":
            by_call[record["call"], record["tool"]].append(record)
    for traced in calls:
        if traced.approval and not (traced.answer and traced.answer.choice in ("yes", "always")):
            continue
        # Some models use an id again, so the record that is nearest in time is the call's.
        alike, began = by_call[traced.call.id, traced.call.name], traced.at + traced.waited_seconds
        after = bisect(alike, began, key=lambda record: _seconds(record["time"]))
        near = alike[max(0, after - 1) : after + 1]
        traced.audit = min(near, key=lambda r: abs(_seconds(r["time"]) - began), default=None)


def _seconds(time: str) -> float:
    return datetime.fromisoformat(time).timestamp()
