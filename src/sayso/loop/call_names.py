"""Works out which tool a model means by a call."""

from dataclasses import replace

from sayso.events import ToolCall
from sayso.loop.agent_tools import offered_agent_tools
from sayso.loop.chosen_tools import is_chosen
from sayso.loop.turn import Turn
from sayso.protocol.agent_tools import USE_TOOL


def as_meant(call: ToolCall, turn: Turn) -> ToolCall:
    """The call under its tool's real name."""
    name = _listed_name(call.name, turn.conversation.tool_names)
    inner, arguments = call.arguments.get("name"), call.arguments.get("arguments") or {}
    # Some providers let a model name listed tools only, so one of those stands for the others.
    if name == USE_TOOL and isinstance(inner, str) and isinstance(arguments, dict):
        name, call = inner, replace(call, arguments=arguments)
    if not is_chosen(name, turn.settings):
        listed = ", ".join(turn.conversation.tool_names) or "none"
        call = replace(call, problem=f"--tools leaves {name:.100} out. The tools are: {listed}.")
    return with_kind(replace(call, name=name), turn)


def with_kind(call: ToolCall, turn: Turn) -> ToolCall:
    specs = (*turn.served, *(tool.spec for tool in offered_agent_tools(turn).values()))
    return next((replace(call, kind=spec.kind) for spec in specs if spec.name == call.name), call)


def _listed_name(name: str, listed: list[str]) -> str:
    """Small models write `read` or `functions.Read` for `Read`."""
    if name in listed:
        return name
    bare = name.strip().rpartition(".")[2].lower()
    return next((real for real in listed if real.lower() == bare), name)
