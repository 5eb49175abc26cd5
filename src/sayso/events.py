"""Everything that happens in a conversation. The log stores these; every front end draws them."""

from collections.abc import Callable
from dataclasses import dataclass, field
from typing import Literal

from sayso.protocol import Approval, Json, ToolKind, ToolSpec
from sayso.protocol.labels import Label
from sayso.protocol.results import command_failed


@dataclass(frozen=True)
class ToolCall:
    id: str
    name: str
    arguments: Json
    problem: str = ""  # why it must not run, such as arguments that were cut off
    kind: ToolKind = field(default="other", compare=False)  # of the tool; the loop fills it in
    is_check: bool = False  # sayso runs it after the answer; the model did not ask for it


@dataclass(frozen=True)
class Usage:
    """What requests to a model used, and cost."""

    input_tokens: int = 0  # the cached ones included
    output_tokens: int = 0
    cached_tokens: int = 0
    cost_usd: float | None = 0.0  # None when the price is unknown

    def __add__(self, other: "Usage") -> "Usage":
        unknown = self.cost_usd is None or other.cost_usd is None
        return Usage(
            self.input_tokens + other.input_tokens,
            self.output_tokens + other.output_tokens,
            self.cached_tokens + other.cached_tokens,
            None if unknown else (self.cost_usd or 0) + (other.cost_usd or 0),
        )


@dataclass(frozen=True)
class Prefix:
    """The system prompt and tool list, fixed for the conversation so that prompt caches hit."""

    system: str
    tools: tuple[ToolSpec, ...]
    type: Literal["prefix"] = "prefix"


@dataclass(frozen=True)
class UserMessage:
    """What the user typed or, with a label, context that sayso adds on their side."""

    text: str
    label: Label = ""
    image: Json | None = None  # {"media_type", "data"}, the data in base64
    turn: str = field(default="", compare=False)  # of a prompt: as undo and the audit log name it
    model: str = field(default="", compare=False)  # of a prompt: as the user named it, if they did
    mode: str = field(default="", compare=False)  # of a prompt
    draft: str = field(default="", compare=False)  # of a prompt: the one that it is worked on in
    type: Literal["user"] = "user"


@dataclass(frozen=True)
class AssistantMessage:
    text: str = ""
    calls: tuple[ToolCall, ...] = ()
    usage: Usage = Usage()
    model: str = ""  # empty when no model was asked
    origin: str = ""  # the model and host that `private` may go back to; only ever compared
    private: Json = field(default_factory=dict)  # reasoning fields and the like
    duration_ms: int = 0
    provider: str = ""  # its row in the provider table; empty for any other server
    type: Literal["assistant"] = "assistant"


@dataclass(frozen=True)
class CallStarted:
    call: ToolCall
    type: Literal["call_started"] = "call_started"


@dataclass(frozen=True)
class Answer:
    """The user's answer to an approval. "nobody" means that there was no one to ask."""

    choice: Literal["yes", "conversation", "always", "no", "nobody"]
    message: str = ""  # for the model, with a no

    @property
    def approves(self) -> bool:
        return self.choice in ("yes", "conversation", "always")


@dataclass(frozen=True)
class ApprovalAsked:
    call: ToolCall
    approval: Approval
    type: Literal["approval_asked"] = "approval_asked"


@dataclass(frozen=True)
class ApprovalAnswered:
    call_id: str
    answer: Answer
    type: Literal["approval_answered"] = "approval_answered"


ResultStatus = Literal["ok", "failed", "denied", "refused", "not_run", "unknown"]


@dataclass(frozen=True)
class ToolResult:
    """A call's outcome. Every status but "ok" has `result["error"]`."""

    call_id: str
    name: str
    result: Json
    status: ResultStatus = "ok"
    duration_ms: int = 0
    type: Literal["tool_result"] = "tool_result"

    @property
    def has_failed(self) -> bool:
        """It ran and went wrong. A command that exits with an error still has the status "ok"."""
        return self.status == "failed" or command_failed(self.result)


@dataclass(frozen=True)
class Compacted:
    """The first `count` messages lost their long tool output or, with a summary, gave way to it."""

    count: int
    summary: str = ""
    kept: str = ""  # goes with the summary: what must not depend on how good that is
    type: Literal["compacted"] = "compacted"


@dataclass(frozen=True)
class PromptDropped:
    """The last prompt and its context were too long for the model, and are not sent again."""

    type: Literal["prompt_dropped"] = "prompt_dropped"


@dataclass(frozen=True)
class Rewound:
    """The user went back to before an earlier prompt. The log keeps what came after it."""

    kept_turns: int | None  # None if the conversation stayed, and only files went back
    undone_turns: tuple[str, ...] = ()  # the ids of those whose changes were taken back
    type: Literal["rewound"] = "rewound"


@dataclass(frozen=True)
class RewindCancelled:
    """The user took the last rewind back."""

    type: Literal["rewind_cancelled"] = "rewind_cancelled"


@dataclass(frozen=True)
class Notice:
    """Something the user should know, such as a retry. The model does not see it."""

    text: str
    type: Literal["notice"] = "notice"


TurnStatus = Literal["done", "failed", "misconfigured", "blocked", "interrupted"]
Limit = Literal["", "steps", "cost", "answer_format"]


@dataclass(frozen=True)
class TurnEnded:
    """The last event of every turn: how it ended, and what it changed and used."""

    status: TurnStatus
    answer: str = ""
    reason: str = ""  # for every status but "done"
    steps: int = 0
    usage: Usage = Usage()
    receipt: str = ""  # the files that changed, and whether a check ran since
    limit: Limit = ""  # which one blocked it, if one did
    changed: tuple[str, ...] = ()  # paths; not looked up for a turn that was interrupted
    refused: tuple[ToolCall, ...] = ()  # by a rule or by the user; a sub-agent's too
    duration_ms: int = field(default=0, compare=False)
    model_ms: int = field(default=0, compare=False)  # the part of it spent on its own replies
    draft: str = ""  # the one that its changes are in
    type: Literal["turn_ended"] = "turn_ended"


@dataclass(frozen=True)
class Spent:
    """Tokens used outside the conversation's own replies, such as by a sub-agent."""

    usage: Usage
    purpose: str
    type: Literal["spent"] = "spent"


@dataclass(frozen=True)
class TextDelta:
    text: str
    type: Literal["text_delta"] = "text_delta"


@dataclass(frozen=True)
class ThinkingDelta:
    """A piece of the model's reasoning, or of its summary. It is no part of the answer."""

    text: str
    type: Literal["thinking_delta"] = "thinking_delta"


@dataclass(frozen=True)
class OutputDelta:
    call_id: str
    text: str
    type: Literal["output_delta"] = "output_delta"


@dataclass(frozen=True)
class Waiting:
    """What sayso is busy with. With a total, it is drawn as a progress bar, in bytes."""

    what: str
    done: int = 0
    total: int = 0
    seconds_left: int = 0  # of a countdown
    type: Literal["waiting"] = "waiting"


Message = UserMessage | AssistantMessage | ToolResult
Stored = (
    Message
    | Prefix
    | CallStarted
    | ApprovalAsked
    | ApprovalAnswered
    | Compacted
    | PromptDropped
    | Rewound
    | RewindCancelled
    | Notice
    | Spent
    | TurnEnded
)
TransientEvent = TextDelta | ThinkingDelta | OutputDelta | Waiting  # shown, never stored
Event = Stored | TransientEvent
Emit = Callable[[Event], None]


def ignore(event: Event) -> None:
    """Where events go when nobody listens."""
