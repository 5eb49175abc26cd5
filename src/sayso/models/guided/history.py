"""A conversation as a small model has it: requests, each with the moves that were made for it."""

from collections.abc import Sequence
from dataclasses import dataclass, field

from sayso.events import AssistantMessage, Message, ToolCall, ToolResult, UserMessage
from sayso.protocol import Json
from sayso.protocol.labels import Label

MOVE = "move"  # in a reply's `private`: the model's call, where it differs from the real one
CONTINUES = "continues"  # there too: the reply is one more call for the move before
UNSHOWN: tuple[Label, ...] = ("environment", "skills", "mcp", "nudge")
LASTING = ("instructions", "memory", "summary")  # context that stays when its exchange is dropped


@dataclass
class ModelMove:
    """One call that the model chose, and the real calls that it came to."""

    name: str
    arguments: Json
    made: list[tuple[ToolCall, ToolResult]] = field(default_factory=list)
    objections: list[UserMessage] = field(default_factory=list)  # such as a check's, after it

    @property
    def result(self) -> ToolResult | None:
        return self.made[-1][1] if self.made else None

    def is_like(self, other: "ModelMove") -> bool:
        return (self.name, self.arguments) == (other.name, other.arguments)

    @property
    def changed_a_file(self) -> bool:
        return any(call.kind == "edit" and result.status == "ok" for call, result in self.made)


@dataclass
class Exchange:
    """One request of the user's, and what followed it."""

    request: str
    context: list[UserMessage]  # what sayso put before the request, such as piped input
    moves: list[ModelMove] = field(default_factory=list)


def exchanges_in(messages: Sequence[Message], reply_name: str) -> list[Exchange]:
    """A reply in words counts as a move, under `reply_name`."""
    exchanges: list[Exchange] = []
    context: list[UserMessage] = []
    calls: dict[str, tuple[ToolCall, ModelMove]] = {}
    for message in messages:
        moves = exchanges[-1].moves if exchanges else []
        match message:
            case UserMessage(label=""):
                exchanges.append(Exchange(message.text.strip(), context))
                context = []
            case UserMessage() if message.label not in UNSHOWN:
                context.append(message)
            case AssistantMessage():
                if moves:
                    moves[-1].objections += context
                    context = []
                if not message.calls:
                    moves.append(ModelMove(reply_name, {"text": message.text}))
                for call in message.calls:
                    if not (moves and message.private.get(CONTINUES)):
                        chosen = message.private.get(MOVE) or vars(call)
                        moves.append(ModelMove(chosen["name"], chosen["arguments"]))
                    elif "file_path" in call.arguments.keys() & moves[-1].arguments:
                        # The file that was found takes the place of the one that was guessed.
                        moves[-1].arguments = {"file_path": call.arguments["file_path"]}
                    calls[call.id] = call, moves[-1]
            case ToolResult() if message.call_id in calls:
                call, move = calls[message.call_id]
                move.made.append((call, message))
    if exchanges:
        last = exchanges[-1]
        (last.moves[-1].objections if last.moves else last.context).extend(context)
    return exchanges
