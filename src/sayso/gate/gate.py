"""The one path of every call: validate, hooks, policy, preview, approve, checkpoint, run, audit."""

import asyncio
import inspect
from collections.abc import Callable, Mapping
from contextlib import nullcontext, suppress
from dataclasses import dataclass
from functools import partial
from pathlib import Path
from typing import Any
from weakref import WeakValueDictionary

from sayso.extensions.hooks import HookDecision, Hooks
from sayso.extensions.instructions import Instructions
from sayso.gate.audit import AuditLog, Entry
from sayso.gate.catalog import Catalog
from sayso.gate.tickets import Tickets
from sayso.gate.user_tools import ToolTable
from sayso.http.identity import NO_TOKEN
from sayso.policy.policy import Policy
from sayso.protocol import MCP_PREFIX, Approval, Caller, Json, Refusal, as_json
from sayso.telemetry.tracing import trace_call
from sayso.undo.checkpoints import Checkpoints
from sayso.workspace.call import Call, Output, Proposal, ToolError, Verdict, discard
from sayso.workspace.secrets import Secrets
from sayso.workspace.threads import to_the_end
from sayso.workspace.tool import Tool, as_result
from sayso.workspace.workspace import Workspace, fingerprint


@dataclass(frozen=True)
class Attempt:
    """A call as a client sent it."""

    name: str
    arguments: Json
    caller: Caller = Caller()
    has_token: bool = True
    ticket: str = ""  # from an earlier 428: the user's yes
    always: bool = False  # with a ticket: do not ask about such calls again


@dataclass(frozen=True)
class Admitted:
    """A call that is valid, and that nothing denies. It may still need a yes."""

    attempt: Attempt
    tool: Tool
    arguments: Json
    verdict: Verdict
    hook_decision: HookDecision  # of the hooks
    file: Path | None  # the one that it edits

    @property
    def subject(self) -> str:
        # A yes to a command in the sandbox is no yes to the same command outside it.
        return f"{self.attempt.name} within {self.verdict.sandbox_level}"

    async def file_state(self) -> str:
        # The path is part of it, since a link may have been pointed elsewhere.
        return f"{self.file}:{await asyncio.to_thread(fingerprint, self.file)}" if self.file else ""


