"""Answers the private routes, `POST /workspace/NAME`. A new one is a request type and a row."""

import asyncio
import inspect
from functools import cache
from typing import Any, TypeVar

from pydantic import TypeAdapter, ValidationError
from starlette.types import Receive

from sayso.extensions import roles
from sayso.extensions.mcp import operations as mcp_routes
from sayso.gate.gate import Gate
from sayso.protocol import Caller, Json, Refusal, SaysoError
from sayso.protocol.operations import changes, drafts, mcp, memory, oversight, status, turns
from sayso.protocol.operations.base import Handler
from sayso.protocol.operations.news import TakeNews
from sayso.routes import agent_calls, briefing, environment, evidence, git_work, restoring
from sayso.routes import drafts as draft_routes
from sayso.routes import oversight as oversight_routes
from sayso.routes import status as status_routes
from sayso.routes import turns as turn_routes
from sayso.routes.calls import until_client_leaves
from sayso.routes.mentions import completion
from sayso.routes.news import take_news
from sayso.toolbox.index import operations as index
from sayso.toolbox.memory import operations as notes
from sayso.undo import operations as undo
from sayso.workspace.workspace import Workspace

Subject = TypeVar("Subject")


def _describe_setup(request: status.DescribeSetup, gate: Gate, caller: Caller) -> status.Setup:
    from sayso.routes.setup import describe_setup  # it loads the shell parser

    return describe_setup(request, gate, caller)


# These know the tools, or make calls.
GATE_HANDLERS: tuple[Handler[Gate], ...] = (
    turns.Brief.handled_by(briefing.brief),
    turns.FindWriters.handled_by(turn_routes.find_writers),
    status.DescribeSetup.handled_by(_describe_setup),
    turns.Decline.handled_by(turn_routes.decline),
    turns.AdmitAgentCall.handled_by(agent_calls.admit),
    turns.FinishAgentCall.handled_by(agent_calls.finish),
    drafts.ApplyDraft.handled_by(draft_routes.apply),
    changes.GatherEvidence.handled_by(evidence.gather_evidence),
)
WORKSPACE_HANDLERS: tuple[Handler[Workspace], ...] = (
    turns.DescribeEnvironment.handled_by(environment.describe_environment),
    turns.RunStopHooks.handled_by(turn_routes.run_stop_hooks),
    turns.RunCompactionHooks.handled_by(turn_routes.run_compaction_hooks),
    turns.RunEndHooks.handled_by(turn_routes.run_end_hooks),
    turns.FindRole.handled_by(roles.find_role),
    changes.Undo.handled_by(restoring.undo_or_redo),
    changes.Redo.handled_by(restoring.undo_or_redo),
    changes.DiffLastTurn.handled_by(undo.diff_last_turn),
    changes.ListUndoneTurns.handled_by(undo.list_undone_turns),
    changes.ListChanges.handled_by(undo.list_changes),
    drafts.LocateDraft.handled_by(draft_routes.locate),
    drafts.DiffDraft.handled_by(draft_routes.diff),
    drafts.MarkConflicts.handled_by(draft_routes.mark_conflicts),
    changes.DiffWork.handled_by(git_work.diff_work),
    memory.ReadMemory.handled_by(notes.read_memory),
    memory.ListEntries.handled_by(notes.list_entries),
    memory.PinNotes.handled_by(notes.pin_notes),
    memory.AddNote.handled_by(notes.add_note),
    memory.AddSummary.handled_by(notes.add_summary),
    memory.RewriteMemory.handled_by(notes.rewrite_memory),
    memory.Forget.handled_by(notes.forget),
    oversight.SearchAudit.handled_by(oversight_routes.search_audit),
    oversight.ListRules.handled_by(oversight_routes.list_rules),
    oversight.AddFolder.handled_by(oversight_routes.add_folder),
    oversight.RemoveRule.handled_by(oversight_routes.remove_rule),
    TakeNews.handled_by(take_news),
    status.CheckSandbox.handled_by(status_routes.check_sandbox),
    status.FindPrograms.handled_by(status_routes.find_programs),
    mcp.StartMcpServers.handled_by(mcp_routes.start_servers),
    mcp.BeginMcpLogin.handled_by(mcp_routes.begin_login),
    mcp.FinishMcpLogin.handled_by(mcp_routes.finish_login),
    mcp.McpLogout.handled_by(mcp_routes.log_out),
    status.ListSkills.handled_by(status_routes.list_skills),
    status.CompletePath.handled_by(completion.complete_path),
    status.StepIndex.handled_by(index.step_index),
)


async def perform(route: str, gate: Gate, caller: Caller, body: Json, receive: Receive) -> object:
    for of_gate in GATE_HANDLERS:
        if of_gate.operation.route == route:
            return await _run(of_gate, body, gate, caller)
    for of_workspace in WORKSPACE_HANDLERS:
        if of_workspace.operation.route == route:
            work = asyncio.ensure_future(_run(of_workspace, body, gate.workspace, caller))
            if of_workspace.operation.stops_with_client:
                await until_client_leaves(work, receive)
            if work.cancelled():
                raise Refusal(499, "Cancelled.")
            return await work
    raise Refusal(404, f"There is no operation {route!r:.100}.")


async def _run(handler: Handler[Subject], body: Json, subject: Subject, caller: Caller) -> object:
    try:
        request = _validator(handler).validate_python(body)
        if inspect.iscoroutinefunction(handler.function):
            return await handler.function(request, subject, caller)
        return await asyncio.to_thread(handler.function, request, subject, caller)
    except Refusal:
        raise
    except (ValidationError, SaysoError, OSError, UnicodeError) as error:
        raise Refusal(400, str(error)) from error


@cache
def _validator(handler: Handler[Any]) -> TypeAdapter[Any]:
    return TypeAdapter(handler.operation)
