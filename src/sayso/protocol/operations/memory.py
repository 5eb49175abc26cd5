"""Reading and changing what sayso remembers of a project."""

from dataclasses import dataclass
from typing import Literal, TypedDict

from sayso.protocol.operations.base import Nothing, Operation

MemoryKind = Literal["notes", "summaries"]


class MemoryText(TypedDict):
    """One memory file."""

    text: str  # the whole file
    entries: list[str]


class Remembered(TypedDict):
    """All that is kept of a project."""

    notes: MemoryText
    summaries: MemoryText


@dataclass(frozen=True)
class ReadMemory(Operation[Remembered]):
    """Give both memory files, for the user to list or edit."""

    route = "memory"


class SavedNote(TypedDict):
    """The note as it was stored: on one line, with secrets redacted."""

    remembered: str


@dataclass(frozen=True)
class AddNote(Operation[SavedNote]):
    """Save a note that the user typed, which needs no approval."""

    route = "note"
    text: str
    pinned: bool = False


@dataclass(frozen=True)
class PinNotes(Operation[Nothing]):
    """Have these notes go with every conversation, or no longer."""

    route = "pin"
    entries: list[str]
    pinned: bool


class MemoryEntry(TypedDict):
    """A note or a summary. A summary's text holds its date, and it has none of the rest."""

    number: int  # among all entries, whichever are listed
    kind: MemoryKind
    text: str
    date: str
    pinned: bool
    folder: str  # of the repository, in which it was saved
    gone: str  # the paths that it names and that do not exist


class ListedEntries(TypedDict):
    entries: list[MemoryEntry]


@dataclass(frozen=True)
class ListEntries(Operation[ListedEntries]):
    """All of memory in order, or what a query finds, the best first."""

    route = "entries"
    query: str = ""


@dataclass(frozen=True)
class AddSummary(Operation[Nothing]):
    """Keep a line about a turn that has ended."""

    route = "summarise"
    request: str
    answer: str
    changed: list[str]


class Rewritten(TypedDict, total=False):
    """Where the old text went, if a backup was asked for."""

    backup: str  # the file that holds the old text


@dataclass(frozen=True)
class RewriteMemory(Operation[Rewritten]):
    """Put `text` in the place of `was`. What was saved, pinned or deleted meanwhile holds."""

    route = "rewrite_memory"
    kind: MemoryKind
    was: str
    text: str
    backup: bool  # a model has compressed it, so the old text is kept


@dataclass(frozen=True)
class Forget(Operation[Nothing]):
    """Delete these entries, or all, from the file and from its backup."""

    route = "forget"
    kind: MemoryKind
    entries: list[str] | None = None
