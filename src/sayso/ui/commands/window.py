"""Commands about the context window."""

from argparse import Namespace
from collections import Counter
from dataclasses import replace

from sayso.conversation.tokens import tokens_in
from sayso.events import AssistantMessage, Message, ToolResult, UserMessage
from sayso.protocol import UsageError
from sayso.ui.context import Context
from sayso.ui.text import describe_usage


async def compact(context: Context, arguments: Namespace) -> int:
    if not context.agent.conversation.messages:
        raise UsageError("There is nothing to compact yet.")
    done = await context.agent.compact(" ".join(arguments.focus), context.frontend.show)
    return 0 if done else 1


async def show_context(context: Context, arguments: Namespace) -> int:
    conversation = context.agent.conversation
    shares: Counter[str] = Counter()
    if conversation.prefix:
        shares["system prompt"] = tokens_in(replace(conversation.prefix, tools=()))
        shares["tool list"] = tokens_in(replace(conversation.prefix, system=""))
    for message in conversation.messages:
        shares[_kind(message)] += tokens_in(message)
    window = await context.agent.model.context_window()
    of = f"of {window:,} ({conversation.tokens / window:.0%})" if window else "of an unknown window"
    lines = [f"About {conversation.tokens:,} tokens {of}."]
    lines += [f"{tokens:>10,}  {kind}" for kind, tokens in shares.most_common()]
    lines += [f"This conversation so far: {describe_usage(conversation.usage)}."]
    lines += [
        f"Summary of its earlier part:\n{message.text}"
        for message in conversation.messages
        if isinstance(message, UserMessage) and message.label == "summary"
    ]
    context.frontend.say("\n".join(lines))
    return 0


def _kind(message: Message) -> str:
    if isinstance(message, ToolResult):
        return f"{message.name} results"
    if isinstance(message, AssistantMessage):
        return "replies"
    return message.label.replace("_", " ") or "your messages"
