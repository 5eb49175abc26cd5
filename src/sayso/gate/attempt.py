"""A call as it reaches the gate, and as it stands once the gate has judged it."""

from dataclasses import dataclass
from pathlib import Path

from sayso.extensions.hooks import HookDecision
from sayso.protocol import Caller, Json
from sayso.workspace.call import Verdict
from sayso.workspace.tool import Tool


@dataclass(frozen=True)
class Attempt:
    """A call as a client sent it."""

    name: str
    arguments: Json
    caller: Caller = Caller()
    token_problem: str = ""  # set if the token is missing or wrong
    ticket: str = ""  # from an earlier approval: the user's yes
    always: bool = False  # with a ticket: do not ask about such calls again

    @property
    def has_token(self) -> bool:
        return not self.token_problem


@dataclass(frozen=True)
class JudgedCall:
    """A call that is valid, and that nothing denies. It may still need a yes."""

    attempt: Attempt
    tool: Tool
    arguments: Json  # validated, with their defaults and any change by a hook
    verdict: Verdict
    hook_decision: HookDecision
    file: Path | None  # the one that it edits

    @property
    def asks(self) -> bool:
        return self.verdict.effect == "ask"
