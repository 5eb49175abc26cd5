"""Works out which tool a model means by a call."""

from dataclasses import replace

from sayso.events import ToolCall
from sayso.loop.agent_tools import offered_specs
from sayso.loop.chosen_tools import is_chosen
from sayso.loop.turn import Turn
from sayso.protocol.agent_tools import USE_TOOL


def with_kind(call: ToolCall, turn: Turn) -> ToolCall:
    """The call as the model wrote it, which the history needs, with the kind that it means."""
    name = as_meant(call, turn).name
    kinds = (spec.kind for spec in offered_specs(turn) if spec.name == name)
    return replace(call, kind=next(kinds, call.kind))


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
    return replace(call, name=name)


def _listed_name(name: str, listed: list[str]) -> str:
    """Small models write `read` or `functions.Read` for `Read`."""
    if name in listed:
        return name
    bare = name.strip().rpartition(".")[2].lower()
    return next((real for real in listed if real.lower() == bare), name)
