"""What a reader of a trace asks first: what failed, what changed, who decided, how long it took."""

from collections import Counter
from collections.abc import Iterator
from typing import Literal, NamedTuple

from sayso.events import AssistantMessage, TurnEnded
from sayso.protocol.builtin_calls import command_output
from sayso.protocol.results import hidden_failures
from sayso.ui.text import count_changes
from sayso.ui.trace.timeline import TimedEvent, Timeline, TracedCall, first_prompt

TimeUse = Literal["approval", "model", "tools"]
TIME_USES: tuple[TimeUse, ...] = ("approval", "model", "tools")  # where two overlap, the first
FAILURES = {"unknown": "cut off", "not_run": "not run"}
ANSWERS = {
    "yes": "approved by you",
    "conversation": "allowed by you for the conversation",
    "always": "always allowed by you",
    "no": "refused by you",
    "nobody": "nobody was there to approve it",
}
DECISIONS = {"allow": "allowed", "deny": "denied", "approved": "approved"}


class TimeSpan(NamedTuple):
    """A stretch of time, and what it went on."""

    use: TimeUse
    start: float
    end: float


class CallChange(NamedTuple):
    """What one call did to one file."""

    path: str
    summary: str  # such as "+3 -1"
    diff: str


def failure(traced: TracedCall) -> str:
    """A word or two for how a call failed. Empty if it worked."""
    if traced.worked:
        return ""
    if not traced.result:
        return "cut off"
    if code := traced.fields.get("exit_code"):
        return f"exit {code}"
    if hidden_failures(traced.fields):
        return "a check in it failed"
    return FAILURES.get(traced.result.status, traced.result.status)


def failure_text(traced: TracedCall) -> str:
    if not traced.result:
        return "It has no result: sayso stopped during this call, or is still running it."
    return command_output(traced.fields).strip()


def decision(traced: TracedCall) -> str:
    """Who or what decided on a call. Empty if that was not recorded."""
    if traced.approval:
        answer = ANSWERS[traced.answer.choice] if traced.answer else "never answered"
        if traced.audit and traced.audit["decision"] == "deny":
            answer += f", then denied by {traced.audit['rule']}"
        return f"{answer} (asked by {traced.approval.rule})"
    if traced.audit and traced.audit["rule"]:
        verb = DECISIONS.get(traced.audit["decision"], traced.audit["decision"])
        return f"{verb} by {traced.audit['rule']}"
    return ""


def file_changes(traced: TracedCall) -> Iterator[CallChange]:
    if diff := traced.fields.get("diff"):
        named = traced.fields.get("file_path") or traced.call.arguments.get("file_path")
        path = named or ", ".join(traced.changed) or "files"
        yield CallChange(str(path), count_changes(str(diff)), str(diff))
        return
    for path in traced.changed:
        if not (change := traced.turn_changes.get(path)):
            yield CallChange(path, "changed", "")
            continue
        diff = change.get("diff", "")
        counts = f", {count_changes(diff)} in this whole turn" if "\n@@" in diff else ""
        yield CallChange(path, change["kind"] + counts, diff)


def spans(entry: TimedEvent | TracedCall) -> list[TimeSpan]:
    if isinstance(entry, TimedEvent):
        if not isinstance(entry.event, AssistantMessage):
            return []
        return [TimeSpan("model", entry.at - entry.event.duration_ms / 1000, entry.at)]
    use: TimeUse = "approval" if entry.call.kind == "ask_user" else "tools"
    found = [TimeSpan(use, entry.at, entry.ended_at)]
    if entry.waited_seconds:
        ran = entry.result.duration_ms / 1000 if entry.result else 0
        answered = max(entry.at + entry.waited_seconds, entry.ended_at - ran)
        found.append(TimeSpan("approval", answered - entry.waited_seconds, answered))
    for inner in entry.sub_agent.entries if entry.sub_agent else ():
        found += spans(inner)
    return found


def time_spent(timeline: Timeline) -> dict[TimeUse, float]:
    """Seconds by their use. Calls that ran side by side count once, and idle time not at all."""
    edges = sorted(
        edge
        for entry in timeline.entries
        for span in spans(entry)
        for edge in ((span.start, span.use, 1), (span.end, span.use, -1))
    )
    seconds = dict.fromkeys(TIME_USES, 0.0)
    open_spans: Counter[TimeUse] = Counter()
    previous = 0.0
    for at, use, change in edges:
        if current := next((each for each in TIME_USES if open_spans[each] > 0), None):
            seconds[current] += at - previous
        open_spans[use] += change
        previous = at
    return seconds


def turns_of(timeline: Timeline) -> list[list[TimedEvent | TracedCall]]:
    turns: list[list[TimedEvent | TracedCall]] = [[]]
    for entry in timeline.entries:
        turns[-1].append(entry)
        if isinstance(entry, TimedEvent) and isinstance(entry.event, TurnEnded):
            turns.append([])
    return [turn for turn in turns if turn]


def turn_end(entries: list[TimedEvent | TracedCall]) -> TurnEnded | None:
    last = entries[-1]
    event = last.event if isinstance(last, TimedEvent) else None
    return event if isinstance(event, TurnEnded) else None


def turn_problem(entries: list[TimedEvent | TracedCall]) -> str:
    if ended := turn_end(entries):
        return "" if ended.status == "done" else ended.status
    # What follows the last turn, such as a compaction, is no turn that was cut off.
    return "cut off" if first_prompt(Timeline("", entries)) else ""


def run_seconds(traced: TracedCall) -> float:
    return max(0, traced.ended_at - traced.at - traced.waited_seconds)
