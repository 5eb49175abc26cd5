"""Confines a command. `layout` says what it may touch, and a backend enforces that."""

import asyncio
import re
import sys
import threading
from contextlib import ExitStack
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import TYPE_CHECKING

from sayso.protocol import SaysoError
from sayso.sandbox.bubblewrap import Bubblewrap
from sayso.sandbox.caches import PNPM_STORE
from sayso.sandbox.explainer import Explainer
from sayso.sandbox.layout import Layout
from sayso.sandbox.network import PrivateNetwork
from sayso.sandbox.placeholder import hold_places
from sayso.sandbox.request import SandboxedCommand, SandboxRequest
from sayso.sandbox.secret_scan import Findings, SecretScan
from sayso.sandbox.setup import BACKENDS, WorkingSandbox
from sayso.sandbox.unstaged import passing_over
from sayso.storage import private_folder
from sayso.workspace.call import SandboxLevel, ToolError
from sayso.workspace.executables import find_program
from sayso.workspace.temp import TEMP
from sayso.workspace.workspace import Workspace

if TYPE_CHECKING:
    from sayso.sandbox.gateway import Gateway

# The first process of a sandbox: all the others end with it. `kill -0 -1` asks if any is left.
# A command that a signal stopped, as at its time-out, did not choose to leave anything.
NOTE_WHAT_IS_LEFT = '"$@"; s=$?; [ $s -le 128 ] && kill -0 -1 2>/dev/null && true >"$0"; exit $s'
WAIT_FOR_WHAT_IS_LEFT = '"$@"; s=$?; while kill -0 -1 2>/dev/null; do sleep 0.2; done; exit $s'
HELPERS = Path("/run/sayso")
UV_DOWNLOADS = re.compile(r"\buvx\b|\buv (add|sync|lock|pip|tool)\b")


