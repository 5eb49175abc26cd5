"""What is asked of the sandbox for one command, and what it answers."""

from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path
from typing import TYPE_CHECKING, NamedTuple

from sayso.sandbox.layout import Layout
from sayso.sandbox.repositories import Repository
from sayso.workspace.call import SandboxLevel

if TYPE_CHECKING:
    from sayso.sandbox.gateway import NetworkAccess


@dataclass(frozen=True)
class SandboxRequest:
    """One command, and what it is to be given."""

    command: str
    level: SandboxLevel
    variables: dict[str, str]
    conversation: str
    network: "NetworkAccess | None"  # None for a command that only reads
    background: bool = False
    isolated: bool = False  # in plan mode: it shares no loopback and no cache with the others
    helpers: Path | None = None  # a folder of sayso's programs, to show at `helpers_path`
    repository: Repository | None = None  # at the level "git": the only one that it may write
    also_writable: tuple[Path, ...] = ()  # files of .git that are else protected


class SandboxedCommand(NamedTuple):
    """How to start one command in the sandbox."""

    wrapper: list[str]  # the words that go before the command
    variables: dict[str, str]
    explain: Callable[[str], str]  # from the command's output, the limits that it met, if any
    layout: Layout
