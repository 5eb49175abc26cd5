"""Tells the model which of the sandbox's limits a command met, and the narrowest way through."""

import os
import re
import sys
from collections.abc import Iterator
from dataclasses import dataclass, field
from pathlib import Path

from sayso.protocol.hosts import Host
from sayso.sandbox.layout import Layout
from sayso.workspace.workspace import Workspace

NO_WRITE = "Read-only file system|EROFS|resource busy"
if sys.platform == "darwin":
    NO_WRITE += "|Operation not permitted"
NO_NETWORK = (
    "network is unreachable|could not resolve|failure resolving|name resolution|nodename nor"
    "|network (connectivity is|was) disabled|EAI_AGAIN|ENOTFOUND|ENETUNREACH"
)
NO_SERVER = "(couldn't|cannot|failed to|could not) connect|connection refused|ECONNREFUSED"
NO_ACCESS = "Permission denied|EACCES|not permitted"
NO_FILE = "No such file|ENOENT"
NO_RENAME = "cross-device link|EXDEV"
PORT = re.compile(r"(?:port |(?:localhost|127\.0\.0\.1|::1\]?)(?:[:/]|', ))(\d{2,5})\b")
LEAVE = "set outside_sandbox, which asks the user"
MAX_NAMED = 5


@dataclass
class Observed:
    """What the sandbox itself saw of a command. The rest is guessed from its output."""

    refusals: dict[Host, str] = field(default_factory=dict)
    secrets_read: list[Path] = field(default_factory=list)
    withheld_variables: list[str] = field(default_factory=list)
    left_running: bool = False


def advice(workspace: Workspace, layout: Layout, observed: Observed, output: str) -> str:
    """`output` is what the command printed that may tell of a failure."""
    told = [
        *list(observed.refusals.values())[:MAX_NAMED],
        *_secrets(workspace, layout, observed, output),
        *_writes(layout, output),
        *(() if observed.refusals else _network(output)),
    ]
    if _lines(NO_RENAME, output) and not workspace.settings.draft:  # a draft has its own cause
        told += [
            "In the sandbox, /tmp is another file system than the workspace, so rename() and hard "
            "links between them fail. Set TMPDIR to a folder in the workspace."
        ]
    if observed.left_running:
        told += ["What it left running ended with it. To keep a server, set run_in_background."]
    if _lines("^(bwrap|nsenter|sandbox-exec): ", output):
        told += [f"The sandbox could not be set up. To run without it, {LEAVE}."]
    return " ".join(dict.fromkeys(told))


def _secrets(
    workspace: Workspace, layout: Layout, observed: Observed, output: str
) -> Iterator[str]:
    refused, missing = _lines(f"{NO_ACCESS}|{NO_WRITE}", output), _lines(NO_FILE, output)
    named = [
        path
        for path, access in layout
        if access == "hidden" and (f"{path}/" in missing or _names(refused, path.name))
    ]
    if hidden := list(dict.fromkeys([*observed.secrets_read, *named]))[:MAX_NAMED]:
        yield (
            f"The sandbox hides {', '.join(map(workspace.shown, hidden))}. If that is needed, the "
            "user can pass variables with --pass-env NAME, or list a file under secrets.show."
        )
    if wanted := [name for name in observed.withheld_variables if _names(output, name)][:MAX_NAMED]:
        flags = " ".join(f"--pass-env {name}" for name in wanted)
        yield f"Commands are not given {', '.join(wanted)}. The user can allow it with {flags}."


def _writes(layout: Layout, output: str) -> Iterator[str]:
    refused = _lines(NO_WRITE, output)
    if refused and layout.sandbox_level in ("read-only", "throwaway"):
        yield "The sandbox lets this command change nothing."
    elif re.search(r"\.git\b|config file", refused):
        yield (
            "In the sandbox only a plain `git` command writes .git, and never its hooks or "
            f"config. For those, {LEAVE}."
        )
    elif refused:
        yield (
            "The sandbox lets commands write only to the workspace and /tmp, and not to .git, "
            ".sayso, .claude or sayso's own code. Keep to those, as with a virtualenv. The user "
            f"can add a folder with --add-dir or sandbox.writable. Or else {LEAVE}."
        )
    is_not_owner = _lines("chang(e|ing) ownership", output) or (
        _lines(NO_ACCESS, output) and layout.root.stat().st_uid != 0
    )
    if is_not_owner and os.geteuid() == 0:
        yield f"In the sandbox, root has no power over other users' files. For that, {LEAVE}."


def _network(output: str) -> Iterator[str]:
    if socket := re.search(r"(/var)?/run/[\w./-]*(\.sock|PGSQL\.\d+)", output):
        yield (
            f"The sandbox hides sockets such as {socket[0]}. Use TCP, and put localhost:PORT in "
            f"hosts. Or else {LEAVE}."
        )
    elif refused := _lines(NO_SERVER, output):
        port = found[1] if (found := PORT.search(refused) or PORT.search(output)) else "PORT"
        yield (
            f"The sandbox has its own localhost. To ask for a server of this machine, set hosts "
            f'to ["localhost:{port}"]. The user can allow it with '
            f"--allowedTools 'Network(localhost:{port})'."
        )
    elif _lines(NO_NETWORK, output):
        yield (
            "The sandbox has no network but the proxy in HTTPS_PROXY. To ask for a host, put it in "
            f"hosts. For a program that cannot use a proxy, {LEAVE}."
        )


def _lines(sign: str, output: str) -> str:
    return "\n".join(filter(re.compile(sign, re.IGNORECASE).search, output.splitlines()))


def _names(text: str, name: str) -> bool:
    return name in text and bool(re.search(rf"(?<![\w.]){re.escape(name)}\b", text))
