"""Every tool that a server offers, by name."""

from collections.abc import Mapping

from sayso.protocol import Refusal, ToolSpec
from sayso.runtime.tool import Tool


class Catalog:
    def __init__(self, registry: Mapping[str, Tool]) -> None:
        self._registry = registry

    @property
    def names(self) -> list[str]:
        return list(self._registry)

    async def specs(self) -> list[ToolSpec]:
        return [tool.spec(name) for name, tool in self._registry.items()]

    async def find(self, name: str) -> Tool:
        if name not in self._registry:
            known = ", ".join(self._registry)
            raise Refusal(404, f"There is no tool {name!r:.100}. The tools are: {known}.")
        return self._registry[name]
