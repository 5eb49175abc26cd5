"""Every tool that a server offers, by name."""

from collections.abc import Callable, Mapping
from functools import cached_property
from typing import Any

from sayso.extensions.mcp.servers import McpServers
from sayso.gate.user_tools import UserTools, as_tool
from sayso.protocol import Refusal, ToolSpec
from sayso.workspace.tool import Tool
from sayso.workspace.workspace import Workspace


class Catalog:
    """The registry's tools, the user's own, and those of the user's MCP servers."""

    def __init__(self, registry: Mapping[str, Callable[..., Any]], workspace: Workspace) -> None:
        self._registry, self._settings = registry, workspace.settings
        self.servers = workspace.part(McpServers)

    @cached_property
    def user_tools(self) -> UserTools:
        return UserTools(self._settings, taken=list(self._registry))

    @property
    def tools(self) -> dict[str, Tool]:
        """Those that run in this process. A program may add to the registry at any time."""
        registered = {name: as_tool(function) for name, function in self._registry.items()}
        return registered | self.user_tools.tools

    def specs(self) -> list[ToolSpec]:
        """Of `tools`. Those of MCP servers come from `servers`, for the token's holder alone."""
        return [tool.spec(name) for name, tool in self.tools.items()]

    async def find(self, name: str) -> Tool:
        if name in self._registry:
            return as_tool(self._registry[name])
        if tool := self.user_tools.tools.get(name) or await self.servers.find(name):
            return tool
        known = ", ".join(self.tools)
        raise Refusal(404, f"There is no tool {name!r:.100}. The tools are: {known}.")
