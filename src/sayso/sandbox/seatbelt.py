"""The sandbox on macOS. It has not been run there."""

import shutil
from pathlib import Path

from sayso.sandbox.layout import Layout

BASE = """(version 1)
(deny default)
(allow process-exec process-fork sysctl-read ipc-posix-sem ipc-posix-shm pseudo-tty)
(allow signal process-info* (target same-sandbox))
(allow mach-lookup (global-name "com.apple.system.opendirectoryd.libinfo"))
(allow network-bind network-inbound (local ip "localhost:*"))
(allow network-outbound (remote ip "localhost:*"))
"""
DEVICES = '(allow file-write-data file-ioctl (regex #"^/dev/(null|zero|ptmx|fd/.*|std.*)$"))\n'
READ_ONLY = "(allow file-read* (subpath {0})) (deny file-write* (subpath {0}))\n"
RULES = {
    "read": READ_ONLY,
    "throwaway": READ_ONLY,
    "private": READ_ONLY,
    # The folder itself stays in place, as a mount point does on Linux.
    "write": "(allow file-read* file-write* (subpath {0})) "
    "(deny file-write-unlink (literal {0}))\n",
    "hidden": "(deny file-read* file-write* (subpath {0})) "
    "(allow file-read-metadata (subpath {0}))\n",
}


class Seatbelt:
    """Turns a layout into a profile for sandbox-exec."""

    name = "sandbox-exec"
    fix = "sandbox-exec cannot run inside another sandbox. Start sayso from a plain terminal."
    network = None  # commands share this machine's loopback
    overlays = False

    def __init__(self, temp_folder: Path, search_path: str) -> None:
        self._program = shutil.which(self.name, path=search_path) or "/usr/bin/sandbox-exec"
        self.temp = str(temp_folder)

    def wrapper(self, layout: Layout) -> list[str]:
        """The last rule that matches wins. Paths go in as parameters, so none needs quoting."""
        profile, parameters = BASE, []
        for number, (path, access) in enumerate([*layout, (self.temp, "write")]):
            profile += RULES[access].format(f'(param "P{number}")')
            parameters.append(f"-DP{number}={path}")
        return [self._program, "-p", profile + DEVICES, *parameters, "--"]
