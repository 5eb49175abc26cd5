"""Which function answers each private operation. A new one is a request type and a row.

Each group imports its own code, so that a server loads only what is asked of it.
"""

from typing import NamedTuple

from sayso.gate.gate import Gate
from sayso.protocol.operations.base import Handler
from sayso.workspace.workspace import Workspace


class Handlers(NamedTuple):
    """The handlers of one subject."""

    of_workspace: tuple[Handler[Workspace], ...]
    of_gate: tuple[Handler[Gate], ...] = ()  # these know the tools, or make calls


def _turns() -> Handlers:
    from sayso.extensions import roles
    from sayso.protocol.operations import turns as ask
    from sayso.routes import agent_calls, briefing, environment, turns

    return Handlers(
        of_workspace=(
            ask.DescribeEnvironment.handled_by(environment.describe_environment),
            ask.RunStopHooks.handled_by(turns.run_stop_hooks),
            ask.RunCompactionHooks.handled_by(turns.run_compaction_hooks),
            ask.RunEndHooks.handled_by(turns.run_end_hooks),
            ask.FindRole.handled_by(roles.find_role),
        ),
        of_gate=(
            ask.Brief.handled_by(briefing.brief),
            ask.FindWriters.handled_by(turns.find_writers),
            ask.Decline.handled_by(turns.decline),
            ask.AdmitAgentCall.handled_by(agent_calls.admit),
            ask.FinishAgentCall.handled_by(agent_calls.finish),
        ),
    )


def _status() -> Handlers:
    from sayso.protocol.operations import status as ask
    from sayso.protocol.operations.news import TakeNews
    from sayso.routes import status
    from sayso.routes.mentions import completion
    from sayso.toolbox.index import operations as index

    return Handlers(
        of_workspace=(
            TakeNews.handled_by(status.take_news),
            ask.CheckSandbox.handled_by(status.check_sandbox),
            ask.FindPrograms.handled_by(status.find_programs),
            ask.ListSkills.handled_by(status.list_skills),
            ask.CompletePath.handled_by(completion.complete_path),
            ask.StepIndex.handled_by(index.step_index),
        )
    )


def _changes() -> Handlers:
    from sayso.protocol.operations import changes as ask
    from sayso.routes import evidence, git_work, restoring
    from sayso.undo import operations as undo

    return Handlers(
        of_workspace=(
            ask.Undo.handled_by(restoring.undo_or_redo),
            ask.Redo.handled_by(restoring.undo_or_redo),
            ask.DiffLastTurn.handled_by(undo.diff_last_turn),
            ask.ListUndoneTurns.handled_by(undo.list_undone_turns),
            ask.ListChanges.handled_by(undo.list_changes),
            ask.DiffWork.handled_by(git_work.diff_work),
        ),
        of_gate=(ask.GatherEvidence.handled_by(evidence.gather_evidence),),
    )


def _memory() -> Handlers:
    from sayso.protocol.operations import memory as ask
    from sayso.toolbox.memory import operations as memory

    return Handlers(
        of_workspace=(
            ask.ReadMemory.handled_by(memory.read_memory),
            ask.ListEntries.handled_by(memory.list_entries),
            ask.PinNotes.handled_by(memory.pin_notes),
            ask.AddNote.handled_by(memory.add_note),
            ask.AddSummary.handled_by(memory.add_summary),
            ask.RewriteMemory.handled_by(memory.rewrite_memory),
            ask.Forget.handled_by(memory.forget),
        )
    )


def _mcp() -> Handlers:
    from sayso.extensions.mcp import operations as mcp
    from sayso.protocol.operations import mcp as ask

    return Handlers(
        of_workspace=(
            ask.StartMcpServers.handled_by(mcp.start_servers),
            ask.BeginMcpLogin.handled_by(mcp.begin_login),
            ask.FinishMcpLogin.handled_by(mcp.finish_login),
            ask.McpLogout.handled_by(mcp.log_out),
        )
    )


def _oversight() -> Handlers:
    from sayso.protocol.operations import oversight as ask
    from sayso.protocol.operations.status import DescribeSetup
    from sayso.routes import oversight, setup

    return Handlers(
        of_workspace=(
            ask.SearchAudit.handled_by(oversight.search_audit),
            ask.ListRules.handled_by(oversight.list_rules),
            ask.AddFolder.handled_by(oversight.add_folder),
            ask.RemoveRule.handled_by(oversight.remove_rule),
        ),
        of_gate=(DescribeSetup.handled_by(setup.describe_setup),),
    )


def _drafts() -> Handlers:
    from sayso.drafts import operations as drafts
    from sayso.protocol.operations import drafts as ask

    return Handlers(
        of_workspace=(
            ask.LocateDraft.handled_by(drafts.locate_draft),
            ask.DiffDraft.handled_by(drafts.diff_draft),
            ask.MarkConflicts.handled_by(drafts.mark),
        ),
        of_gate=(ask.ApplyDraft.handled_by(drafts.apply_draft),),
    )


# A route is looked for in this order, so what every turn needs comes first.
GROUPS = (_turns, _status, _changes, _memory, _mcp, _oversight, _drafts)
