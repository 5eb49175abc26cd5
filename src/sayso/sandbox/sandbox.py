"""Confines a command. `layout` says what it may touch, and a backend enforces that."""

import asyncio
import re
import shutil
import subprocess
import sys
import tempfile
import threading
from collections.abc import Callable
from contextlib import ExitStack
from functools import partial
from pathlib import Path
from typing import NamedTuple

from sayso.protocol import SaysoError
from sayso.sandbox.advice import advice
from sayso.sandbox.bubblewrap import Bubblewrap
from sayso.sandbox.layout import Layout
from sayso.sandbox.placeholder import placeholder
from sayso.sandbox.seatbelt import Seatbelt
from sayso.sandbox.secret_scan import Findings, SecretScan
from sayso.sandbox.unstaged import ignoring
from sayso.workspace.call import SandboxLevel, ToolError
from sayso.workspace.executables import trusted_path
from sayso.workspace.workspace import Workspace

PLATFORMS: dict[str, type[Bubblewrap | Seatbelt]] = {"linux": Bubblewrap, "darwin": Seatbelt}
PROBE_SECONDS = 10


class SandboxedCommand(NamedTuple):
    """How to start one command in the sandbox."""

    wrapper: list[str]  # the words that go before the command
    variables: dict[str, str]
    explain: Callable[[str], str]  # from the command's output, the wall that it met, if any


class Sandbox:
    """A workspace's sandbox. It is set up, and tried, when it is first needed."""

    def __init__(self, workspace: Workspace) -> None:
        self._workspace = workspace
        self._kind = PLATFORMS.get(sys.platform)
        self._backend: Bubblewrap | Seatbelt | None = None
        self._problem: str | None = None
        self._opening = threading.Lock()
        self._opened = ExitStack()
        self.name = self._kind.name if self._kind else ""

    @property
    def problem(self) -> str:
        """Why commands cannot be sandboxed here, and the fix. Empty when they can."""
        with self._opening:
            if self._problem is None:
                self._problem = self._open()
            return self._problem

    def absence(self, output: str) -> str:
        """What a result says of a command that ran outside because there was no inside."""
        return f"It ran with no sandbox. {self._problem}" if self._problem else ""

    async def prepare(
        self, command: str, sandbox_level: SandboxLevel, variables: dict[str, str], until: ExitStack
    ) -> SandboxedCommand:
        """How to start one command. Close `until` when it has ended."""
        secret_scan = self._workspace.part(SecretScan)
        backend, findings = await asyncio.to_thread(
            lambda: (self._working_backend(), secret_scan.look())
        )
        masked, own = list(findings.secrets), self._workspace.root / ".sayso"
        if sandbox_level != "read-only" and until.enter_context(placeholder(own)):
            masked.append(own)
        layout = Layout(self._workspace.settings, sandbox_level, findings)

        # A proxy is out of reach, and would swallow requests to localhost too.
        variables = {n: v for n, v in variables.items() if not n.lower().endswith("_proxy")}
        variables |= {"TMPDIR": backend.temp, "UV_OFFLINE": "1", "UV_LINK_MODE": "copy"}
        if not backend.overlays or layout.access(Path.home() / ".cache") == "read":
            variables["XDG_CACHE_HOME"] = f"{backend.temp}/.cache"
        wrapper = backend.wrapper(layout)
        if sandbox_level == "git" or re.search(r"\bgit (-C \S+ )?clean\b", command):
            wrapper += ignoring(masked, findings.repositories)
        return SandboxedCommand(wrapper, variables, partial(advice, layout))

    async def relay(self, leader: int, urls: dict[str, str]) -> None:
        """Until cancelled, let this machine reach the ports that a command opens."""
        from sayso.sandbox.relay import relay

        if self._backend and self._backend.network:
            await relay(self._backend.network, leader, urls)

    async def close(self) -> None:
        await asyncio.to_thread(self._opened.close)

    def _working_backend(self) -> Bubblewrap | Seatbelt:
        with self._opening:
            if self._backend and self._backend.network and not self._backend.network.alive:
                self._opened.close()  # someone killed its holder
                self._backend = self._problem = None
        if self.problem or not self._backend:
            raise ToolError(
                f"Not run, since there is no sandbox. {self.problem} To ask the user to let it "
                "run without one, set outside_sandbox."
            )
        return self._backend

    def _open(self) -> str:
        if not self._kind:
            return f"There is no sandbox for {sys.platform}. On Windows, run sayso in WSL 2."
        try:
            temp_folder = Path(tempfile.mkdtemp(prefix="sayso-")).resolve()
            self._opened.callback(shutil.rmtree, temp_folder, ignore_errors=True)
            backend = self._kind(temp_folder, trusted_path(self._workspace.root))
            if backend.network:
                self._opened.callback(backend.network.close)
            if self._try(backend):
                backend.overlays = False  # older kernels and bubblewraps have none
                if complaint := self._try(backend):
                    raise OSError(complaint)
        except SaysoError as error:
            return str(error)
        except (OSError, subprocess.TimeoutExpired) as error:
            return f"{self.name} fails here ({error}). {self._kind.fix}"
        self._backend = backend
        return ""

    def _try(self, backend: Bubblewrap | Seatbelt) -> str:
        """Run a command that does nothing, and give the complaint if that fails."""
        layout = Layout(self._workspace.settings, "read-only", Findings())
        program = [*backend.wrapper(layout), "/bin/sh", "-c", ":"]
        done = subprocess.run(
            program, stdin=subprocess.DEVNULL, capture_output=True, timeout=PROBE_SECONDS
        )
        complaint = done.stderr.decode(errors="replace").strip() or f"status {done.returncode}"
        return complaint if done.returncode else ""
