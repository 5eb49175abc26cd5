"""However a turn's work ends, the turn's last event says how."""

import asyncio
import time
from dataclasses import replace

from sayso.events import AssistantMessage, Limit, TurnEnded, TurnStatus
from sayso.loop.guards import Blocked
from sayso.loop.receipt import receipt
from sayso.loop.role import TurnWork
from sayso.loop.turn import Turn
from sayso.protocol import SaysoError, UsageError


async def take_turn(work: TurnWork, turn: Turn, prompt: str) -> TurnEnded:
    status: TurnStatus
    answer = reason = ""
    limit: Limit = ""
    if draft := turn.role.draft:
        task = draft.record.task or prompt
        draft.update(task=task, conversation=turn.conversation.id, status="working")
    try:
        try:
            answer = await work(turn, prompt)
            status = "blocked" if turn.unapproved else "done"
        except SaysoError as error:
            status, reason = _status_of(error), str(error)
            limit = error.limit if isinstance(error, Blocked) else ""
        if status == "blocked":
            reason = " ".join([reason, "\n".join(turn.unapproved)]).strip()
        changes = await receipt(turn) if turn.role.gives_receipt else ""
    except asyncio.CancelledError:
        if seen := "".join(turn.reply_so_far).strip():
            turn.emit(AssistantMessage(f"{seen} [interrupted]"))  # so that "go on" has a meaning
        _end(turn, TurnEnded("interrupted", reason="The turn was interrupted."))
        raise
    return _end(turn, TurnEnded(status, answer, reason, receipt=changes, limit=limit))


def _status_of(error: SaysoError) -> TurnStatus:
    if isinstance(error, Blocked):
        return "blocked"
    return "misconfigured" if isinstance(error, UsageError) else "failed"


def _end(turn: Turn, outcome: TurnEnded) -> TurnEnded:
    for result in turn.conversation.missing_results(outcome.reason):
        turn.emit(result)
    ended = replace(
        outcome,
        steps=turn.steps,
        usage=turn.usage,
        changed=tuple(turn.changed),
        refused=tuple(turn.role.refused),
        duration_ms=round((time.monotonic() - turn.began) * 1000),
        model_ms=turn.model_ms,
        draft=turn.draft_id,
    )
    if draft := turn.role.draft:
        draft.update(status=ended.status, check_passed=turn.check_passed)
    turn.emit(ended)
    return ended
