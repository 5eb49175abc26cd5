"""Suggests paths while the user types a mention."""

import time
from itertools import islice

from sayso.extensions.mcp.remote import prefix_of
from sayso.extensions.mcp.servers import McpServers
from sayso.filesystem.listing import walk
from sayso.policy.policy import Policy
from sayso.protocol import Caller
from sayso.protocol.operations.status import CompletePath, PathCompletions
from sayso.workspace.workspace import Workspace

MAX_PATHS = 12
SECONDS = 0.08  # for the search at any depth. A huge folder gives what was found by then.


def complete_path(request: CompletePath, workspace: Workspace, caller: Caller) -> PathCompletions:
    server_name, colon, start_of_uri = request.prefix.partition(":")
    if colon and (server := workspace.part(McpServers).owner_of(prefix_of(server_name))):
        uris = (resource["uri"] for resource in server.offer.resources or ())
        return {
            "paths": [f"{server.name}:{uri}" for uri in uris if start_of_uri in uri][:MAX_PATHS]
        }
    root, allowed = workspace.root, workspace.part(Policy).read_filter(caller)
    typed = request.prefix.lstrip("\"'").removeprefix("./").lower()
    folder, slash, start = typed.rpartition("/")
    anywhere = bool(start and not slash)
    deadline, found = time.monotonic() + SECONDS, []

    def consider(path: str, ending: str = "") -> None:
        parent, _, name = path.lower().rpartition("/")
        if name.startswith(start) and (anywhere or parent == folder):
            found.append(path + ending)

    def enter(path: str) -> bool:
        consider(path, "/")
        on_the_way = f"{folder}/".startswith(f"{path.lower()}/")
        return on_the_way or (anywhere and time.monotonic() < deadline)

    for path, _ in walk(root, enter=enter):
        consider(path)
        if "/" in path and time.monotonic() > deadline and anywhere:
            break
    found.sort(key=lambda path: (path.rstrip("/").count("/"), path.startswith("."), path))
    return {"paths": list(islice((path for path in found if allowed(root / path)), MAX_PATHS))}
