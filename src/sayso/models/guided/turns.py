"""A conversation as the guided method sees it: requests, each with its calls and its answer."""

from collections.abc import Sequence
from dataclasses import dataclass, field

from sayso.events import AssistantMessage, Message, ToolCall, ToolResult, UserMessage


@dataclass
class Exchange:
    """One request of the user's, with the calls and the answer that it led to."""

    request: str
    context: list[str]  # what sayso put before the request, such as piped input
    made: list[tuple[ToolCall, ToolResult]] = field(default_factory=list)
    answer: str = ""


def exchanges_in(messages: Sequence[Message]) -> list[Exchange]:
    exchanges: list[Exchange] = []
    context: list[str] = []
    calls: dict[str, ToolCall] = {}
    for message in messages:
        match message:
            case UserMessage(label=""):
                exchanges.append(Exchange(message.text.strip(), context))
                context = []
            case UserMessage() if message.label != "environment":
                context.append(message.text)
            case AssistantMessage() if exchanges:
                calls, context = {call.id: call for call in message.calls}, []
                exchanges[-1].answer = message.text
            case ToolResult() if message.call_id in calls:
                exchanges[-1].made.append((calls[message.call_id], message))
    return exchanges
