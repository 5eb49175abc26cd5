"""Worked exchanges, which a small model follows far better than it follows instructions."""

from collections.abc import Iterator, Sequence
from typing import NamedTuple

from sayso.models.guided.menu import CHANGE_FILE, OPEN, RUN, SEARCH
from sayso.protocol import Json, ToolSpec


class WorkedCall(NamedTuple):
    name: str
    arguments: Json
    outcome: str


class WorkedExchange(NamedTuple):
    request: str
    calls: Sequence[WorkedCall]
    answer: str


WORKED = (
    WorkedExchange(
        "Orders get the wrong tax. Find out why, and fix it.",
        [
            WorkedCall(SEARCH, {"pattern": "tax"}, "shop/order.py:12:def add_tax(net):"),
            WorkedCall(CHANGE_FILE.name, {"file_path": "shop/order.py"}, "Saved."),
        ],
        "I changed shop/order.py.",
    ),
    WorkedExchange("Who wrote Hamlet?", [], "Shakespeare."),
    WorkedExchange(
        "Riassumi todo.md, poi lancia make.",
        [
            WorkedCall(OPEN, {"file_path": "todo.md"}, "- pay rent"),
            WorkedCall(RUN, {"command": "make"}, "built 2 files"),
        ],
        "Dice di pagare l'affitto. make ha creato 2 file.",
    ),
    WorkedExchange(
        "In site.ini, set the title to Home.",
        [WorkedCall(CHANGE_FILE.name, {"file_path": "site.ini"}, "Saved.")],
        "I changed site.ini.",
    ),
    WorkedExchange(
        "Name the weekday of two days ago, in German.",
        [
            WorkedCall("day_of_week_from_nanotime", {"add_days": -2}, "day_of_week: Sunday"),
            WorkedCall(
                "translate", {"text": "Sunday", "target_language": "German"}, "translated: Sonntag"
            ),
        ],
        "Sonntag.",
    ),
    WorkedExchange("¿Qué es un byte?", [], "Un grupo de ocho bits."),
    WorkedExchange(
        "Is it windy where the fair is held? It is in my notes.",
        [
            WorkedCall(SEARCH, {"pattern": "fair"}, "may.txt:3:Book fair, Turin"),
            WorkedCall("get_weather", {"city": "Turin"}, "wind_kmh: 3"),
        ],
        "No, the wind in Turin is 3 km/h.",
    ),
    WorkedExchange(
        "How many bills in bills.csv are late?",
        [
            WorkedCall(
                SEARCH,
                {"pattern": "late"},
                "bills.csv:4:gas,late\nbills.csv:9:rent,late\nLines found: 2 in bills.csv",
            )
        ],
        "Two are late.",
    ),
)


def worked_exchanges(tools: Sequence[ToolSpec]) -> Iterator[WorkedExchange]:
    """Those that use only these tools."""
    names = {tool.name for tool in tools}
    return (worked for worked in WORKED if {call.name for call in worked.calls} <= names)