class Gate:
    def __init__(self, registry: Mapping[str, Callable[..., Any]], workspace: Workspace) -> None:
        self.workspace = workspace
        self.tools = ToolTable(registry, workspace)
        self.catalog = Catalog(self.tools, workspace)
        self.policy = workspace.part(Policy)
        self.hooks = workspace.part(Hooks)
        self.audit = workspace.part(AuditLog)
        self.redactor = workspace.part(Secrets).redactor
        self._tickets = Tickets()
        self._file_locks: WeakValueDictionary[Path, asyncio.Lock] = WeakValueDictionary()

    async def call(self, attempt: Attempt, output: Output = discard) -> Json:
        """Give the tool's result, or raise the Refusal that says why it did not run."""
        with (
            self.audit.recording(attempt.name, attempt.arguments, attempt.caller) as entry,
            trace_call(entry, attempt.caller.traceparent),
        ):
            try:
                async with self.redactor.current().stream(output) as redacted_output:
                    entry.result = await self._pass(attempt, entry, redacted_output)
            except ToolError as error:
                entry.result = error.result
            # A stranger could test guesses at a secret, by having a public tool repeat them.
            return self._redacted(entry.result) if attempt.has_token else entry.result

    async def _pass(self, attempt: Attempt, entry: Entry, output: Output) -> Json:
        admitted = await self._admit(attempt, entry)
        tool, file = admitted.tool, admitted.file
        call = Call(self.workspace, attempt.caller, admitted.verdict.sandbox_level, output)
        async with self._file_locks.setdefault(file, asyncio.Lock()) if file else nullcontext():
            approved = await self._redeem(admitted)
            asks, proposal = admitted.verdict.effect == "ask", None
            # A failed edit tells what its file holds, so that too waits if reading it would.
            waits = asks and not approved
            is_sealed = waits and file and not self.policy.read_filter(call.caller)(file)
            with suppress(ToolError) if is_sealed else nullcontext():
                proposal = await _invoke(tool, admitted.arguments, call) if tool.proposes else None
            if asks:
                if not approved:
                    raise await self._ask(admitted, entry, proposal)
                self._note_approval(admitted, entry)
            result = await self._run(admitted, entry, proposal, call)
        if tool.path:
            path = admitted.arguments[tool.path] or "."
            return result | self.workspace.part(Instructions).near(path, attempt.caller)
        return result

    async def _admit(self, attempt: Attempt, entry: Entry) -> Admitted:
        if attempt.name.startswith(MCP_PREFIX) and not attempt.has_token:
            raise Refusal(401, NO_TOKEN)  # even looking for the tool would start its server
        tool = await self.catalog.find(attempt.name)
        entry.risk = tool.risk
        if not (attempt.has_token or tool.public):
            raise Refusal(401, NO_TOKEN)
        name, caller, arguments = attempt.name, attempt.caller, tool.validate(attempt.arguments)

        earlier = self._tickets.hook_decision(attempt.ticket)
        hook_decision = await self.hooks.before(caller, name, tool, attempt.arguments, earlier)
        if hook_decision.updated_input is not None:
            entry.args = hook_decision.updated_input
            arguments = hook_decision.validate(tool, entry.args)

        judge = partial(self.policy.judge, name, tool, arguments, caller, hook_decision.allowed_by)
        # Judging a command may expand globs, and the first time it tries the sandbox.
        verdict = hook_decision.tighten(await asyncio.to_thread(judge) if tool.command else judge())
        entry.decision, entry.rule = verdict.effect, verdict.rule
        if verdict.effect == "deny":
            raise Refusal(403, verdict.reason, rule=verdict.rule)
        file = None
        if tool.path and verdict.writes:
            self.redactor.current().refuse_markers(as_json(arguments))
            file = self.workspace.resolve(arguments[tool.path])
        return Admitted(attempt, tool, arguments, verdict, hook_decision, file)

    async def _redeem(self, admitted: Admitted) -> bool:
        ticket = self._tickets.redeem(admitted.attempt.ticket, admitted.subject, admitted.arguments)
        if ticket and admitted.file and ticket.file_state != await admitted.file_state():
            shown = self.workspace.shown(admitted.file)
            raise Refusal(409, f"{shown} changed since the preview. Read it again, then retry.")
        return ticket is not None

    async def _ask(self, admitted: Admitted, entry: Entry, proposal: object) -> Refusal:
        tool, arguments, verdict = admitted.tool, admitted.arguments, admitted.verdict
        if isinstance(proposal, Proposal):
            preview = proposal.preview
        else:
            chief = tool.command or tool.url
            preview = (chief and arguments.get(chief)) or f"{entry.tool} {as_json(entry.args)}"
        file_state = await admitted.file_state()
        ticket = self._tickets.issue(
            admitted.subject, arguments, file_state, admitted.hook_decision
        )
        approval = Approval(
            verdict.reason, tool.risk, verdict.rule, preview, ticket, verdict.always
        )
        return Refusal(428, **self._redacted(vars(approval)))

    def _note_approval(self, admitted: Admitted, entry: Entry) -> None:
        entry.decision, entry.rule = "approved", f"the user, asked by {admitted.verdict.rule}"
        if admitted.attempt.always and admitted.verdict.always:
            self.policy.saved.add(admitted.verdict.always)

    async def _run(self, admitted: Admitted, entry: Entry, proposal: object, call: Call) -> Json:
        tool, caller = admitted.tool, call.caller
        leaves_process = bool(admitted.arguments.get(tool.background))
        recording = self.workspace.part(Checkpoints).recording(
            caller, admitted.file, leaves_process
        )
        async with recording if admitted.verdict.writes else nullcontext():
            if isinstance(proposal, Proposal):
                result = await to_the_end(proposal.apply)
            else:
                result = as_result(await _invoke(tool, admitted.arguments, call))
            # Still recording, so that undo also takes back what a formatter does to the file.
            added = await self.hooks.after(
                caller, entry.tool, tool, entry.args, result, admitted.hook_decision
            )
        return result | added

    def _redacted(self, fields: Json) -> Json:
        return dict(self.redactor.current().json(fields))


async def _invoke(tool: Tool, arguments: Json, call: Call) -> object:
    if inspect.iscoroutinefunction(tool.function):
        return await tool.start(arguments, call)
    return await asyncio.to_thread(tool.start, arguments, call)
