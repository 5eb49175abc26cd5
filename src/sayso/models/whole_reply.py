"""Asks until there is a whole reply. Half an answer, or a garbled call, is never the answer."""

from collections.abc import Awaitable, Callable
from dataclasses import replace
from typing import NamedTuple

from sayso.events import AssistantMessage, Emit, Notice, Spent, UserMessage
from sayso.models.apis.encoding import content_of
from sayso.models.apis.text_calls import stray_call
from sayso.models.base import ContextOverflow, ModelError, Request
from sayso.providers import Dialect

MAX_CONTINUATIONS, MAX_STRAY_CALLS = 3, 2
GO_ON = "Your reply was cut off. Go on from exactly where it stopped, and repeat nothing."
STRAY_CALL = (
    "Your reply had a tool call that is malformed or is among other words, so nothing ran. "
    "If you meant to make it, send the whole call and nothing else. If you were only showing it, "
    "answer again with it in a code fence."
)


class Attempted(NamedTuple):
    """What one request gave, and why the model stopped."""

    message: AssistantMessage
    ending: str


async def whole_reply(
    attempt: Callable[[Request, Emit], Awaitable[Attempted]], request: Request, emit: Emit
) -> AssistantMessage:
    """The exchanges that repair a reply stay out of the history, and their cost is counted."""
    asked, begun = request, ""
    empties = continuations = strays = 0
    while True:
        message, ending = await attempt(asked, emit)
        name, text = message.model, begun + message.text
        is_cut = ending in ("length", "pause", "overflow", "content_filter")
        is_empty = not message.text.strip()
        if message.calls or not (is_cut or is_empty or _has_stray_call(text, request, strays)):
            # Its reasoning belongs to a request that the history will not hold.
            return replace(message, text=text, private={}) if begun else message

        emit(Spent(message.usage, "an empty reply" if is_empty else "an unfinished reply"))
        if ending == "overflow":
            raise ContextOverflow(f"{name} had no room left to reply.")
        if ending == "content_filter":
            raise ModelError(
                f"The provider's content filter stopped the reply of {name}. "
                "Try other words, or /clear if it stops again."
            )
        if is_empty:
            if ending == "length":
                raise ModelError(
                    f"{name} reached its output limit while it thought, and sent an empty reply. "
                    "Lower --reasoning-effort, or ask for less at once."
                )
            if (empties := empties + 1) > 1:
                raise ModelError(f"{name} sent an empty reply. Try other words.")
            emit(Notice(f"{name} sent an empty reply. Asking once more."))
        elif is_cut:
            if (continuations := continuations + 1) > MAX_CONTINUATIONS:
                raise ModelError(
                    f"{name} was cut off at its output limit {continuations} times, so the answer "
                    "is not whole. Ask for less at once, or for the answer in a file."
                )
            if ending == "length":
                emit(Notice(f"{name} was cut off at its output limit. Asking it to go on."))
            asked, begun = _followed_by(request, text, GO_ON), text
        else:
            if (strays := strays + 1) > MAX_STRAY_CALLS:
                raise ModelError(
                    f"{name} keeps writing malformed calls. Try SAYSO_TOOL_CALLS=guided, "
                    "or a model that is made for tools."
                )
            emit(Notice(f"{name} wrote a call that cannot run. Asking again."))
            asked, begun = _followed_by(request, text, STRAY_CALL), ""


def _has_stray_call(text: str, request: Request, times_asked: int) -> bool:
    """A call that is quoted from a file is text. So is a fenced one that the model stands by."""
    if not (request.tools and (call := stray_call(text, request.tools))):
        return False
    if times_asked and call.endswith("```"):
        return False
    given = (m for m in request.messages if not isinstance(m, AssistantMessage))
    quoted = call.removesuffix("```").strip()
    return not any(quoted in content_of(m, Dialect(images=False))[0] for m in given)


def _followed_by(request: Request, text: str, nudge: str) -> Request:
    added = AssistantMessage(text), UserMessage(nudge, "nudge")
    return replace(request, messages=[*request.messages, *added])
