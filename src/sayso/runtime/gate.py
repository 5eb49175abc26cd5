"""The one path of every call: validate, hooks, policy, preview, approve, checkpoint, run, audit."""

import asyncio
import inspect
from collections.abc import Callable, Mapping
from contextlib import nullcontext
from dataclasses import dataclass
from functools import partial
from pathlib import Path
from typing import Any
from weakref import WeakValueDictionary

from sayso.protocol import MCP_PREFIX, Approval, Caller, Json, Refusal, as_json
from sayso.runtime.audit import AuditLog, Entry
from sayso.runtime.call import Call, Output, Proposal, ToolError, Verdict, discard
from sayso.runtime.catalog import Catalog
from sayso.runtime.checkpoints import Checkpoints
from sayso.runtime.extensions.hooks import Hooks, Ruling
from sayso.runtime.extensions.instructions import Instructions
from sayso.runtime.extensions.user_tools import ToolTable
from sayso.runtime.policy import Policy
from sayso.runtime.secrets import Secrets
from sayso.runtime.threads import to_the_end
from sayso.runtime.tickets import Tickets
from sayso.runtime.tool import Tool, as_result
from sayso.runtime.workspace import Workspace, fingerprint
from sayso.telemetry import trace_call
from sayso.web.identity import NO_TOKEN


@dataclass(frozen=True)
class Attempt:
    """A call as a client sent it."""

    name: str
    arguments: Json
    caller: Caller = Caller()
    has_token: bool = True
    ticket: str = ""  # from an earlier 428: the user's yes
    always: bool = False  # with a ticket: do not ask about such calls again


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

    def _redacted(self, fields: Json) -> Json:
        return dict(self.redactor.current().json(fields))

    async def _pass(self, attempt: Attempt, entry: Entry, output: Output) -> Json:
        if attempt.name.startswith(MCP_PREFIX) and not attempt.has_token:
            raise Refusal(401, NO_TOKEN)  # even looking for the tool would start its server
        tool = await self.catalog.find(attempt.name)
        entry.risk = tool.risk
        if not (attempt.has_token or tool.public):
            raise Refusal(401, NO_TOKEN)
        name, caller, arguments = attempt.name, attempt.caller, tool.validate(attempt.arguments)

        earlier = self._tickets.ruling(attempt.ticket)
        ruling = await self.hooks.before(caller, name, tool, attempt.arguments, earlier)
        if ruling.updated_input is not None:
            entry.args = ruling.updated_input
            arguments = ruling.validate(tool, entry.args)

        judge = partial(self.policy.judge, name, tool, arguments, caller, ruling.allowed_by)
        # Judging a command may expand globs, and the first time it tries the sandbox.
        verdict = ruling.tighten(await asyncio.to_thread(judge) if tool.command else judge())
        entry.decision, entry.rule = verdict.effect, verdict.rule
        if verdict.effect == "deny":
            raise Refusal(403, verdict.reason, rule=verdict.rule)
        if tool.path and verdict.writes:
            self.redactor.current().refuse_markers(as_json(arguments))

        call = Call(self.workspace, attempt.caller, verdict.fence, output)
        file = (
            self.workspace.resolve(arguments[tool.path]) if tool.path and verdict.writes else None
        )
        async with self._file_locks.setdefault(file, asyncio.Lock()) if file else nullcontext():
            approved = await self._redeem(attempt, arguments, verdict, file)
            proposal = await _invoke(tool, arguments, call) if tool.proposes else None
            if verdict.effect == "ask":
                if not approved:
                    raise await self._ask(entry, tool, arguments, verdict, proposal, file, ruling)
                entry.decision, entry.rule = "approved", f"the user, asked by {verdict.rule}"
                if attempt.always and verdict.always:
                    self.policy.saved.add(verdict.always)

            checkpoints = self.workspace.part(Checkpoints)
            lingers = bool(arguments.get("run_in_background"))
            recording = checkpoints.recording(call.caller, file, lingers)
            async with recording if verdict.writes else nullcontext():
                if isinstance(proposal, Proposal):
                    result = await to_the_end(proposal.apply)
                else:
                    result = as_result(await _invoke(tool, arguments, call))
                # Still recording, so that undo also takes back what a formatter does to the file.
                added = await self.hooks.after(caller, name, tool, entry.args, result, ruling)
        if tool.path:
            added |= self.workspace.part(Instructions).near(arguments[tool.path] or ".", caller)
        return result | added

    async def _redeem(
        self, attempt: Attempt, arguments: Json, verdict: Verdict, file: Path | None
    ) -> bool:
        ticket = self._tickets.redeem(attempt.ticket, _subject(attempt.name, verdict), arguments)
        if ticket and file and ticket.file_state != await _state_of(file):
            shown = self.workspace.shown(file)
            raise Refusal(409, f"{shown} changed since the preview. Read it again, then retry.")
        return ticket is not None

    async def _ask(
        self,
        entry: Entry,
        tool: Tool,
        arguments: Json,
        verdict: Verdict,
        proposal: object,
        file: Path | None,
        ruling: Ruling,
    ) -> Refusal:
        name = entry.tool
        if isinstance(proposal, Proposal):
            preview = proposal.preview
        else:
            chief = tool.command or tool.url
            preview = (chief and arguments.get(chief)) or f"{name} {as_json(entry.args)}"
        file_state = await _state_of(file) if file else ""
        ticket = self._tickets.issue(_subject(name, verdict), arguments, file_state, ruling)
        approval = Approval(
            verdict.reason, tool.risk, verdict.rule, preview, ticket, verdict.always
        )
        return Refusal(428, **self._redacted(vars(approval)))


async def _invoke(tool: Tool, arguments: Json, call: Call) -> object:
    if inspect.iscoroutinefunction(tool.function):
        return await tool.start(arguments, call)
    return await asyncio.to_thread(tool.start, arguments, call)


def _subject(name: str, verdict: Verdict) -> str:
    # A yes to a command in the sandbox is no yes to the same command outside it.
    return f"{name} within {verdict.fence}"


async def _state_of(file: Path) -> str:
    # The path is part of it, since a link may have been pointed elsewhere.
    return f"{file}:{await asyncio.to_thread(fingerprint, file)}"
