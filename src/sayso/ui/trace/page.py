"""Draws a timeline as one HTML page, which loads nothing and runs no script."""

from datetime import datetime
from importlib.resources import files

from sayso.events import (
    AssistantMessage,
    Compacted,
    Notice,
    Prefix,
    Rewound,
    Spent,
    Stored,
    TurnEnded,
    UserMessage,
)
from sayso.ui.text import counted, describe_call, describe_usage, one_line
from sayso.ui.trace import facts
from sayso.ui.trace.markup import Html, badge, duration, element, field
from sayso.ui.trace.summary import TraceSummary
from sayso.ui.trace.timeline import TimedEvent, Timeline, TracedCall, first_prompt

HEAD = """<!doctype html><html lang="en"><meta charset="utf-8">
<meta name="viewport" content="width=device-width">
<meta http-equiv="Content-Security-Policy" content="default-src 'none'; style-src 'unsafe-inline'">
"""
SHOWN_ERROR_LINES, OPEN_DIFF_LINES = 6, 24


class TracePage:
    """The summary, then each turn. Calls are numbered, so that the summary can link to them."""

    def __init__(self, timeline: Timeline) -> None:
        self._timeline = timeline
        self._calls = timeline.calls()
        self._numbers = {traced: number for number, traced in enumerate(self._calls, 1)}
        self._turns = facts.turns_of(timeline)
        self._turn_start, self._turn_seconds = 0.0, 1.0  # the scale of the bars

    def draw(self) -> str:
        title = one_line(first_prompt(self._timeline), 120) or "An empty conversation"
        style = files(__package__).joinpath("page.css").read_text()
        parts = [
            element("title", f"sayso: {title}"),
            element("style", Html(style)),
            element("header", element("h1", title), element("p.dim", self._totals())),
            TraceSummary(self._timeline, self._numbers).draw(),
            *(self._turn(number, turn) for number, turn in enumerate(self._turns, 1)),
        ]
        return HEAD + "\n".join(parts) + "</html>"

    def _totals(self) -> str:
        parts = [f"sayso conversation {self._timeline.id}"]
        if entries := self._timeline.entries:
            parts.append(f"{datetime.fromtimestamp(entries[0].at):%Y-%m-%d %H:%M}")
        parts += [counted(len(self._turns), "turn"), counted(len(self._calls), "tool call")]
        return " · ".join([*parts, describe_usage(self._timeline.usage)])

    def _turn(self, number: int, entries: list[TimedEvent | TracedCall]) -> Html:
        times = [t for entry in entries for _, *ends in facts.spans(entry) for t in ends] or [0.0]
        self._turn_start, self._turn_seconds = min(times), max(max(times) - min(times), 0.001)
        heading = element("h2", f"Turn {number} ", element("small", duration(self._turn_seconds)))
        ending = element("div.ending", *_ending(entries), id=f"end-{number}")
        return element("section.turn", heading, *self._rows(entries), ending)

    def _rows(self, entries: list[TimedEvent | TracedCall]) -> list[Html]:
        context: list[Html] = []  # what sayso sent beside the prompts is folded into one row
        rows: list[Html] = []
        for entry in entries:
            if isinstance(entry, TracedCall):
                rows.append(self._call(entry))
                continue
            match event := entry.event:
                case Prefix():
                    tools = ", ".join(tool.name for tool in event.tools)
                    context.append(field("system prompt and tools", f"{event.system}\n\n{tools}"))
                case UserMessage(label=""):
                    rows.append(element("blockquote", event.text))
                case UserMessage():
                    context.append(field(event.label.replace("_", " "), event.text))
                case AssistantMessage():
                    rows.append(self._reply(entry, event))
                case Spent() | TurnEnded():
                    pass
                case _:
                    rows.append(element("p.notice", _in_words(event)))
        if context:
            title = element("summary", f"Context for the model: {counted(len(context), 'part')}")
            rows.insert(0, element("details.context", title, *context))
        return rows

    def _reply(self, entry: TimedEvent, reply: AssistantMessage) -> Html:
        tokens = f"{reply.usage.input_tokens:,} in, {reply.usage.output_tokens:,} out"
        name = f"{reply.model} · {tokens}" if reply.model else "sayso"
        about = element("span.dim", name, title=describe_usage(reply.usage))
        line = self._line("", about, reply.duration_ms / 1000, entry)
        text = [element("p.said", reply.text.strip())] if reply.text.strip() else []
        return element("div.reply", element("div.line", *line), *text)

    def _call(self, traced: TracedCall) -> Html:
        number, problem = self._numbers[traced], facts.failure(traced)
        about: list[str] = [element("code", describe_call(traced.call, 160))]
        about += [" ", badge(problem)] if problem else []
        if traced.waited_seconds >= 0.05:
            about += [
                " ",
                badge(f"waited {duration(traced.waited_seconds)} for approval", "waited"),
            ]
        about += [" ", element("small", facts.decision(traced))]
        line = self._line(f"#{number}", element("span", *about), facts.run_seconds(traced), traced)
        parts = [element("details", element("summary.line", *line), *_call_fields(traced))]
        if problem and (text := facts.failure_text(traced)):
            last_lines = text[-1000:].splitlines()[-SHOWN_ERROR_LINES:]
            parts.append(element("pre.error", "\n".join(last_lines)))
        parts += map(_change, facts.file_changes(traced))
        if traced.sub_agent:
            rows = self._rows(traced.sub_agent.entries)
            parts.append(element("div.sub-agent", element("h3", "Sub-agent"), *rows))
        return element("div.call" + ".bad" * bool(problem), *parts, id=f"call-{number}")

    def _line(
        self, mark: str, about: Html, seconds: float, entry: TimedEvent | TracedCall
    ) -> list[Html]:
        bars = []
        for span in facts.spans(entry):
            left = min(0.99, (span.start - self._turn_start) / self._turn_seconds)
            width = (span.end - span.start) / self._turn_seconds
            bars.append(element(f"i.{span.use}", style=f"left:{left:.2%};width:{width:.2%}"))
        took = element("time", duration(seconds))
        return [element("b.dim", mark), about, took, element("span.track", *bars)]


