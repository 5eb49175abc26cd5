"""What drafts have changed, and taking it. The real folder's server answers these."""

from dataclasses import dataclass
from typing import NotRequired, TypedDict

from sayso.protocol import Json
from sayso.protocol.operations.base import Operation
from sayso.protocol.operations.changes import ChangedPath, SkippedPath


class DraftPlace(TypedDict):
    copy: str  # its path; empty for an overlay
    why_copy: str


@dataclass(frozen=True)
class LocateDraft(Operation[DraftPlace]):
    """Where a draft works. Its own server answers this one, once the draft is made."""

    route = "draft_place"


class DraftFile(ChangedPath):
    added: int  # lines
    removed: int
    version: str  # differs when the change does
    hunks: list[str]  # empty where it can only be taken whole


class DraftDiff(TypedDict):
    files: list[DraftFile]
    left_out: list[SkippedPath]
    was_applied: bool  # in part, or whole


@dataclass(frozen=True)
class DiffDraft(Operation[DraftDiff]):
    """What a draft has changed, apart from what has been applied."""

    route = "draft_diff"
    draft: str
    paths: tuple[str, ...] = ()


@dataclass(frozen=True)
class Pick:
    """What the user chose of one file: these hunks, or with None, all of it."""

    version: str
    hunks: tuple[int, ...] | None = None


class ApplyReport(TypedDict):
    """With any conflict or approval, nothing was changed."""

    applied: list[ChangedPath]
    conflicts: list[SkippedPath]
    approvals: dict[str, Json]  # by path
    left_out: list[SkippedPath]
    has_commits: NotRequired[bool]  # of its own, which only a branch takes


@dataclass(frozen=True)
class ApplyDraft(Operation[ApplyReport]):
    """Merge a draft into the real folder, as the caller's turn. Each path is judged as an Edit."""

    route = "draft_apply"
    draft: str
    paths: tuple[str, ...] = ()
    picks: dict[str, Pick] | None = None  # by path
    branch: str = ""  # make this branch, and leave the folder alone
    message: str = ""  # for the branch's commit
    tickets: dict[str, str] | None = None  # the user's yes, by path


class MarkedConflicts(TypedDict):
    marked: list[SkippedPath]


@dataclass(frozen=True)
class MarkConflicts(Operation[MarkedConflicts]):
    """Put the user's side of each conflict into a draft that no server has open."""

    route = "draft_conflicts"
    draft: str
