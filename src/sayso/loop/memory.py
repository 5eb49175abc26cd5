"""The agent's side of memory: what the model has had of it, and what a turn adds to it."""

import asyncio
from collections.abc import Iterable
from contextlib import suppress

from sayso.client.tools import ServerError
from sayso.events import Message, ToolResult, TurnEnded, UserMessage
from sayso.loop.turn import Turn
from sayso.protocol import Refusal
from sayso.protocol.operations.memory import AddSummary
from sayso.protocol.result_fields import RECALLED, REMEMBERED

SUMMARY_SECONDS = 0.5  # a summary is not worth a longer wait
SENT_CHARACTERS = 4000


def memory_in(messages: Iterable[Message]) -> tuple[str, ...]:
    """As Markdown. It is read off the messages, so it holds after a resume or a compaction."""
    known = []
    for message in messages:
        match message:
            case UserMessage(label="memory"):
                known.append(message.text)
            case ToolResult() if REMEMBERED in message.result:
                known.append(f"- {message.result[REMEMBERED]}")
            case ToolResult() if RECALLED in message.result:
                known.append(str(message.result[RECALLED]))
    return tuple(known)


async def leave_summary(turn: Turn, request: str, ended: TurnEnded) -> None:
    """Tell the server what the turn already knows. No model is asked, and the answer is out."""
    if not (turn.settings.summaries and turn.steps and ended.status in ("done", "blocked")):
        return
    with suppress(TimeoutError, ServerError, Refusal):
        async with asyncio.timeout(SUMMARY_SECONDS):
            answer = ended.answer or ended.reason
            if (draft := turn.client.server.draft) and turn.changed:
                answer = f"(In draft {draft.id}, which may not have been applied.) {answer}"
            summary = AddSummary(request[:SENT_CHARACTERS], answer[:SENT_CHARACTERS], turn.changed)
            await turn.client.ask(summary, turn.caller)
