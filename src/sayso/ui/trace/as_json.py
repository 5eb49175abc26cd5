"""A timeline in the form that `sayso trace` prints."""

from sayso.events import AssistantMessage
from sayso.protocol import Json
from sayso.ui.trace.timeline import TimedEvent, Timeline, TracedCall


def timeline_json(timeline: Timeline) -> Json:
    entries = [_call(e) if isinstance(e, TracedCall) else _event(e) for e in timeline.entries]
    return {"session_id": timeline.id, "usage": timeline.usage, "timeline": entries}


def _event(timed: TimedEvent) -> Json:
    fields = vars(timed.event) | {"at": timed.at}
    if isinstance(timed.event, AssistantMessage):
        fields["type"] = "model_call" if timed.event.model else "reply"
        del fields["private"]
    return fields


def _call(traced: TracedCall) -> Json:
    fields = {"type": "tool_call", "at": traced.at} | vars(traced.call)
    if traced.approval:
        fields["approval"] = {k: v for k, v in vars(traced.approval).items() if k != "ticket"}
    if traced.answer:
        fields |= {"answer": traced.answer, "waited_ms": round(traced.waited_seconds * 1000)}
    if result := traced.result:
        fields |= {"status": result.status, "duration_ms": result.duration_ms}
        fields["result"] = result.result
    if traced.audit:
        fields |= {"decision": traced.audit["decision"], "rule": traced.audit["rule"]}
        fields["changed"] = traced.changed
    if traced.turn_changes:
        fields["turn_changes"] = list(traced.turn_changes.values())
    if traced.sub_agent:
        fields["sub_agent"] = timeline_json(traced.sub_agent)
    return fields
