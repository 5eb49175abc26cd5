"""The one path of every call: validate, policy, preview, approve, checkpoint, run, audit."""

import asyncio
import inspect
from collections.abc import Mapping
from contextlib import nullcontext
from dataclasses import dataclass
from functools import partial
from pathlib import Path
from weakref import WeakValueDictionary

from sayso.protocol import Approval, Caller, Json, Refusal, as_json
from sayso.runtime.audit import AuditLog, Entry
from sayso.runtime.call import Call, Output, Proposal, ToolError, Verdict, discard
from sayso.runtime.catalog import Catalog
from sayso.runtime.checkpoints import Checkpoints
from sayso.runtime.policy import Policy
from sayso.runtime.secrets import Secrets
from sayso.runtime.threads import to_the_end
from sayso.runtime.tickets import Tickets
from sayso.runtime.tool import Tool, as_result
from sayso.runtime.workspace import Workspace, fingerprint

NO_TOKEN = "This needs the header `Authorization: Bearer TOKEN`. `sayso token` prints the token."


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
    def __init__(self, registry: Mapping[str, Tool], workspace: Workspace) -> None:
        self.workspace = workspace
        self.catalog = Catalog(registry)
        self.policy = workspace.part(Policy)
        self.audit = workspace.part(AuditLog)
        self.redactor = workspace.part(Secrets).redactor
        self._tickets = Tickets()
        self._file_locks: WeakValueDictionary[Path, asyncio.Lock] = WeakValueDictionary()

    async def call(self, attempt: Attempt, output: Output = discard) -> Json:
        """Give the tool's result, or raise the Refusal that says why it did not run."""
        with self.audit.recording(attempt.name, attempt.arguments, attempt.caller) as entry:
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
        tool = await self.catalog.find(attempt.name)
        entry.risk = tool.risk
        if not (attempt.has_token or tool.public):
            raise Refusal(401, NO_TOKEN)
        arguments = tool.validate(attempt.arguments)

        judge = partial(self.policy.judge, attempt.name, tool, arguments, attempt.caller)
        # Judging a command may expand globs, and the first time it tries the sandbox.
        verdict = await asyncio.to_thread(judge) if tool.command else judge()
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
                    raise await self._ask(attempt.name, tool, arguments, verdict, proposal, file)
                entry.decision, entry.rule = "approved", f"the user, asked by {verdict.rule}"
                if attempt.always and verdict.always:
                    self.policy.saved.add(verdict.always)

            checkpoints = self.workspace.part(Checkpoints)
            lingers = bool(arguments.get("run_in_background"))
            recording = checkpoints.recording(call.caller, file, lingers)
            async with recording if verdict.writes else nullcontext():
                if isinstance(proposal, Proposal):
                    return await to_the_end(proposal.apply)
                return as_result(await _invoke(tool, arguments, call))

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
        name: str,
        tool: Tool,
        arguments: Json,
        verdict: Verdict,
        proposal: object,
        file: Path | None,
    ) -> Refusal:
        if isinstance(proposal, Proposal):
            preview = proposal.preview
        else:
            preview = arguments.get(tool.command or tool.url) or f"{name} {as_json(arguments)}"
        file_state = await _state_of(file) if file else ""
        ticket = self._tickets.issue(_subject(name, verdict), arguments, file_state)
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
