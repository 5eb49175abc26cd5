"""What `--tools`, `--system-prompt` and `--append-system-prompt` make of the prefix."""

from dataclasses import replace

from sayso.events import Notice, Prefix
from sayso.loop.agent_tools import offered_specs
from sayso.loop.turn import Turn
from sayso.protocol import MCP_PREFIX
from sayso.protocol.builtin_calls import APPLY_PATCH, EDIT
from sayso.settings import Settings
from sayso.settings.rules import is_among


def is_chosen(name: str, settings: Settings) -> bool:
    """`--tools` chooses among sayso's own, and leaves those of MCP servers."""
    if settings.tools is None or name.startswith(MCP_PREFIX):
        return True
    name = EDIT if name == APPLY_PATCH else name
    return name.lower() in map(str.lower, settings.tools)


def as_flags_say(prefix: Prefix, turn: Turn) -> Prefix:
    """A resumed conversation's prefix changes only where a flag of this run differs from it."""
    settings = turn.settings
    if settings.system_prompt or settings.append_system_prompt:
        prefix = replace(prefix, system=turn.role.system_prompt)
    if settings.tools is None:
        return prefix
    specs = offered_specs(turn)
    known = {spec.name.lower() for spec in specs}
    unknown = [name for name in settings.tools if name.lower() not in known]
    if unknown and not turn.caller.context:  # a sub-agent lacks some, such as Task
        turn.emit(Notice(f"--tools names no tool with: {', '.join(unknown)}."))
    own = [s for s in specs if not s.name.startswith(MCP_PREFIX) and is_chosen(s.name, settings)]
    own = [spec for spec in own if is_among(spec.name, turn.caller.tools)]  # a role has fewer
    own = [spec for spec in own if spec.name != APPLY_PATCH]
    of_servers = [spec for spec in prefix.tools if spec.name.startswith(MCP_PREFIX)]
    return replace(prefix, tools=(*own, *of_servers))