def _in_words(event: Stored) -> str:
    match event:
        case Notice():
            return event.text
        case Compacted():
            return f"The earlier conversation was shortened. {event.summary}"
        case Rewound(kept_turns=None):
            return f"Rewound the files by {counted(len(event.undone_turns), 'turn')}."
        case Rewound(kept_turns=int(kept)):
            files = ", with its files" if event.undone_turns else ""
            return f"Rewound the conversation{files}: it keeps {counted(kept, 'turn')}."
    return f"{event.type.replace('_', ' ').capitalize()}."


def _ending(entries: list[TimedEvent | TracedCall]) -> list[str]:
    problem = facts.turn_problem(entries)
    if not (ended := facts.turn_end(entries)):
        why = " The log ends here: sayso stopped during this turn, or is still in it."
        return [badge(problem), why] if problem else []
    text = "\n".join(filter(None, (ended.reason, ended.receipt)))
    return [badge(ended.status, "bad" if problem else "good"), f" {text}"]


def _call_fields(traced: TracedCall) -> list[Html]:
    fields = list(traced.call.arguments.items())
    if approval := traced.approval:
        fields += [("why it asked", approval.detail), ("what was shown", approval.preview)]
    if traced.answer and traced.answer.message:
        fields.append(("your answer", traced.answer.message))
    fields += [pair for pair in traced.fields.items() if pair[0] not in ("image", "diff")]
    return [field(name, value) for name, value in fields if value != ""]


def _change(change: facts.CallChange) -> Html:
    about = element("code", change.path), " ", badge(change.summary, "edit")
    if not change.diff:
        return element("div.change", *about)
    lines = change.diff.rstrip("\n").split("\n")
    lines = lines[2:] if lines[0].startswith("--- ") and len(lines) > 2 else lines
    tags = {"+": "ins", "-": "del", "@": "span.dim"}
    diff = element("pre.diff", *(element(tags.get(line[:1], "span"), line) for line in lines))
    title = element("summary", *about)
    is_open = {"open": ""} if lines[0].startswith("@@") and len(lines) <= OPEN_DIFF_LINES else {}
    return element("details.change", title, diff, **is_open)
