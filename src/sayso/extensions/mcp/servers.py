"""The user's MCP servers. Nothing starts, and the SDK is not loaded, until a tool is wanted."""

import asyncio
import time
from collections.abc import Iterable
from dataclasses import replace

from sayso.extensions.mcp.connection import McpConnection
from sayso.extensions.mcp.remote import RemoteTool, prefix_of
from sayso.protocol import ToolSpec, UsageError, as_json
from sayso.settings.mcp import ServerEntry, list_files, read_list
from sayso.workspace.call import ToolError
from sayso.workspace.workspace import Workspace

# How long after their start a prompt, and then the finder, may still wait for the servers.
PROMPT_SECONDS, FINDER_SECONDS = 2, 15
# Beyond these, a server's tools are left to the finder.
MAX_LISTED, MAX_LISTED_BYTES = 40, 20_000
BYTES_A_WINDOW_TOKEN = 0.35  # about a tenth of the window


class McpServers:
    """Every server in the user's lists, and the tools that they offer."""

    def __init__(self, workspace: Workspace) -> None:
        """The lists are read now, while they are still what the user trusted."""
        self.links: dict[str, McpConnection] = {}  # by the prefix of their tools' names
        self.mistakes: list[str] = []
        self._told: set[tuple[str, str]] = set()
        self._started = 0.0
        settings = workspace.settings
        for scope, path in list_files(settings).items():
            if scope == "project" and not (settings.trusted and path in settings.digests):
                continue
            try:
                entries = read_list(path)["mcpServers"]
            except UsageError as error:
                self.mistakes.append(f"A list of MCP servers is left out. {error}")
                continue
            for name, fields in entries.items():
                try:
                    entry = ServerEntry.from_json(fields).expanded(settings)
                except UsageError as error:
                    self.mistakes.append(f"MCP server {name!r} in {path} is left out. {error}")
                    continue
                if not fields.get("disabled"):
                    self.links.setdefault(
                        prefix_of(name), McpConnection(workspace, name, scope, entry)
                    )

    async def start(self, patience_seconds: float) -> None:
        """Start them all, and wait for those that are ready within that time of the first start."""
        self._started = self._started or time.monotonic()
        if waits := [link.start() for link in self.links.values()]:
            await asyncio.wait(waits, timeout=self._started + patience_seconds - time.monotonic())

    async def specs(self, window: int, for_finder: bool) -> list[ToolSpec]:
        """The tools that are known in time. A server's are all listed, or all on demand."""
        await self.start(FINDER_SECONDS if for_finder else PROMPT_SECONDS)
        room = min(MAX_LISTED_BYTES, window * BYTES_A_WINDOW_TOKEN if window else MAX_LISTED_BYTES)
        listed: list[ToolSpec] = []
        on_demand: list[ToolSpec] = []
        for link in self.links.values():
            specs = [tool.spec(name) for name, tool in link.tools.items()]
            if len(listed + specs) <= MAX_LISTED and _bytes_in(listed + specs) <= room:
                listed += specs
            else:
                on_demand += (replace(spec, on_demand=True) for spec in specs)
        return listed + on_demand

    async def find(self, name: str) -> RemoteTool | None:
        """Waits for the tool's own server, and for no other."""
        link = next((link for prefix, link in self.links.items() if name.startswith(prefix)), None)
        if not link:
            return None
        await asyncio.wait([link.start()])
        if not link.tools and link.problem:
            raise ToolError(link.problem)
        return link.tools.get(name)

    def reminder(self) -> str:
        """Without it, a model would not look for tools that came late or are on demand."""
        names = ", ".join(link.name for link in self.links.values())
        if not names:
            return ""
        return f"MCP servers: {names}. find_tools gives any tools of theirs that you lack."

    def notices(self, conversation: str) -> list[str]:
        """What is wrong, less what this conversation has been told."""
        problems = [*self.mistakes, *(link.problem for link in self.links.values())]
        news = [text for text in problems if text and (conversation, text) not in self._told]
        self._told.update((conversation, text) for text in news)
        return news

    async def close(self) -> None:
        await asyncio.gather(*(link.close() for link in self.links.values()))


def _bytes_in(specs: Iterable[ToolSpec]) -> int:
    return len(as_json([spec.schema for spec in specs]))
