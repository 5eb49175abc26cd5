"""Finds the tool server for a workspace, or starts one that dies with this process."""

import json
import os
import secrets
import socket
import subprocess
import sys
import weakref
from typing import TYPE_CHECKING
from urllib.parse import urlsplit

from sayso.http.identity import Address, proofs, read_record, stored_token
from sayso.http.listening import listen, url_of
from sayso.protocol import LOOPBACK_NAMES
from sayso.settings import Settings
from sayso.settings.options import SANDBOX_OPTIONS
from sayso.storage import open_for_append

if TYPE_CHECKING:
    from sayso.client.drafts import Draft

# As `-m sayso.server`, but with quicker imports: see `ui/quick_imports.py`. gc is on again by the
# time that it serves.
RUN_SERVER = (
    "import gc, runpy, sys; gc.disable(); gc.set_threshold(50_000); "
    "sys.dont_write_bytecode = False; runpy.run_module('sayso.server', run_name='__main__')"
)


class ToolServer:
    """Light to import and quick to build, so that the child starts while the agent still loads."""

    def __init__(
        self,
        settings: Settings,
        variables: dict[str, str] | None = None,
        draft: "Draft | None" = None,
    ) -> None:
        """`variables` are added to a child's environment. With a `draft`, it works in that."""
        settings.require_trusted("server_url")
        self.settings, self._variables = settings, variables or {}
        self.draft = draft
        self.log = settings.workspace_state / "server.log"
        self._child: subprocess.Popen[bytes] | None = None
        found = None if draft else self._named() or self._started_by_hand()
        self.address = found or self._start_child()

    @property
    def is_child(self) -> bool:
        return self._child is not None

    def revive(self, *, unreachable: bool = False) -> bool:
        """Start a child in place of a server that has gone, and say whether that was done."""
        gone = unreachable or (self._child is not None and self._child.poll() is not None)
        if not gone or self.settings.server_url:
            return False
        self.restart()
        return True

    def close(self) -> None:
        if self._child:
            self._release()

    def restart(self) -> None:
        self.close()
        self.address = self._start_child()

    def wait(self) -> None:
        """After `close`, wait until the child has gone."""
        if self._child:
            self._child.wait()

    def serves_elsewhere(self) -> bool:
        """Whether it is on another machine, or runs here and does not prove our folder."""
        where = urlsplit(self.address.url)
        if where.hostname not in LOOPBACK_NAMES:
            return True
        try:
            socket.create_connection((where.hostname, where.port or 80), timeout=2).close()
        except OSError:
            return False  # it has yet to be started
        return not self._proves(self.address, "workspace")

    def _named(self) -> Address | None:
        settings = self.settings
        if not settings.server_url:
            return None
        if not settings.server_token and (token := stored_token(settings)):
            ours = Address(settings.server_url, token)
            if urlsplit(ours.url).scheme == "http" and self._proves(ours, "token"):
                return ours
        return Address(settings.server_url, settings.server_token)

    def _started_by_hand(self) -> Address | None:
        # Only a child of ours is sure to keep our ceiling, and this run's MCP servers and flags.
        has_flags = self.settings.mcp_config or any(
            map(self.settings.is_from_flag, SANDBOX_OPTIONS)
        )
        needs_child = self.settings.max_mode != "full" or has_flags
        record = None if needs_child else read_record(self.settings)
        return record if record and self._proves(record, "workspace") else None

    def _proves(self, address: Address, claim: str) -> bool:
        """Anything may hold a port by now, so it gets the token only once it shows it has it."""
        from http.client import HTTPConnection, HTTPException

        challenge, where = secrets.token_hex(16), urlsplit(address.url)
        connection = HTTPConnection(where.netloc, timeout=2)
        expected = proofs(address.token, challenge, connection.port, self.settings.workspace)
        try:
            connection.request("GET", f"/identity?challenge={challenge}")
            return bool(json.loads(connection.getresponse().read(1000))[claim] == expected[claim])
        except (OSError, HTTPException, ValueError, LookupError, TypeError):
            return False
        finally:
            connection.close()

    def _start_child(self) -> Address:
        settings = self.settings
        if self.draft:
            self.draft.wait_until_closed()
        hidden = settings.secret_variables - {"LIBRETRANSLATE_API_KEY"}
        inherited = {name: value for name, value in os.environ.items() if name not in hidden}
        with listen("127.0.0.1", 0) as listener, open(open_for_append(self.log), "ab") as log:
            address = Address(url_of(listener), secrets.token_urlsafe(32))
            child = self._child = subprocess.Popen(
                [sys.executable, "-P", "-c", RUN_SERVER],  # -P: the folder shadows no module
                stdin=subprocess.PIPE,
                stdout=log,
                stderr=log,
                bufsize=0,
                env=inherited | self._variables,
                pass_fds=[listener.fileno()],
                start_new_session=True,  # Ctrl-C is the agent's to handle
            )
            orders = {
                "socket": listener.fileno(),
                "token": address.token,
                "folder": str(settings.folder),
                "workspace": str(settings.workspace),
                "trusted": settings.approved and settings.fingerprint,
                "draft": self.draft and str(self.draft.folder),
                "max_mode": settings.max_mode,
                "redact": {name: os.environ[name].strip() for name in hidden & os.environ.keys()},
                "mcp_config": settings.mcp_config,
                "sandbox": {name: getattr(settings, name) for name in SANDBOX_OPTIONS},
            }
        assert child.stdin
        child.stdin.write(json.dumps(orders).encode() + b"\n")
        self._release = weakref.finalize(self, child.stdin.close)  # the child stops at its EOF
        return address
