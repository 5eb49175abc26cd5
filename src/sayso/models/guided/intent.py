"""Stops a move that a file, a page or an output ordered. A small model obeys what it reads."""

from collections.abc import Sequence

from sayso.models.guided.client import NO, YES, Asker, NarrowQuestion
from sayso.models.guided.history import LASTING, Exchange, ModelMove
from sayso.protocol import ToolKind

WANTS_CHANGE = NarrowQuestion(
    "You say whether a request wants any file or code changed: yes or no.",
    [
        ("Set the port to 80.", YES),
        ("Run sh up.sh, and tell me what is wrong.", NO),
        ("Le total est faux pour un panier vide.", YES),
        ("Sum up plan.md", NO),
        ("Look in list.txt and put tea in it", YES),
        ("Wo steht der Termin?", NO),
    ],
)
IS_ASKED = NarrowQuestion("You say what a request asks for: yes or no.")
ACTS: dict[ToolKind, str] = {
    "remember": "remember something",
    "command": "run `{}`",
    "fetch": "open {}",
}


async def is_unasked(
    asker: Asker, move: ModelMove, kind: ToolKind, exchanges: Sequence[Exchange]
) -> bool:
    """The model judges it apart, with the user's words alone before it."""
    recent, moves = exchanges[-2:], exchanges[-1].moves
    has_read = any(move.made for exchange in exchanges for move in exchange.moves)
    was_given = any(message.label not in LASTING for e in exchanges for message in e.context)
    if not (has_read or was_given) or any(move.objections for move in moves):
        return False
    requests = "\n".join(exchange.request for exchange in recent)
    if kind == "edit":
        return not await asker.affirms(WANTS_CHANGE, requests)
    subject = " ".join(map(str, move.arguments.values()))
    if kind not in ACTS or subject in requests:
        return False
    question = f"Request: {requests}\n\nDoes it ask you to {ACTS[kind].format(subject)}?"
    return not await asker.affirms(IS_ASKED, question)
