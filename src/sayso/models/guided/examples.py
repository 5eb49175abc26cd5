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
        "Cosa dice todo.md? Poi lancia make.",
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
    WorkedExchange("¿Qué es un byte?", [], "Un grupo de ocho bits."),
    WorkedExchange(
        "How long is our mail timeout?",
        [WorkedCall(SEARCH, {"pattern": "timeout"}, "conf/mail.ini:4:timeout = 45")],
        "It is 45.",
    ),
)


def worked_exchanges(tools: Sequence[ToolSpec]) -> Iterator[WorkedExchange]:
    """Those that use only these tools."""
    names = {tool.name for tool in tools}
    return (worked for worked in WORKED if {call.name for call in worked.calls} <= names)
