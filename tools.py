"""The tool table. A new tool is one typed function, and one line here.

Each line declares a risk, from which the policy decides whether a call runs, asks or is denied.
"""

from sayso.protocol import Json
from sayso.runtime.tool import Tool
from sayso.toolbox import clock

TOOL_REGISTRY: dict[str, Tool] = {
    "get_nanotime": Tool(clock.get_nanotime, "read", public=True, guide=clock.NANOTIME),
}

TOOL_SCHEMAS: list[Json] = [tool.spec(name).schema for name, tool in TOOL_REGISTRY.items()]