class Sandbox:
    """A workspace's sandbox. It is set up, and tried, when it is first needed."""

    def __init__(self, workspace: Workspace) -> None:
        self._workspace = workspace
        self._working: WorkingSandbox | None = None
        self._gateway: Gateway | None = None
        self._problem: str | None = None
        self._opening = threading.Lock()
        self._opened = ExitStack()
        self._relayed: list[dict[str, str]] = []
        self.name = BACKENDS[sys.platform].name if sys.platform in BACKENDS else ""

    @property
    def problem(self) -> str:
        """Why commands cannot be sandboxed here, and the fix. Empty when they can."""
        with self._opening:
            if self._problem is None:
                try:
                    self._opened.callback(self._workspace.temp.tidy)
                    self._working = WorkingSandbox(self._workspace, self._opened)
                    self._problem = ""
                except SaysoError as error:
                    self._problem = str(error)
            return self._problem

    @property
    def is_known_missing(self) -> bool:
        """As far as can be told without setting it up, which a turn with no command never needs."""
        if self._problem is not None:
            return bool(self._problem)
        backend = BACKENDS.get(sys.platform)
        return not (backend and find_program(self._workspace.root, backend.program))

    @property
    def relayed_ports(self) -> set[int]:
        """The ports of this machine that lead to a server in the sandbox."""
        return {int(url.rpartition(":")[2]) for urls in self._relayed for url in urls.values()}

    def explain_absence(self, output: str) -> str:
        """What a result says of a command that ran outside because there was no inside."""
        return f"It ran with no sandbox. {self._problem}" if self._problem else ""

    async def prepare(self, request: SandboxRequest, until: ExitStack) -> SandboxedCommand:
        """How to start one command. Close `until` when it has ended."""
        working, level, findings = await asyncio.to_thread(self._look, request)
        masked = list(findings.secrets)
        if level not in ("read-only", "throwaway"):
            masked += hold_places(self._workspace, findings.repositories, until)
        temp = self._workspace.temp.made(request.conversation)
        if level != request.level:  # with no overlay, a /tmp of its own is what can be thrown away
            throwaway = TemporaryDirectory(dir=working.scratch, ignore_cleanup_errors=True)
            temp = Path(until.enter_context(throwaway))
        layout, for_caches = self._lay_out(working, request, level, findings, temp)
        network, ports, for_proxy = await self._connect(working, request, until)

        variables = {n: v for n, v in request.variables.items() if not n.lower().endswith("_proxy")}
        variables |= {"TMPDIR": str(working.backend.tmpdir(layout)), "UV_LINK_MODE": "copy"}
        variables |= for_caches | for_proxy | _quick_to_fail(request)
        wrapper = working.backend.wrapper(layout, network, ports)
        wrapper += passing_over(masked, findings.repositories, layout, request.command)
        stand_ins = working.backend.stand_ins if isinstance(working.backend, Bubblewrap) else None
        explainer = Explainer(self._workspace, request, layout, stand_ins)
        if working.backend.has_namespaces:
            script = WAIT_FOR_WHAT_IS_LEFT if request.background else NOTE_WHAT_IS_LEFT
            wrapper += ["/bin/sh", "-c", script, str(TEMP / explainer.left_mark)]
        return SandboxedCommand(wrapper, variables, explainer.explain, layout)

    def helpers_path(self, helpers: Path) -> Path:
        """Where a command finds that folder. On Linux, its real place may be long or covered."""
        return HELPERS if sys.platform == "linux" else helpers

    async def relay(self, leader: int, urls: dict[str, str]) -> None:
        """Until cancelled, let this machine reach the ports that a command opens."""
        from sayso.sandbox.relay import relay

        if self._working and self._working.network:
            self._relayed = [*self._relayed, urls]
            try:
                await relay(self._working.network, leader, urls)
            finally:
                self._relayed = [other for other in self._relayed if other is not urls]

    async def close(self) -> None:
        await asyncio.to_thread(self._opened.close)

    def _look(self, request: SandboxRequest) -> tuple[WorkingSandbox, SandboxLevel, Findings]:
        """All that may block: setting up, and the search for secret files."""
        with self._opening:
            if self._working and self._working.network and not self._working.network.alive:
                self._opened.close()  # someone killed its holder
                self._working = self._problem = self._gateway = None
        if self.problem or not self._working:
            raise ToolError(
                f"Not run, since there is no sandbox. {self.problem} To ask the user to let it "
                "run without one, set outside_sandbox."
            )
        level = request.level
        if level == "throwaway" and not self._working.can_throw_away:
            level = "read-only"
        return self._working, level, self._workspace.part(SecretScan).look()

    def _lay_out(
        self,
        working: WorkingSandbox,
        request: SandboxRequest,
        level: SandboxLevel,
        found: Findings,
        temp: Path,
    ) -> tuple[Layout, dict[str, str]]:
        """The layout, and the variables that lead to its caches."""
        workspace, caches = self._workspace, working.caches
        outside = [folder for folder in caches.users if not workspace.may_write(folder)]
        overlaid: dict[Path, Path] = {}
        if level == "throwaway":
            overlaid = {folder: folder for folder in outside}
        elif not request.isolated and working.network and working.network.has_mounts:
            overlaid = {folder: caches.merged(folder) for folder in outside}
        layout = Layout(workspace, level, found, temp, overlaid, request.repository)
        if request.helpers:
            layout.show_helpers(self.helpers_path(request.helpers), request.helpers)
        for path in request.also_writable:
            if level == "git":
                layout.unprotect(path)
            else:
                layout.show(path, "write")
        if request.isolated:
            own = working.backend.tmpdir(layout) / "caches"
        else:
            own = private_folder(caches.own)
            layout.show(own, "write")
        writable = [*overlaid, *workspace.folders, *workspace.writable]
        online = bool(request.network and request.network.allows_any_host)
        variables = caches.variables(writable, own, online)
        if "pnpm" in request.command and PNPM_STORE.variable in variables:
            # Its name before pnpm 11. Only now, since npm warns of it.
            variables["npm_config_store_dir"] = variables[PNPM_STORE.variable]
        return layout, variables

    async def _connect(
        self, working: WorkingSandbox, request: SandboxRequest, until: ExitStack
    ) -> tuple[PrivateNetwork | None, list[int], dict[str, str]]:
        """The command's network, the ports that lead out of it, and its proxy's variables."""
        network = None if request.isolated else working.network
        if not request.network:
            return network, [], {}
        from sayso.sandbox.gateway import Gateway

        gateway = self._gateway = self._gateway or Gateway(working.network)
        if request.isolated and isinstance(working.backend, Bubblewrap):
            network = await asyncio.to_thread(working.backend.new_network)
            until.callback(network.close)
            gateway = Gateway(network)
        port, variables = await gateway.open(request.network, until)
        return network, [port, *request.network.local_ports], variables


def _quick_to_fail(request: SandboxRequest) -> dict[str, str]:
    """With no host to reach, pip should not retry, and `uv run` should make do with its cache."""
    if request.network and request.network.allows_any_host:
        return {"NODE_USE_ENV_PROXY": "1"}
    offline = {} if UV_DOWNLOADS.search(request.command) else {"UV_OFFLINE": "1"}
    return offline | {"PIP_RETRIES": "0", "UV_HTTP_RETRIES": "0", "CARGO_NET_RETRY": "0"}
