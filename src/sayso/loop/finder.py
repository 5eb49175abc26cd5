"""Lets the model reach the tools that its fixed list leaves out."""

import re

from sayso.events import ToolCall
from sayso.loop.agent_tools import AgentTool
from sayso.loop.arguments import TEXT, BadArguments, object_of
from sayso.loop.chosen_tools import is_chosen
from sayso.loop.turn import Turn
from sayso.protocol import Json, ToolSpec
from sayso.protocol.agent_tools import FIND_TOOLS, USE_TOOL

MAX_FOUND = 6
MAX_NAMED = 300  # where nothing is found


async def _find(turn: Turn, call: ToolCall) -> Json:
    query = call.arguments.get("query")
    if not isinstance(query, str):
        raise BadArguments
    listed = turn.conversation.tool_names
    specs = [
        spec
        for spec in await turn.client.specs(wait=True)
        if spec.name not in listed and is_chosen(spec.name, turn.settings)
    ]
    scores = {spec.name: _score(spec, query.lower()) for spec in specs}
    matching = (spec for spec in specs if scores[spec.name])
    found = sorted(matching, key=lambda spec: -scores[spec.name])[:MAX_FOUND]
    others = [spec.name for spec in specs if spec not in found]
    return {
        "tools": [spec.schema["function"] for spec in found],
        "other_names": others[: MAX_FOUND * 3 if found else MAX_NAMED],
    }


def _score(spec: ToolSpec, query: str) -> int:
    name, description = spec.name.lower(), spec.description.lower()
    words = re.findall(r"[^\W_]{2,}", query)
    by_words = sum(3 * (word in name) + (word in description) for word in words)
    return 100 * (name in query) + by_words


async def _refuse(turn: Turn, call: ToolCall) -> Json:
    """A good call of `use_tool` has become the call that it stands for, and never gets here."""
    raise BadArguments


FIND_TOOLS_TOOL = AgentTool(
    ToolSpec(
        FIND_TOOLS,
        "Get the schemas of more tools, by keywords: a web browser, memory, and MCP servers.",
        object_of(["query"], query=TEXT),
    ),
    _find,
)
USE_TOOL_TOOL = AgentTool(
    ToolSpec(
        USE_TOOL,
        f"Call a tool that {FIND_TOOLS} gave.",
        object_of(["name"], name=TEXT, arguments={"type": "object"}),
    ),
    _refuse,
)
