"""Every tool that a server offers, by name."""

from collections.abc import Mapping

from sayso.extensions.mcp.servers import McpServers
from sayso.protocol import Refusal, ToolSpec
from sayso.workspace.tool import Tool
from sayso.workspace.workspace import Workspace


class Catalog:
    def __init__(self, registry: Mapping[str, Tool], workspace: Workspace) -> None:
        self._registry = registry
        self.servers = workspace.part(McpServers)

    @property
    def names(self) -> list[str]:
        return list(self._registry)

    async def specs(self) -> list[ToolSpec]:
        """Our own tools. Those of MCP servers come from `servers`, for the token's holder."""
        return [tool.spec(name) for name, tool in self._registry.items()]

    async def find(self, name: str) -> Tool:
        if tool := self._registry.get(name) or await self.servers.find(name):
            return tool
        known = ", ".join(self._registry)
        raise Refusal(404, f"There is no tool {name!r:.100}. The tools are: {known}.")
