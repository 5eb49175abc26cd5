"""What the agent asks of the server in the course of a turn."""

from dataclasses import dataclass
from typing import Literal, NotRequired, TypedDict

from sayso.protocol import Effect, Json, Mode
from sayso.protocol.labels import Label
from sayso.protocol.operations.base import Nothing, Operation

Trigger = Literal["manual", "auto"]  # of a compaction
Decliner = Literal["the user", "nobody was there to ask"]


class ContextPart(TypedDict):
    """Text that goes to the model beside a prompt."""

    label: Label
    text: str
    image: NotRequired[Json | None]


class Briefing(TypedDict):
    """What goes with a prompt."""

    context: list[ContextPart]  # for the model
    notices: list[str]  # for the user
    stop_hooks: bool
    blocked: NotRequired[str]  # why a hook refuses the prompt


@dataclass(frozen=True)
class Brief(Operation[Briefing]):
    """Run the prompt hooks, and gather the instructions, memory and mentions for a prompt."""

    route = "briefing"
    prompt: str
    first: bool  # the model has had no briefing yet, or compaction has dropped it
    window: int | None = None  # the model's, in tokens
    known: tuple[str, ...] = ()  # the memory that it already has
    compacted: tuple[str, ...] = ()  # and had before, of which its summary may keep some


@dataclass(frozen=True)
class DescribeEnvironment(Operation[ContextPart]):
    """Where the model is: the folder, the machine, git, the mode and the sandbox."""

    route = "environment"


class RoleDefinition(TypedDict):
    """What a sub-agent is told, and how it is held more narrowly than its parent."""

    name: str
    prompt: str
    tools: list[str] | None  # None for all of its parent's
    limits: list[tuple[Effect, str, str]]  # deny and ask rules, each with its source
    model: str  # used if the user has a profile of that name
    max_mode: Mode
    max_steps: int | None
    isolated: bool  # it works in a draft
    notices: list[str]


@dataclass(frozen=True)
class FindRole(Operation[RoleDefinition]):
    route = "role"
    name: str  # Task's `subagent_type`


class Writers(TypedDict):
    writers: list[bool]


@dataclass(frozen=True)
class FindWriters(Operation[Writers]):
    """Which of one reply's calls can change things, and so must not run beside the others."""

    route = "writers"
    calls: list[tuple[str, Json]]


@dataclass(frozen=True)
class Decline(Operation[Nothing]):
    """Audit a no. It is the one answer to an approval that sends no second call."""

    route = "decline"
    name: str
    arguments: Json
    by: Decliner


class Admission(TypedDict):
    """The gate's answer about a call that the agent runs itself."""

    approval: Json | None  # an Approval, if it must wait for a yes
    arguments: Json  # a hook may have changed them
    hooks_said: dict[str, str]  # to be sent back when the call has run


@dataclass(frozen=True)
class AdmitAgentCall(Operation[Admission]):
    """Put a call of one of the agent's own tools to the hooks and the rules, and audit it."""

    route = "admit"
    name: str
    arguments: Json
    ticket: str = ""
    always: bool = False


@dataclass(frozen=True)
class FinishAgentCall(Operation[dict[str, str]]):
    """Run the hooks that follow such a call. The answer joins its result."""

    route = "finish"
    name: str
    arguments: Json
    result: Json
    hooks_said: dict[str, str]


class HookAnswer(TypedDict):
    objection: str  # why it must not stop, or compact. Empty if it may
    notice: str


@dataclass(frozen=True)
class RunStopHooks(Operation[HookAnswer]):
    route = "stop"
    again: bool  # they have objected in this turn already


@dataclass(frozen=True)
class RunCompactionHooks(Operation[HookAnswer]):
    route = "before_summary"
    trigger: Trigger
    focus: str = ""


@dataclass(frozen=True)
class RunEndHooks(Operation[HookAnswer]):
    route = "end"
    reason: Literal["prompt_input_exit", "other"]
