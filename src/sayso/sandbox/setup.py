"""Finds out what this machine's sandbox can do, by trying it."""

import os
import shutil
import subprocess
import sys
from contextlib import ExitStack, suppress
from functools import cached_property
from pathlib import Path
from secrets import token_hex

from sayso.protocol import SaysoError
from sayso.sandbox.bubblewrap import Bubblewrap
from sayso.sandbox.caches import Caches
from sayso.sandbox.layout import Layout
from sayso.sandbox.network import PrivateNetwork
from sayso.sandbox.seatbelt import Seatbelt
from sayso.sandbox.secret_scan import Findings
from sayso.workspace.call import SandboxLevel
from sayso.workspace.executables import trusted_path
from sayso.workspace.workspace import Workspace

BACKENDS: dict[str, type[Bubblewrap | Seatbelt]] = {"linux": Bubblewrap, "darwin": Seatbelt}
PROBE_SECONDS = 10
APPARMOR_SWITCH = Path("/proc/sys/kernel/apparmor_restrict_unprivileged_userns")
CONTAINER_MARKS = (Path("/.dockerenv"), Path("/run/.containerenv"))


class WorkingSandbox:
    """A backend that has run a command, and what its commands share. Making one may fail."""

    def __init__(self, workspace: Workspace, until: ExitStack) -> None:
        if not (kind := BACKENDS.get(sys.platform)):
            raise SaysoError(f"There is no sandbox for {sys.platform}. On Windows, use WSL 2.")
        self._workspace = workspace
        self.caches = Caches(workspace.caches)
        self.network: PrivateNetwork | None = None
        try:
            # Commands see only what is mounted from it.
            self.scratch = workspace.temp.made(f"scratch {token_hex(8)}")
            until.callback(shutil.rmtree, self.scratch, ignore_errors=True)
            self.backend = kind(self.scratch, trusted_path(*workspace.folders))
            if isinstance(self.backend, Bubblewrap):
                until.callback(self.backend.stand_ins.close)
                self.network = self._new_network(self.backend, until)
                until.callback(self.network.close)
            self._check()
        except (OSError, subprocess.TimeoutExpired) as error:
            raise SaysoError(f"{kind.name} fails here ({error}). {fix_for(str(error))}") from None

    @cached_property
    def can_throw_away(self) -> bool:
        """Whether the workspace can be an overlay. That takes bubblewrap 0.11, and Linux 5.11."""
        return self.backend.has_namespaces and not self._complaint("throwaway", None)

    def _new_network(self, backend: Bubblewrap, until: ExitStack) -> PrivateNetwork:
        """With the best caches that can be mounted: lasting ones, ones for this server, or none."""
        for lasting in (True, False) if self.caches.claim(until) else (False,):
            with suppress(OSError):
                return backend.new_network(self.caches.mounts(lasting))
        return backend.new_network()

    def _check(self) -> None:
        complaint = self._complaint("read-only", self.network)
        if "mount proc" in complaint and isinstance(self.backend, Bubblewrap):
            self.backend.has_proc = False  # Docker masks parts of /proc, so none may be mounted
            complaint = self._complaint("read-only", self.network)
        if complaint:
            raise OSError(complaint)

    def _complaint(self, level: SandboxLevel, network: PrivateNetwork | None) -> str:
        """Run a command that does nothing, and give what it says if that fails."""
        layout = Layout(self._workspace, level, Findings(), self._workspace.temp.made(""))
        program = [*self.backend.wrapper(layout, network), "/bin/sh", "-c", ":"]
        done = subprocess.run(
            program, stdin=subprocess.DEVNULL, capture_output=True, timeout=PROBE_SECONDS
        )
        complaint = done.stderr.decode(errors="replace").strip() or f"status {done.returncode}"
        return complaint if done.returncode else ""


def fix_for(complaint: str) -> str:
    if sys.platform == "darwin":
        return "sandbox-exec cannot run inside another sandbox. Start sayso from a plain terminal."
    if not any(sign in complaint for sign in ("namespace", "ermi", "uid map")):
        return "See docs/sandbox.md."
    if any(map(os.path.exists, CONTAINER_MARKS)):
        return (
            "This container's seccomp or AppArmor profile forbids user namespaces. Start it with "
            "--security-opt seccomp=unconfined --security-opt apparmor=unconfined, or let the "
            "container be the sandbox, with --mode full."
        )
    with suppress(OSError):
        if APPARMOR_SWITCH.read_text().strip() == "1":
            return (
                "AppArmor forbids user namespaces here, as on Ubuntu 24.04. Give bwrap a profile "
                "that allows them: docs/sandbox.md has the two commands."
            )
    return (
        "bubblewrap needs user namespaces. Check that the sysctl user.max_user_namespaces, and "
        "kernel.unprivileged_userns_clone if it exists, are above 0."
    )
