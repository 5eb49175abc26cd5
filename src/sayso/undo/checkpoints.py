"""Records what each call changed, so that a turn can be undone."""

import asyncio
import logging
import threading
from collections.abc import AsyncIterator
from contextlib import asynccontextmanager
from pathlib import Path
from typing import TYPE_CHECKING

from sayso.protocol import Caller
from sayso.workspace.call import ToolError
from sayso.workspace.threads import to_the_end
from sayso.workspace.workspace import Workspace

if TYPE_CHECKING:
    from sayso.undo.recorder import Lease, Recorder

HEARTBEAT_SECONDS = 0.1
BACKGROUND = "What a background command changed after it had started."


class Checkpoints:
    """What the gate wraps a call in. The recorder, and SQLite with it, load on first use."""

    def __init__(self, workspace: Workspace) -> None:
        self.workspace = workspace
        self.database = workspace.state / "checkpoints" / "store.sqlite"
        self._recorder: Recorder | None = None
        self._building = threading.Lock()

    def recorder(self) -> "Recorder":
        from sayso.undo.recorder import Recorder

        with self._building:
            self._recorder = self._recorder or Recorder(self.workspace, self.database)
        return self._recorder

    @asynccontextmanager
    async def recording(
        self, caller: Caller, file: Path | None, leaves_process: bool = False
    ) -> AsyncIterator[list[str]]:
        """Record what the body changes: in one file, or with None, anywhere in the workspace.

        `leaves_process` says that it leaves a process running, whose later changes go unrecorded.
        The list that this gives holds the changed paths once the body has ended.
        """
        changed: list[str] = []
        caveats = [BACKGROUND] if leaves_process else []
        leases: list[Lease] = []  # filled in the thread, since a cancel would lose a return value
        heartbeat = asyncio.create_task(_beat(leases))
        try:
            try:
                await to_the_end(lambda: leases.append(self.recorder().begin(caller, file)))
            except OSError as error:
                raise ToolError(f"Not run, since it could not be undone: {error}") from error
            yield changed
        finally:
            heartbeat.cancel()
            if leases:
                await to_the_end(lambda: changed.extend(self._finish(leases[0], caveats)))

    async def close(self) -> None:
        if self._recorder:
            await asyncio.to_thread(self._recorder.close)

    def _finish(self, lease: "Lease", caveats: list[str]) -> list[str]:
        try:
            return self.recorder().finish(lease, caveats)
        except OSError as error:  # the call has run, so its result must still be given
            logging.getLogger("uvicorn.error").warning("A call is not recorded yet: %s", error)
            return []


async def _beat(leases: list["Lease"]) -> None:
    while True:
        await asyncio.sleep(HEARTBEAT_SECONDS)
        for lease in leases:
            lease.beat()
