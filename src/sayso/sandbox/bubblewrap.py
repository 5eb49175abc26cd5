"""The sandbox on Linux."""

import shutil
from collections.abc import Iterable
from pathlib import Path

from sayso.protocol import SaysoError
from sayso.sandbox.layout import Layout
from sayso.sandbox.network import PrivateNetwork
from sayso.sandbox.stand_ins import StandIns
from sayso.workspace.temp import TEMP

# There is no --new-session, since every command already starts with no terminal.
ISOLATION = ("--unshare-all", "--cap-drop", "ALL")
# bubblewrap's own init would outlive it, and stay a zombie in a container that reaps none.
LIFETIME = ("--as-pid-1", "--die-with-parent")
# /tmp itself may hold read-only folders, such as pytest's.
TMPDIR = TEMP / "sayso"


class Bubblewrap:
    """Turns a layout into mounts."""

    name = "bubblewrap"
    program = "bwrap"
    has_namespaces = True

    def __init__(self, scratch: Path, search_path: str) -> None:
        self._bwrap = _find(self.program, "bubblewrap", search_path)
        self._nsenter = _find("nsenter", "util-linux", search_path)
        self._search_path = search_path
        self.stand_ins = StandIns(scratch)
        self.has_proc = True

    def new_network(self, mounts: Iterable[str | Path] = ()) -> PrivateNetwork:
        return PrivateNetwork(self._bwrap, mounts, self._search_path)

    def tmpdir(self, layout: Layout) -> Path:
        return TMPDIR

    def wrapper(
        self, layout: Layout, network: PrivateNetwork | None, ports: Iterable[int] = ()
    ) -> list[str]:
        """With no `network`, the command gets an empty one of its own. `ports` are in it."""
        mounts: list[str | Path] = []
        seals: list[str | Path] = []  # last, since a mount further down may need a folder made
        for path, access in layout:
            source = layout.sources.get(path, path)
            match access:
                case "read":
                    mounts += ["--ro-bind", source, path]
                case "write":
                    mounts += ["--bind", source, path]
                case "throwaway":
                    mounts += ["--overlay-src", source, "--tmp-overlay", path]
                case "hidden" if path.is_dir():
                    mounts += ["--tmpfs", path]
                    seals += ["--remount-ro", path]
                case "hidden":
                    mounts += ["--ro-bind", self.stand_ins.of(path), path]
            if path == path.parent:
                # Without a /proc of its own, it must not see this machine's: keys are in there.
                mounts += ["--dev", "/dev", "--proc" if self.has_proc else "--tmpfs", "/proc"]
        if layout.access(TMPDIR) != "read":
            mounts += ["--dir", TMPDIR]
        options = [*ISOLATION, *LIFETIME, *mounts, *seals, "--chdir", layout.root]
        if not network:
            return [str(word) for word in (self._bwrap, *options, "--")]
        namespaces = ["-U", "-n", *(["-m"] if network.has_mounts else [])]
        enter = [self._nsenter, "-t", network.pid, *namespaces, "--preserve-credentials"]
        return [str(word) for word in (*enter, self._bwrap, *options, "--share-net", "--")]


def _find(program: str, package: str, search_path: str) -> str:
    if path := shutil.which(program, path=search_path):
        return path
    raise SaysoError(f"{program} is not on PATH. Install it, as with `apt install {package}`.")
