"""What the server's machine and workspace have: a sandbox, programs, MCP servers, skills, files."""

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


class McpServerStatus(TypedDict):
    name: str
    scope: str
    transport: str
    tools: list[str]
    problem: str


class McpStatus(TypedDict):
    servers: list[McpServerStatus]
    mistakes: list[str]  # in the lists of servers


@dataclass(frozen=True)
class StartMcpServers(Operation[McpStatus]):
    """Start the user's MCP servers, and say how each stands."""

    route = "mcp"
    wait: bool = False


@dataclass(frozen=True)
class ListSkills(Operation[dict[str, str]]):
    """Each skill's description, by name."""

    route = "skills"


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
