"""The values that pass between the gate, the policy and a tool."""

from collections.abc import Awaitable, Callable
from dataclasses import dataclass
from typing import Literal

from sayso.protocol import Caller, Decider, Effect, Json
from sayso.workspace.workspace import Workspace

# What a command may change.
SandboxLevel = Literal[
    "read-only",  # nothing
    "throwaway",  # the workspace, but nothing is kept
    "workspace",
    "local-git",  # the workspace, and .git only by the git that the server runs for it
    "git",  # the workspace and .git
    "none",  # anything at all: there is no sandbox
]
Output = Callable[[str], Awaitable[None]]


async def discard(text: str) -> None:
    """The output of a call that nobody watches."""


@dataclass(frozen=True)
class Verdict:
    """What the policy says of one call."""

    effect: Effect
    rule: str  # what decided: a rule and its file, or a mode
    reason: str = ""  # in words for the user and the model
    writes: bool = False  # whether it can change the workspace, and so needs a checkpoint
    sandbox_level: SandboxLevel = "workspace"
    always: tuple[str, ...] = ()  # the narrow allow rules that an "always" would save
    decided_by: Decider = "rule"  # `rule` in a form that code can test
    hosts: tuple[str, ...] = ()  # those that a yes lets a command reach, as no rule does
    is_routine_edit: bool = False  # it asks only as every edit does in `ask` mode


@dataclass(frozen=True)
class Call:
    """A tool gets this by taking a `call: Call`, which stays out of its schema."""

    workspace: Workspace
    caller: Caller = Caller()
    sandbox_level: SandboxLevel = "workspace"
    output: Output = discard  # shows text to the caller while the tool runs
    hosts: tuple[str, ...] = ()  # those that the user approved for this command


@dataclass(frozen=True)
class Proposal:
    """A change that is worked out but not made. A tool returns one so that it can be previewed."""

    preview: str
    apply: Callable[[], Json]
    follow_up: Callable[[], Awaitable[Json]] | None = None  # adds to the result, after any hooks


class ToolError(Exception):
    """A tool's own failure. It goes to the model as data, so it says how to get the call right."""

    def __init__(self, message: str, **facts: object) -> None:
        super().__init__(message)
        self.result: Json = {"error": message, **facts}
