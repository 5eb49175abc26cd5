"""The gate's part in the calls that the agent runs itself, such as one that starts a sub-agent."""

from sayso.extensions.hooks import HookDecision
from sayso.gate.attempt import Attempt
from sayso.gate.gate import Gate
from sayso.protocol import Approval, Caller, Json, Refusal
from sayso.protocol.agent_tools import AGENT_TOOL_NAMES
from sayso.protocol.operations.turns import Admission, AdmitAgentCall, FinishAgentCall
from sayso.workspace.tool import Tool


class RunByAgent(Tool):
    """Stands for such a tool. It changes nothing itself, and the agent checks its arguments."""

    def validate(self, arguments: Json) -> Json:
        return arguments


RUN_BY_AGENT = RunByAgent(dict, "read", subject="subagent_type")


async def tool_named(name: str, gate: Gate) -> Tool:
    is_agents = name in AGENT_TOOL_NAMES and name not in gate.catalog.tools
    return RUN_BY_AGENT if is_agents else await gate.catalog.find(name)


async def admit(request: AdmitAgentCall, gate: Gate, caller: Caller) -> Admission:
    if request.name not in AGENT_TOOL_NAMES:
        raise Refusal(400, f"{request.name!r:.100} is not one of the agent's own tools.")
    attempt = Attempt(
        request.name, request.arguments, caller, ticket=request.ticket, always=request.always
    )
    outcome = await gate.admit(attempt, RUN_BY_AGENT)
    if isinstance(outcome, Approval):
        return Admission(approval=vars(outcome), arguments={}, hooks_said={})
    said = outcome.hook_decision
    words = {"updated_by": said.updated_by, "context": said.context, "notice": said.notice}
    return Admission(approval=None, arguments=outcome.arguments, hooks_said=words)


async def finish(request: FinishAgentCall, gate: Gate, caller: Caller) -> dict[str, str]:
    words = request.hooks_said
    before = HookDecision(
        updated_by=words.get("updated_by", ""),
        context=words.get("context", ""),
        notice=words.get("notice", ""),
    )
    return await gate.hooks.after(
        caller, request.name, RUN_BY_AGENT, request.arguments, request.result, before
    )
