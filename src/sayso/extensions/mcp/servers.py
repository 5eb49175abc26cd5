"""The user's MCP servers. Nothing starts, and the SDK is not loaded, until a tool is wanted."""

import asyncio
import time
from collections.abc import Iterable, Iterator
from dataclasses import replace
from pathlib import Path

from sayso.extensions.mcp.connection import McpConnection
from sayso.extensions.mcp.remote import RemoteTool, prefix_of
from sayso.protocol import Json, ToolSpec, UsageError, as_json
from sayso.settings.layers import NO_SUCH_SETTING
from sayso.settings.mcp import ServerEntry, forbidden_by, is_turned_off, list_files
from sayso.settings.options import Unused, notices_of
from sayso.settings.server_lists import read_list
from sayso.workspace.call import ToolError
from sayso.workspace.workspace import Workspace

# How long after their start a prompt, and then the finder, may still wait for the servers.
PROMPT_SECONDS, FINDER_SECONDS = 2, 15
# Beyond these, a server's tools are left to the finder.
MAX_LISTED, MAX_LISTED_BYTES = 40, 20_000
BYTES_A_WINDOW_TOKEN = 0.35  # about a tenth of the window
LIST_KEYS = ("mcpServers", "$schema")


class McpServers:
    """Every server in the user's lists, and the tools that they offer."""

    def __init__(self, workspace: Workspace) -> None:
        """The lists are read now, while they are still what the user trusted."""
        self.connections: dict[str, McpConnection] = {}  # by the prefix of their tools' names
        self.mistakes: list[str] = []
        self.turned_off: dict[str, str] = {}  # why, by name
        self._workspace = workspace
        self._told: set[tuple[str, str]] = set()
        self._started = 0.0
        seen: set[str] = set()
        for scope, place, entries in self._lists():
            for name, fields in entries.items():
                if prefix_of(name) not in seen:  # an entry that is off also hides a weaker one
                    seen.add(prefix_of(name))
                    self._add(name, scope, place, fields)

    def _lists(self) -> Iterator[tuple[str, Path | str, Json]]:
        """Each list's scope, place and entries, the strongest first."""
        settings = self._workspace.settings
        yield "run", "this run's list", settings.mcp_config or {}
        for scope, path in list_files(settings).items():
            if scope == "project" and path not in settings.digests:
                continue
            try:
                document = read_list(path)
            except UsageError as error:
                self.mistakes.append(f"A list of MCP servers is left out. {error}")
                continue
            self._name_unused([key for key in document if key not in LIST_KEYS], path)
            yield scope, path, document["mcpServers"]

    def _add(self, name: str, scope: str, place: Path | str, fields: object) -> None:
        settings = self._workspace.settings
        if is_turned_off(fields):
            self.turned_off[name] = f"its entry in {place}"
            return
        try:
            entry = ServerEntry.from_json(fields)
            if not forbidden_by(settings, name, scope, entry):  # if it is, it needs no variables
                entry = entry.expanded(settings)
        except UsageError as error:
            self.mistakes.append(f"MCP server {name!r} in {place} is left out. {error}")
            return
        if source := forbidden_by(settings, name, scope, entry):
            self.turned_off[name] = source
            return
        self._name_unused([f"{name}.{key}" for key in entry.unused_keys], place)
        self.connections[prefix_of(name)] = McpConnection(self._workspace, name, scope, entry)

    def _name_unused(self, keys: list[str], place: Path | str) -> None:
        self.mistakes += notices_of(Unused("setting", key, place, NO_SUCH_SETTING) for key in keys)

    async def start(self, patience_seconds: float) -> None:
        """Start them all, and wait for those that are ready within that time of the first start."""
        self._started = self._started or time.monotonic()
        if waits := [server.start() for server in self.connections.values()]:
            await asyncio.wait(waits, timeout=self._started + patience_seconds - time.monotonic())

    async def specs(self, window: int, for_finder: bool) -> list[ToolSpec]:
        """The tools that are known in time. A server's are all listed, or all on demand."""
        await self.start(FINDER_SECONDS if for_finder else PROMPT_SECONDS)
        room = min(MAX_LISTED_BYTES, window * BYTES_A_WINDOW_TOKEN if window else MAX_LISTED_BYTES)
        listed: list[ToolSpec] = []
        on_demand: list[ToolSpec] = []
        for server in self.connections.values():
            specs = [tool.spec(name) for name, tool in server.tools.items()]
            if len(listed + specs) <= MAX_LISTED and _bytes_in(listed + specs) <= room:
                listed += specs
            else:
                on_demand += (replace(spec, on_demand=True) for spec in specs)
        return listed + on_demand

    async def find(self, name: str) -> RemoteTool | None:
        """Waits for the tool's own server, and for no other."""
        server = next(
            (server for prefix, server in self.connections.items() if name.startswith(prefix)), None
        )
        if not server:
            return None
        await asyncio.wait([server.start()])
        if not server.tools and server.problem:
            raise ToolError(server.problem)
        return server.tools.get(name)

    def reminder(self) -> str:
        """Without it, a model would not look for tools that came late or are on demand."""
        names = ", ".join(server.name for server in self.connections.values())
        if not names:
            return ""
        return f"MCP servers: {names}. find_tools gives any tools of theirs that you lack."

    def notices(self, conversation: str) -> list[str]:
        """What is wrong, less what this conversation has been told."""
        problems = [*self.mistakes, *(server.problem for server in self.connections.values())]
        news = [text for text in problems if text and (conversation, text) not in self._told]
        self._told.update((conversation, text) for text in news)
        return news

    async def close(self) -> None:
        await asyncio.gather(*(server.close() for server in self.connections.values()))


def _bytes_in(specs: Iterable[ToolSpec]) -> int:
    return len(as_json([spec.schema for spec in specs]))
