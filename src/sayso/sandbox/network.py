"""The private network that one server's commands share, and the way into it."""

import socket
import subprocess
import sys
from collections.abc import Iterable
from pathlib import Path

HOLDER = str(Path(__file__).with_name("holder.py"))
ANSWER_SECONDS = 10


class PrivateNetwork:
    """Loopback only. It ends with the server, and so do the `mounts` that it keeps for commands."""

    def __init__(self, bwrap: str, mounts: Iterable[str | Path], search_path: str) -> None:
        self._line, theirs = socket.socketpair()
        self._line.settimeout(ANSWER_SECONDS)
        words = [str(word) for word in mounts]
        self.has_mounts = bool(words)
        namespaces = ["--unshare-user", "--unshare-net", "--dev-bind", "/", "/", *words]
        with theirs:
            self._holder = subprocess.Popen(
                [bwrap, *namespaces, sys.executable, "-IS", HOLDER],
                stdin=theirs.fileno(),
                stdout=subprocess.DEVNULL,
                stderr=subprocess.PIPE,
                cwd="/",
                env={"PATH": search_path},
                start_new_session=True,
            )
        if not (pid := self._line.recv(20)):
            raise OSError(self.close())
        self.pid = int(pid)

    @property
    def alive(self) -> bool:
        return self._holder.poll() is None

    def listeners(self) -> dict[str, tuple[str, int]]:
        """The address of each listening TCP socket, by the name that /proc/PID/fd gives it."""
        tables = Path(f"/proc/{self.pid}/net").glob("tcp*")
        rows = (line.split() for table in tables for line in table.read_text().splitlines())
        return {f"socket:[{row[9]}]": _address(row[1]) for row in rows if row[3] == "0A"}

    def new_socket(self, family: socket.AddressFamily) -> socket.socket:
        self._line.sendall(bytes([family]))
        _, descriptors, _, _ = socket.recv_fds(self._line, 1, 1)
        if not descriptors:
            raise ConnectionError("The sandbox's network is gone.")
        return socket.socket(fileno=descriptors[0])

    def close(self) -> str:
        """Gives what the holder complained of, if anything."""
        self._line.close()
        return self._holder.communicate()[1].decode(errors="replace").strip()


def _address(text: str) -> tuple[str, int]:
    """The kernel prints an address as 32-bit words, in hexadecimal and in its own byte order."""
    host, port = text.split(":")
    words = (int(host[at : at + 8], 16) for at in range(0, len(host), 8))
    packed = b"".join(word.to_bytes(4, sys.byteorder) for word in words)
    family = socket.AF_INET if len(packed) == 4 else socket.AF_INET6
    return socket.inet_ntop(family, packed), int(port, 16)
