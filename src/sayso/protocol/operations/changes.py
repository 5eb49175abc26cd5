"""What turns changed: showing it, taking it back, and the checks that ran on it."""

from dataclasses import dataclass
from typing import Literal, NotRequired, TypedDict

from sayso.protocol import Json
from sayso.protocol.operations.base import Operation

ChangeKind = Literal["created", "deleted", "modified", "mode"]
CheckKind = Literal["test", "lint"]  # type checks and builds count as lint
# unfinished: stopped at its time-out. hidden: as by `sh -c 'pytest | tail'`.
CheckOutcome = Literal["passed", "failed", "unfinished", "hidden"]


class ChangedPath(TypedDict):
    path: str  # a folder's ends in a slash
    kind: ChangeKind
    at: str
    diff: NotRequired[str]
    reason: NotRequired[str]  # why its contents are not stored


class SkippedPath(TypedDict):
    """A path that an undo or a redo left as it was."""

    path: str
    reason: str


class Changes(TypedDict):
    files: list[ChangedPath]
    uncovered: list[ChangedPath]  # changed, but not stored
    caveats: list[str]  # sentences for the user
    git: NotRequired[list[str]]  # such as "branch main" and "the index"
    commits: NotRequired[dict[str, str]]  # where each that moved is now, as by "branch main"


class RestoreReport(TypedDict, total=False):
    """What an undo or a redo did. With no turn to work on, it holds only `turn`, as None."""

    turn: str | None
    turns: list[str]  # that one, and any others
    conversation: str
    restored: list[ChangedPath]
    git: list[str]
    conflicts: list[SkippedPath]
    copies: str  # a folder with the versions that conflicts kept out of the workspace
    uncovered: list[SkippedPath]
    caveats: list[str]


@dataclass(frozen=True)
class Undo(Operation[RestoreReport]):
    """Take back the last turn that changed files: the caller's conversation's, if it has any."""

    route = "undo"
    stops_with_client = True  # or an undo that is repeated after Ctrl-C would take back two turns
    remind_caller: bool = False  # tell the caller's model too, and not only that turn's
    remind_author: bool = True  # tell the model whose turn it was
    turns: tuple[str, ...] = ()  # these, as one step, in place of the last
    paths: tuple[str, ...] = ()  # only these of the last turn's
    preview: bool = False  # say what would be done


@dataclass(frozen=True)
class Redo(Operation[RestoreReport]):
    """Make the last undone turn's changes again. The fields are as in `Undo`."""

    route = "redo"
    stops_with_client = True
    remind_caller: bool = False
    remind_author: bool = True
    turns: tuple[str, ...] = ()
    preview: bool = False


@dataclass(frozen=True)
class DiffLastTurn(Operation[Changes]):
    """The changes of the turn that an undo would take back, or of all of its conversation."""

    route = "diff"
    whole_conversation: bool = False


@dataclass(frozen=True)
class ListChanges(Operation[Changes]):
    """What a conversation (the caller's, by default) or one turn of it changed, unless undone."""

    route = "changes"
    conversation: str | None = None
    turn: str = ""
    diffs: bool = True


class UndoneTurns(TypedDict):
    undone: dict[str, bool]  # by id; true if any part is. Those too old to undo are left out


@dataclass(frozen=True)
class ListUndoneTurns(Operation[UndoneTurns]):
    """Which of a conversation's turns that changed something are undone now."""

    route = "undone"
    conversation: str


class CheckRun(TypedDict):
    """One run of a test runner, a linter or the user's check command."""

    command: str
    kind: CheckKind
    outcome: CheckOutcome
    still_fails: bool  # it failed or was stopped, and no later run has tried all that it did
    edited_after: list[str]  # the files that changed once it had ended


class RefusedCall(TypedDict):
    tool: str
    args: Json
    decision: str
    rule: str


class Evidence(Changes):
    refused: list[RefusedCall]
    checks: list[CheckRun]  # the oldest first
    beyond_undo: NotRequired[list[str]]  # phrases for the user


@dataclass(frozen=True)
class GatherEvidence(Operation[Evidence]):
    """What really happened, from the checkpoints and the audit log."""

    route = "evidence"
    conversation: str
    turn: str = ""
    diffs: bool = False
    check_commands: tuple[str, ...] = ()  # which count as checks, whatever they run


class WorkInGit(TypedDict):
    diff: str
    paths: list[str]
    hidden: list[str]  # changed too, but secret or kept from reading by a rule
    since: str  # the commit that the diff starts from
    messages: str  # of the commits since then, the newest first


@dataclass(frozen=True)
class DiffWork(Operation[WorkInGit]):
    """How the folder differs from HEAD, or from where it left `base`. New files count too."""

    route = "git_diff"
    base: str = ""


def changed_paths(changes: Changes) -> list[str]:
    return sorted({row["path"] for row in changes["files"] + changes["uncovered"]})
