"""The sandbox on Linux."""

import os
import shutil
from pathlib import Path

from sayso.protocol import SaysoError
from sayso.sandbox.layout import Layout
from sayso.sandbox.network import PrivateNetwork

# The network that is shared is the private one. There is no --new-session, since every command
# already starts with no terminal.
ISOLATION = ("--unshare-all", "--share-net", "--cap-drop", "ALL")
# bubblewrap's own init would outlive it, and stay a zombie in a container that reaps none.
LIFETIME = ("--as-pid-1", "--die-with-parent")


class Bubblewrap:
    """Turns a layout into mounts, in a private network."""

    name = "bubblewrap"
    fix = (
        "bubblewrap needs user namespaces: allow them in this container, or on Ubuntu give bwrap "
        "an AppArmor profile. See docs/sandbox.md."
    )

    def __init__(self, temp_folder: Path, search_path: str) -> None:
        self._bwrap = _find("bwrap", "bubblewrap", search_path)
        self._nsenter = _find("nsenter", "util-linux", search_path)
        self._temp_folder = temp_folder
        self.network = PrivateNetwork(self._bwrap, temp_folder, search_path)
        # As commands see it. /tmp itself may hold read-only folders, such as pytest's.
        self.temp = f"/tmp/{temp_folder.name}"
        self.overlays = True

    def wrapper(self, layout: Layout) -> list[str]:
        mounts: list[str | Path] = []
        seals: list[str | Path] = []  # last, since a mount further down may need a folder made
        for path, access in layout:
            match access:
                case "read":
                    mounts += ["--ro-bind", path, path]
                case "write":
                    mounts += ["--bind", path, path]
                case "private":
                    mounts += ["--bind", self._temp_folder, path, "--dir", self.temp]
                case "throwaway" if self.overlays:
                    mounts += ["--overlay-src", path, "--tmp-overlay", path]
                case "hidden" if path.is_dir():
                    mounts += ["--tmpfs", path]
                    seals += ["--remount-ro", path]
                case "hidden":
                    # Opening it fails. An empty stand-in would be copied or committed unnoticed.
                    mounts += ["--ro-bind", os.devnull, path]
            if path == path.parent:
                mounts += ["--dev", "/dev", "--proc", "/proc"]
        enter = [self._nsenter, "-t", self.network.pid, "-U", "-n", "--preserve-credentials"]
        options = [*ISOLATION, *LIFETIME, *mounts, *seals, "--chdir", layout.root]
        return [str(word) for word in (*enter, self._bwrap, *options, "--")]


def _find(program: str, package: str, search_path: str) -> str:
    if path := shutil.which(program, path=search_path):
        return path
    raise SaysoError(f"{program} is not on PATH. Install it, as with `apt install {package}`.")
