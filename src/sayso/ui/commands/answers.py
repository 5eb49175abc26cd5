"""Commands about what is on the screen, which add nothing to the conversation."""

import base64
import os
from argparse import Namespace

from sayso.events import AssistantMessage, Event, Message, Notice, Spent, UserMessage
from sayso.models.base import Request
from sayso.protocol import UsageError
from sayso.ui import clipboard
from sayso.ui.context import Context
from sayso.ui.text import counted

SIDE_NOTE = "A side question. Answer it briefly from what you already know, and call no tool."
NO_ANSWER = "That needs a tool, and a side question has none. Ask it as an ordinary message."


async def side_question(context: Context, arguments: Namespace) -> int:
    if not (question := " ".join(arguments.question).strip()):
        raise UsageError("Put a question after it, as in: /btw what does that flag do?")
    conversation, prefix = context.agent.conversation, context.agent.conversation.prefix
    messages = [*_without_open_calls(conversation.messages), UserMessage(SIDE_NOTE, "note")]
    # With the conversation's own prefix, the provider's cache serves most of the request.
    request = Request(
        prefix.system if prefix else SIDE_NOTE,
        [*messages, UserMessage(question)],
        prefix.tools if prefix else (),
        conversation.id,
    )

    def show_notices(event: Event) -> None:
        if isinstance(event, Notice):
            context.frontend.note(event.text)

    reply = await context.agent.model.reply(request, show_notices)
    if prefix:
        conversation.record(Spent(reply.usage, "side question"))
    context.frontend.say_reply(reply.text.strip() or NO_ANSWER)
    return 0


def _without_open_calls(messages: list[Message]) -> list[Message]:
    """In mid-turn, the last reply's calls may have no results yet."""
    last = messages[-1] if messages else None
    return messages[:-1] if isinstance(last, AssistantMessage) and last.calls else messages


async def copy(context: Context, arguments: Namespace) -> int:
    replies = (
        m for m in reversed(context.agent.conversation.messages) if isinstance(m, AssistantMessage)
    )
    if not (answer := next((reply.text.strip() for reply in replies if reply.text.strip()), "")):
        raise UsageError("There is no answer to copy yet.")
    size = counted(len(answer.splitlines()), "line")
    # Over SSH, a program would copy to the other machine's clipboard.
    if "SSH_TTY" not in os.environ and await clipboard.copy_text(answer):
        context.frontend.note(f"Copied the last answer: {size}.")
    elif os.isatty(1):
        encoded = base64.b64encode(answer.encode(errors="replace")).decode()
        print(f"\x1b]52;c;{encoded}\a", end="", flush=True)
        context.frontend.note(f"Copied the last answer, if the terminal allows OSC 52: {size}.")
    else:
        raise UsageError("Nothing here can copy. Install wl-copy, xclip or xsel.")
    return 0


async def expand(context: Context, arguments: Namespace) -> int:
    context.frontend.expand()
    return 0
