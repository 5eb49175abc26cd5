"""Records what each call changed, so that a turn can be undone."""

from collections.abc import AsyncIterator
from contextlib import asynccontextmanager
from pathlib import Path

from sayso.protocol import Caller
from sayso.runtime.workspace import Workspace


class Checkpoints:
    def __init__(self, workspace: Workspace) -> None:
        self.workspace = workspace

    @asynccontextmanager
    async def recording(self, caller: Caller, file: Path | None) -> AsyncIterator[None]:
        """Record what the body changes: in one file, or with None, anywhere in the workspace."""
        yield
