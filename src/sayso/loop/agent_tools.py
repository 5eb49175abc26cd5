"""Runs the tools that need a model, the conversation or the user. The gate judges them first."""

from collections.abc import Awaitable, Callable
from dataclasses import dataclass, replace

from sayso.events import ToolCall
from sayso.loop.arguments import BadArguments
from sayso.loop.turn import Turn
from sayso.protocol import Approval, Caller, Json, Refusal, ToolSpec, as_json
from sayso.protocol.builtin_calls import READ
from sayso.protocol.operations.turns import AdmitAgentCall, FinishAgentCall


@dataclass(frozen=True)
class AgentTool:
    """A tool that the agent runs itself."""

    spec: ToolSpec
    run: Callable[[Turn, ToolCall], Awaitable[Json]]
    for_sub_agents: bool = True
    needs_person: bool = False  # it is listed only where somebody can answer


def offered_agent_tools(turn: Turn) -> dict[str, AgentTool]:
    """They serve coding work, so they join only a server that has files. Its names win."""
    served = {spec.name for spec in turn.served}
    if READ not in served:
        return {}
    return {tool.spec.name: tool for tool in turn.role.agent_tools if tool.spec.name not in served}


def offered_specs(turn: Turn) -> list[ToolSpec]:
    """Every tool that the turn can call: the server's, and then the agent's own."""
    return [*turn.served, *(tool.spec for tool in offered_agent_tools(turn).values())]


async def run_agent_tool(
    tool: AgentTool, turn: Turn, call: ToolCall, caller: Caller, ticket: str, always: bool
) -> Json | Approval:
    request = AdmitAgentCall(call.name, call.arguments, ticket, always)
    admission = await turn.client.ask_if_offered(request, caller)
    if admission is None:  # the server is another program's, and knows no rules
        _obey_deny_rules(call, caller)
        return await _run(tool, turn, call)
    if approval := admission["approval"]:
        return Approval.from_json(approval)
    call = replace(call, arguments=admission["arguments"])
    result = await _run(tool, turn, call)
    finish = FinishAgentCall(call.name, call.arguments, result, admission["hooks_said"])
    return result | await turn.client.ask(finish, caller)


async def _run(tool: AgentTool, turn: Turn, call: ToolCall) -> Json:
    try:
        return await tool.run(turn, call)
    except BadArguments as fault:
        schema = as_json(tool.spec.parameters)
        problem = f"Bad arguments. {fault}".rstrip()
        raise Refusal(400, f"{problem} {call.name} takes {schema}.") from None


def _obey_deny_rules(call: ToolCall, caller: Caller) -> None:
    for rule in caller.rules:
        if rule.effect == "deny" and rule.text.lower() == call.name.lower():
            raise Refusal(403, f"{call.name} is denied by {rule.source}.")
