"""What the agent asks about a turn's calls, and about its end."""

from sayso.extensions.session_hooks import SessionHooks
from sayso.gate.gate import Gate
from sayso.protocol import Caller, Json, Refusal
from sayso.protocol.operations.base import Nothing
from sayso.protocol.operations.turns import (
    Decline,
    FindWriters,
    RunStopHooks,
    StopHookAnswer,
    Writers,
)
from sayso.routes.agent_calls import tool_named
from sayso.workspace.call import ToolError
from sayso.workspace.workspace import Workspace


async def find_writers(request: FindWriters, gate: Gate, caller: Caller) -> Writers:
    async def can_change_things(name: str, arguments: Json) -> bool:
        try:
            tool = await tool_named(name, gate)
            verdict = gate.policy.judge(name, tool, tool.validate(arguments), caller)
        except (Refusal, ToolError):
            return False
        return verdict.writes or verdict.effect == "ask" or tool.risk == "write"

    return {"writers": [await can_change_things(*call) for call in request.calls]}


async def decline(request: Decline, gate: Gate, caller: Caller) -> Nothing:
    with gate.audit.recording(request.name, request.arguments, caller) as entry:
        entry.risk = (await tool_named(request.name, gate)).risk
        entry.decision, entry.rule = "declined", request.by
        entry.result = {"error": "Not approved."}
    return {}


async def run_stop_hooks(
    request: RunStopHooks, workspace: Workspace, caller: Caller
) -> StopHookAnswer:
    said = await workspace.part(SessionHooks).on_stop(caller, request.again)
    return {"objection": said.reason if said.effect == "deny" else "", "notice": said.notice}
