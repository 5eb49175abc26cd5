"""The audit log, and the rules in force."""

from dataclasses import dataclass
from typing import Literal, NotRequired, TypedDict

from sayso.protocol import Effect, Json, Risk
from sayso.protocol.operations.base import Operation

# The policy's effect, the user's answer, or "rejected" for a call that never reached the policy.
Decision = Literal["allow", "ask", "deny", "approved", "declined", "rejected"]
RAN: tuple[Decision, ...] = ("allow", "approved")


class AuditRecord(TypedDict):
    """One line of the audit log, as it is stored."""

    tool: str
    args: Json
    conversation: str
    turn: str
    call: str
    risk: Risk | None
    decision: Decision
    rule: str
    result: Json
    duration_ms: int
    time: str
    changed: NotRequired[list[str]]  # paths; older records lack it
    format: int


class AuditMatches(TypedDict):
    entries: list[AuditRecord]  # the oldest first
    total: int


@dataclass(frozen=True)
class SearchAudit(Operation[AuditMatches]):
    """The `last` entries that pass every filter, and how many pass in all."""

    route = "audit"
    tool: str = ""
    decision: str = ""
    conversation: str = ""
    containing: str = ""
    last: int | None = None


class ListedRule(TypedDict):
    effect: Effect
    text: str
    source: str
    saved: int | None  # the number by which a saved rule is removed


class RuleList(TypedDict):
    rules: list[ListedRule]


@dataclass(frozen=True)
class ListRules(Operation[RuleList]):
    route = "permissions"


class RemovedRule(TypedDict):
    removed: str


@dataclass(frozen=True)
class RemoveRule(Operation[RemovedRule]):
    """Remove a saved rule, given by its number or its text."""

    route = "remove_rule"
    rule: str


class FolderList(TypedDict):
    added: list[str]


@dataclass(frozen=True)
class AddFolder(Operation[FolderList]):
    """Work in one more folder, for as long as the server runs. With no path, only list them."""

    route = "add_folder"
    path: str = ""
