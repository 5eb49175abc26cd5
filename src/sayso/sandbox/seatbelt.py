"""The sandbox on macOS. It has not been run there."""

import os
import shutil
from collections.abc import Iterable
from contextlib import suppress
from pathlib import Path

from sayso.sandbox.layout import Layout, PathAccess

BASE = """(version 1)
(deny default)
(allow process-exec process-fork sysctl-read ipc-posix-sem ipc-posix-shm pseudo-tty)
(allow signal process-info* (target same-sandbox))
(allow sysctl-write (sysctl-name "kern.grade_cputype"))
(allow mach-lookup
  (global-name "com.apple.system.opendirectoryd.libinfo")
  (global-name "com.apple.bsd.dirhelper"))
"""
# There is no private network, so a command's own servers are on this machine's loopback.
OWN_SERVERS = """(allow network-bind network-inbound (local ip "localhost:*"))
(allow network-outbound (remote ip "localhost:*"))
"""
ONE_PORT = '(allow network-outbound (remote ip "localhost:{0:d}"))\n'
DEVICES = (
    '(allow file-write-data file-ioctl (regex #"^/dev/(null|zero|ptmx|ttys[0-9]+|fd/.*|std.*)$"))\n'
)
READ_ONLY = "(allow file-read* (subpath {0})) (deny file-write* (subpath {0}))\n"
RULES: dict[PathAccess, str] = {
    "read": READ_ONLY,
    "throwaway": READ_ONLY,
    # The folder itself stays in place, as a mount point does on Linux.
    "write": "(allow file-read* file-write* (subpath {0})) "
    "(deny file-write-unlink (literal {0}))\n",
    "hidden": "(deny file-read* file-write* (subpath {0})) "
    "(allow file-read-metadata (subpath {0}))\n",
}
DARWIN_USER_TEMP_DIR = 65537  # for confstr: /var/folders/…/T, which Apple's git uses


class Seatbelt:
    """Turns a layout into a profile for sandbox-exec."""

    name = program = "sandbox-exec"
    has_namespaces = False

    def __init__(self, scratch: Path, search_path: str) -> None:
        self._program = shutil.which(self.name, path=search_path) or "/usr/bin/sandbox-exec"

    def tmpdir(self, layout: Layout) -> Path:
        return layout.temp

    def wrapper(self, layout: Layout, network: object, ports: Iterable[int] = ()) -> list[str]:
        """The last rule that matches wins. Paths go in as parameters, so none needs quoting."""
        is_confined = layout.sandbox_level in ("read-only", "throwaway")
        profile = BASE + ("".join(map(ONE_PORT.format, ports)) if is_confined else OWN_SERVERS)
        # A profile cannot put one folder in the place of another, as is done with /tmp on Linux.
        entries: list[tuple[Path, PathAccess]] = [
            (path, "read" if path in layout.sources else access) for path, access in layout
        ]
        entries[1:1] = [(folder, "write") for folder in _system_temp_folder()]
        parameters = []
        for number, (path, access) in enumerate([*entries, (layout.temp, "write")]):
            profile += RULES[access].format(f'(param "P{number}")')
            parameters.append(f"-DP{number}={path}")
            if path == layout.helpers:  # which holds a socket
                profile += f'(allow network-outbound (subpath (param "P{number}")))\n'
        return [self._program, "-p", profile + DEVICES, *parameters, "--"]


def _system_temp_folder() -> list[Path]:
    with suppress(OSError, ValueError):
        return [Path(named).resolve()] if (named := os.confstr(DARWIN_USER_TEMP_DIR)) else []
    return []
