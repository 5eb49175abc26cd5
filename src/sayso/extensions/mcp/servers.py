"""The user's MCP servers. Nothing starts, and the SDK is not loaded, until a tool is wanted."""

import asyncio
import time
from collections.abc import Iterable
from dataclasses import replace

from sayso.extensions.mcp import connection
from sayso.extensions.mcp.connection import McpConnection
from sayso.extensions.mcp.lists import ServerLists
from sayso.extensions.mcp.remote import RemoteTool, prefix_of
from sayso.protocol import ToolSpec, UsageError, as_json
from sayso.workspace.call import ToolError
from sayso.workspace.workspace import Workspace

FINDER_SECONDS = 15  # how long after their start the finder still waits for the servers
# Beyond these, a server's tools are left to the finder.
MAX_LISTED, MAX_LISTED_BYTES = 40, 20_000
BYTES_A_WINDOW_TOKEN = 0.35  # about a tenth of the window
MAX_NAMES_TOLD = 30


class McpServers:
    """Every server in the user's lists, and the tools that they offer."""

    def __init__(self, workspace: Workspace) -> None:
        """The lists are read now, while they are still what the user trusted."""
        self.lists = ServerLists(workspace.settings)
        self.connections = [McpConnection(workspace, listed) for listed in self.lists.servers]
        self._told_problems: set[tuple[str, str]] = set()  # with the conversation
        self._told_tools: dict[str, set[str]] = {}  # by reader
        self._started = 0.0

    async def start(self, patience_seconds: float, even_slow: bool = True) -> None:
        """Start them all, and wait for those that are ready within that time of the first start."""
        starts = {server: server.start() for server in self.connections}
        if waits := [starts[server] for server in starts if even_slow or not server.is_known_slow]:
            await connection.load_sdk()
            self._started = self._started or time.monotonic()
            await asyncio.wait(waits, timeout=self._started + patience_seconds - time.monotonic())

    async def specs(self, window: int, for_finder: bool) -> list[ToolSpec]:
        """The tools that are known in time. A server's are all listed, or all on demand."""
        await self.start(FINDER_SECONDS if for_finder else connection.PROMPT_SECONDS, for_finder)
        room = min(MAX_LISTED_BYTES, window * BYTES_A_WINDOW_TOKEN if window else MAX_LISTED_BYTES)
        listed: list[ToolSpec] = []
        on_demand: list[ToolSpec] = []
        for server in self.connections:
            specs = [tool.spec(name) for name, tool in server.tools.items()]
            if len(listed + specs) <= MAX_LISTED and _bytes_in(listed + specs) <= room:
                listed += specs
            else:
                on_demand += specs
            on_demand += (tool.spec(name) for name, tool in server.resource_tools.items())
        return listed + [replace(spec, on_demand=True) for spec in on_demand]

    def named(self, name: str) -> McpConnection:
        if server := self.owner_of(prefix_of(name)):
            return server
        raise UsageError(f"There is no MCP server {name!r:.100}. `sayso mcp list` names them.")

    def owner_of(self, name: str) -> McpConnection | None:
        """The server of a tool or a prompt."""
        owners = [s for s in self.connections if name.lower().startswith(prefix_of(s.name).lower())]
        exact = [server for server in owners if name.startswith(prefix_of(server.name))]
        return next(iter(exact or owners), None)

    async def find(self, name: str) -> RemoteTool | None:
        """Waits for the tool's own server, and for no other."""
        if not (server := self.owner_of(name)):
            return None
        await asyncio.wait([server.start()])
        if not (server.tools or server.resource_tools) and server.problem:
            raise ToolError(server.problem)
        return server.tools.get(name) or server.resource_tools.get(name)

    def news_for_model(self, reader: str, afresh: bool) -> str:
        """The servers, their instructions, and how their tools changed since the last prompt."""
        if not self.connections:
            return ""
        tools = {name for server in self.connections for name in server.tools}
        known, self._told_tools[reader] = self._told_tools.get(reader, tools), tools
        if afresh:
            names = ", ".join(server.name for server in self.connections)
            # Without this, a model would not look for tools that came late or are on demand.
            lines = [f"MCP servers: {names}. find_tools gives any tools of theirs that you lack."]
            for server in self.connections:
                server.has_instructions.discard(reader)
        else:
            changes = {"New, through find_tools": tools - known, "Gone": known - tools}
            lines = [f"{how}: {_some(names)}." for how, names in changes.items() if names]
        lines += (server.new_instructions(reader) for server in self.connections)
        return "\n\n".join(filter(None, lines))

    def notices(self, conversation: str) -> list[str]:
        """What is wrong, less what this conversation has been told."""
        problems = list(self.lists.mistakes)
        for server in self.connections:
            problems += (f"MCP server {server.name!r} {text}." for text in server.offer.problems)
            problems.append(server.problem)
        news = [
            text for text in problems if text and (conversation, text) not in self._told_problems
        ]
        self._told_problems.update((conversation, text) for text in news)
        return news

    async def close(self) -> None:
        await asyncio.gather(*(server.close() for server in self.connections))


def _bytes_in(specs: Iterable[ToolSpec]) -> int:
    return len(as_json([spec.schema for spec in specs]))


def _some(names: set[str]) -> str:
    more = len(names) - MAX_NAMES_TOLD
    return ", ".join(sorted(names)[:MAX_NAMES_TOLD]) + (f" and {more} more" if more > 0 else "")
