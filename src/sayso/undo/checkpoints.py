"""Records what each call changed, so that a turn can be undone."""

import asyncio
import logging
import threading
from collections.abc import AsyncIterator, Iterator
from contextlib import asynccontextmanager, contextmanager
from dataclasses import replace
from pathlib import Path
from typing import TYPE_CHECKING

from sayso.protocol import Caller
from sayso.undo.caveats import BACKGROUND, PUSHED
from sayso.workspace.call import Output, ToolError, Verdict, discard
from sayso.workspace.threads import to_the_end
from sayso.workspace.workspace import Workspace

if TYPE_CHECKING:
    from sayso.undo.recorder import Lease, Recorder

STORE = "checkpoints/store.sqlite"
HEARTBEAT_SECONDS = 0.1
SLOW_SECONDS = 1.0  # a snapshot that takes longer says what the wait is for
BEYOND_UNDO = "built-in: beyond undo"


class Checkpoints:
    """What the gate wraps a call in. The recorder, and SQLite with it, load on first use."""

    def __init__(self, workspace: Workspace) -> None:
        self.workspace = workspace
        self.database = workspace.own_state / STORE
        self._recorder: Recorder | None = None
        self._building = threading.Lock()

    def recorder(self) -> "Recorder":
        from sayso.undo.recorder import Recorder

        with self._building:
            self._recorder = self._recorder or Recorder(self.workspace, self.database)
        return self._recorder

    def asking_before_loss(self, verdict: Verdict, command: str) -> Verdict:
        """`auto` runs a command unasked because undo can take it back. Where it cannot, ask."""
        is_unasked = verdict.effect == "allow" and verdict.decided_by == "mode"
        if not (is_unasked and verdict.writes and verdict.sandbox_level != "none"):
            return verdict
        from sayso.policy.command_line import CommandLine
        from sayso.undo.losses import loss_from

        with _required():
            loss = loss_from(CommandLine(self.workspace, command), self.recorder())
        if not loss:
            return verdict
        return replace(verdict, effect="ask", rule=BEYOND_UNDO, reason=loss, decided_by="guard")

    @asynccontextmanager
    async def recording(
        self,
        caller: Caller,
        file: Path | None,
        leaves_process: bool = False,
        command: str = "",
        output: Output = discard,
    ) -> AsyncIterator[list[str]]:
        """Record what the body changes: in one file, or with None, anywhere in the workspace.

        `leaves_process` says that it leaves a process running, whose later changes go unrecorded.
        The list that this gives holds the changed paths once the body has ended.
        """
        changed: list[str] = []
        leases: list[Lease] = []  # filled in the thread, since a cancel would lose a return value
        heartbeat = asyncio.create_task(_beat(leases))
        try:
            with _required():
                async with _explaining_wait(output):
                    await to_the_end(lambda: leases.append(self.recorder().begin(caller, file)))
            yield changed
        finally:
            heartbeat.cancel()
            if leases:
                await to_the_end(
                    lambda: changed.extend(self._finish(leases[0], leaves_process, command))
                )

    async def close(self) -> None:
        if self._recorder:
            await asyncio.to_thread(self._recorder.close)

    def _finish(self, lease: "Lease", leaves_process: bool, command: str) -> list[str]:
        caveats = [BACKGROUND] if leaves_process else []
        if "push" in command:
            from sayso.policy.command_line import CommandLine
            from sayso.undo.losses import pushes

            caveats += [PUSHED] if pushes(CommandLine(self.workspace, command)) else []
        try:
            return self.recorder().finish(lease, caveats)
        except OSError as error:  # the call has run, so its result must still be given
            logging.getLogger("uvicorn.error").warning("A call is not recorded yet: %s", error)
            return []


@contextmanager
def _required() -> Iterator[None]:
    try:
        yield
    except OSError as error:
        raise ToolError(f"Not run, since it could not be undone: {error}") from error


@asynccontextmanager
async def _explaining_wait(output: Output) -> AsyncIterator[None]:
    async def explain() -> None:
        await asyncio.sleep(SLOW_SECONDS)
        await output(
            "sayso: Taking a snapshot of the folder, for undo. The first is the slowest.\n"
        )

    explaining = asyncio.create_task(explain())
    try:
        yield
    finally:
        was_slow = not explaining.cancel()
    if was_slow:
        await output("sayso: The snapshot is done.\n")


async def _beat(leases: list["Lease"]) -> None:
    while True:
        await asyncio.sleep(HEARTBEAT_SECONDS)
        for lease in leases:
            lease.beat()
