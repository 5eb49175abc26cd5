"""What the agent asks about a turn's calls, and about its end."""

from sayso.extensions.hooks import HookDecision
from sayso.extensions.session_hooks import SessionHooks
from sayso.gate.gate import Gate
from sayso.protocol import Caller, Json, Refusal
from sayso.protocol.operations.base import Nothing
from sayso.protocol.operations.turns import (
    Decline,
    FindWriters,
    HookAnswer,
    RunCompactionHooks,
    RunEndHooks,
    RunStopHooks,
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


async def run_stop_hooks(request: RunStopHooks, workspace: Workspace, caller: Caller) -> HookAnswer:
    said = await workspace.part(SessionHooks).on_stop(caller, request.again)
    return _answer_of(said)


async def run_compaction_hooks(
    request: RunCompactionHooks, workspace: Workspace, caller: Caller
) -> HookAnswer:
    hooks = workspace.part(SessionHooks)
    return _answer_of(await hooks.on_compaction(caller, request.trigger, request.focus))


async def run_end_hooks(request: RunEndHooks, workspace: Workspace, caller: Caller) -> HookAnswer:
    return _answer_of(await workspace.part(SessionHooks).on_end(caller, request.reason))


def _answer_of(said: HookDecision) -> HookAnswer:
    return {"objection": said.objection, "notice": said.notice}
