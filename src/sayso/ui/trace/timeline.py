"""Reads a log into a timeline, in which each tool call holds all that happened to it."""

from dataclasses import dataclass, field
from typing import NamedTuple

from sayso.conversation.log import Log
from sayso.events import (
    Answer,
    ApprovalAnswered,
    ApprovalAsked,
    AssistantMessage,
    CallStarted,
    Spent,
    Stored,
    ToolCall,
    ToolResult,
    Usage,
    UserMessage,
)
from sayso.protocol import Approval, Json
from sayso.protocol.agent_tools import TASK
from sayso.protocol.operations.changes import ChangedPath
from sayso.protocol.operations.oversight import AuditRecord
from sayso.protocol.results import command_failed


class TimedEvent(NamedTuple):
    """An event, and when it was logged, in seconds since 1970."""

    at: float
    event: Stored


@dataclass(eq=False)
class TracedCall:
    """One tool call, from its start to its result."""

    at: float
    call: ToolCall
    ended_at: float  # with no result, when it was last heard of
    approval: Approval | None = None
    answer: Answer | None = None
    waited_seconds: float = 0.0  # for the answer
    result: ToolResult | None = None  # None if sayso stopped first, or the call still runs
    sub_agent: "Timeline | None" = None
    audit: AuditRecord | None = None
    turn_changes: dict[str, ChangedPath] = field(default_factory=dict)  # by path, for a command

    @property
    def changed(self) -> list[str]:
        """The files, less the folders that came or went with them."""
        paths = self.audit.get("changed", []) if self.audit else []
        folders = {path.rstrip("/").rpartition("/")[0] for path in paths}
        return [path for path in paths if path.rstrip("/") not in folders]

    @property
    def fields(self) -> Json:
        return self.result.result if self.result else {}

    @property
    def worked(self) -> bool:
        return bool(self.result and self.result.status == "ok" and not command_failed(self.fields))


@dataclass
class Timeline:
    """What one agent did, in order."""

    id: str
    entries: list[TimedEvent | TracedCall]

    @property
    def usage(self) -> Usage:
        """A sub-agent's is included, since its parent logs it as spent."""
        events = (entry.event for entry in self.entries if isinstance(entry, TimedEvent))
        return sum((e.usage for e in events if isinstance(e, AssistantMessage | Spent)), Usage())

    def calls(self) -> list[TracedCall]:
        """Every call, each followed by those of its sub-agent."""
        found: list[TracedCall] = []
        for entry in self.entries:
            if isinstance(entry, TracedCall):
                found += [entry, *(entry.sub_agent.calls() if entry.sub_agent else ())]
        return found


def read_timeline(log: Log) -> Timeline:
    timeline = Timeline(log.id, [])
    running: dict[str, TracedCall] = {}
    for at, event in log.timed_events():
        match event:
            case CallStarted():
                running[event.call.id] = TracedCall(at, event.call, ended_at=at)
                timeline.entries.append(running[event.call.id])
            case ApprovalAsked():
                if traced := running.get(event.call.id):
                    traced.approval, traced.ended_at = event.approval, at
            case ApprovalAnswered():
                if traced := running.get(event.call_id):
                    traced.answer, traced.waited_seconds = event.answer, at - traced.ended_at
                    traced.ended_at = at
            case ToolResult():
                if traced := running.pop(event.call_id, None):
                    traced.result = event
                    if event.duration_ms or event.status != "unknown":  # or a resume wrote it
                        traced.ended_at = at
            case _:
                timeline.entries.append(TimedEvent(at, event))
    _link_sub_agents(timeline, log)
    return timeline


def _link_sub_agents(timeline: Timeline, log: Log) -> None:
    """A sub-agent belongs to the last call that gave its prompt before it began."""
    children = [read_timeline(Log(p)) for p in log.path.with_suffix(".tasks").glob("*.jsonl")]
    free = [traced for traced in timeline.calls() if traced.call.name == TASK]
    begun = [child for child in children if child.entries]
    for child in sorted(begun, key=lambda child: -child.entries[0].at):
        earlier = [traced for traced in free if traced.at <= child.entries[0].at]
        prompt = first_prompt(child)
        alike = [traced for traced in earlier if traced.call.arguments.get("prompt") == prompt]
        if parents := alike or earlier:  # a hook may have changed the prompt
            parent = parents[-1]
            parent.sub_agent = child
            parent.ended_at = max(parent.ended_at, child.entries[-1].at)
            free.remove(parent)


def first_prompt(timeline: Timeline) -> str:
    events = (entry.event for entry in timeline.entries if isinstance(entry, TimedEvent))
    return next((e.text for e in events if isinstance(e, UserMessage) and not e.label), "")
