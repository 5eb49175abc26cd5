"""The top of the trace page: what failed, what changed, and where the time went."""

from collections import defaultdict

from sayso.ui.text import describe_call
from sayso.ui.trace import facts
from sayso.ui.trace.markup import Html, badge, duration, element
from sayso.ui.trace.timeline import Timeline, TracedCall

TIME_LABELS = {"model": "Model", "tools": "Tools", "approval": "Waiting for approval"}
SUMMARY_ROWS, SLOWEST_CALLS = 12, 3


class TraceSummary:
    """Three cards, which link to the calls by their numbers."""

    def __init__(self, timeline: Timeline, numbers: dict[TracedCall, int]) -> None:
        self._timeline, self._numbers = timeline, numbers
        self._calls, self._turns = list(numbers), facts.turns_of(timeline)

    def draw(self) -> Html:
        return element("div.summary", self._failures(), self._changes(), self._time())

    def _link(self, traced: TracedCall, text: str = "") -> Html:
        number = self._numbers[traced]
        return element("a", f"#{number} {text}".strip(), href=f"#call-{number}")

    def _failures(self) -> Html:
        rows = [
            element("li", badge(problem), " ", element("a", f"Turn {n}", href=f"#end-{n}"))
            for n, turn in enumerate(self._turns, 1)
            if (problem := facts.turn_problem(turn))
        ]
        rows += [
            element("li", badge(problem), " ", self._link(traced, describe_call(traced.call, 50)))
            for traced in self._calls
            if (problem := facts.failure(traced))
        ]
        return _card("Failed", rows, "Nothing failed.")

    def _changes(self) -> Html:
        links: dict[str, list[str]] = defaultdict(list)
        for traced in self._calls:
            for change in facts.file_changes(traced):
                links[change.path] += [" ", self._link(traced)]
        rows = [element("li", element("code", path), *links[path]) for path in sorted(links)]
        return _card("Changed", rows, "No change to a file is recorded.")

    def _time(self) -> Html:
        seconds = facts.time_spent(self._timeline)
        total = sum(seconds.values())
        uses = sorted(filter(seconds.get, seconds), key=lambda use: -seconds[use])
        shares = [element(f"i.{use}", style=f"width:{seconds[use] / total:.2%}") for use in uses]
        rows = [
            element("li", element(f"i.key.{use}"), f"{TIME_LABELS[use]} {duration(seconds[use])}")
            for use in uses
        ]
        slowest = sorted(self._calls, key=facts.run_seconds, reverse=True)[:SLOWEST_CALLS]
        rows += [
            element(
                "li", f"{duration(facts.run_seconds(t))} ", self._link(t, describe_call(t.call, 40))
            )
            for t in slowest
            if facts.run_seconds(t) >= max(1, total / 20)
        ]
        heading = element("h2", f"Time: {duration(total)}")
        return element("section", heading, element("div.shares", *shares), element("ul", *rows))


def _card(title: str, rows: list[Html], if_empty: str) -> Html:
    parts = [element("ul", *rows[:SUMMARY_ROWS]) if rows else element("p.dim", if_empty)]
    if rest := rows[SUMMARY_ROWS:]:
        more = element("summary", f"and {len(rest):,} more")
        parts.append(element("details", more, element("ul", *rest)))
    return element("section", element("h2", f"{title}: {len(rows):,}"), *parts)
