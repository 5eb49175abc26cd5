"""What the server's machine and workspace have: a sandbox, programs, skills, files."""

from dataclasses import dataclass
from typing import TypedDict

from sayso.protocol.operations.base import Operation


class SandboxStatus(TypedDict):
    available: bool
    name: str
    problem: str


@dataclass(frozen=True)
class CheckSandbox(Operation[SandboxStatus]):
    route = "sandbox"


class Programs(TypedDict):
    """The path of each optional program, where it is installed."""

    rg: str | None
    chromium: str | None


@dataclass(frozen=True)
class FindPrograms(Operation[Programs]):
    route = "programs"


@dataclass(frozen=True)
class ListSkills(Operation[dict[str, str]]):
    """The description of each skill, custom command and MCP prompt, by name."""

    route = "skills"


class SetupItem(TypedDict):
    """One thing that the user has set up, such as a rule, a hook or a skill."""

    kind: str
    name: str
    place: str
    problem: str  # why it is not in use
    caveat: str  # how it is in use only in part


class Setup(TypedDict):
    items: list[SetupItem]


@dataclass(frozen=True)
class DescribeSetup(Operation[Setup]):
    route = "setup"


class PathCompletions(TypedDict):
    paths: list[str]


@dataclass(frozen=True)
class CompletePath(Operation[PathCompletions]):
    """The paths that go on from `prefix` and, for a bare name, those that have it at any depth."""

    route = "complete"
    prefix: str


class IndexStatus(TypedDict):
    files: int
    waiting: int  # of those, not read yet


@dataclass(frozen=True)
class StepIndex(Operation[IndexStatus]):
    """Build a little more of the code index. Ask until no file is waiting."""

    route = "index"
    first: bool = True
    rebuild: bool = False
