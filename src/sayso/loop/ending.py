"""However a turn's work ends, the turn's last event says how."""

import asyncio

from sayso.events import AssistantMessage, TurnEnded, TurnStatus
from sayso.loop.guards import Blocked
from sayso.loop.receipt import receipt
from sayso.loop.role import Work
from sayso.loop.turn import Turn
from sayso.protocol import SaysoError, UsageError


async def take_turn(work: Work, turn: Turn, prompt: str) -> TurnEnded:
    status: TurnStatus
    answer = reason = ""
    try:
        try:
            answer = await work(turn, prompt)
            status = "blocked" if turn.unapproved else "done"
        except SaysoError as error:
            status, reason = _status_of(error), str(error)
        if status == "blocked":
            reason = " ".join([reason, "\n".join(turn.unapproved)]).strip()
        changes = await receipt(turn) if turn.role.gives_receipt else ""
    except asyncio.CancelledError:
        if seen := "".join(turn.reply_so_far).strip():
            turn.emit(AssistantMessage(f"{seen} [interrupted]"))  # so that "go on" has a meaning
        _end(turn, "interrupted", reason="The turn was interrupted.")
        raise
    return _end(turn, status, answer, reason, changes)


def _status_of(error: SaysoError) -> TurnStatus:
    if isinstance(error, Blocked):
        return "blocked"
    return "misconfigured" if isinstance(error, UsageError) else "failed"


def _end(
    turn: Turn, status: TurnStatus, answer: str = "", reason: str = "", changes: str = ""
) -> TurnEnded:
    for result in turn.conversation.missing_results(reason):
        turn.emit(result)
    ended = TurnEnded(status, answer, reason, turn.steps, turn.usage, changes)
    turn.emit(ended)
    return ended
