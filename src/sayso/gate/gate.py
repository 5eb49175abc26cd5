"""The one path of every call: validate, policy, preview, approve, checkpoint, run, audit."""

import asyncio
import inspect
from collections.abc import Callable, Iterator, Mapping
from contextlib import (
    AbstractAsyncContextManager,
    AbstractContextManager,
    contextmanager,
    nullcontext,
    suppress,
)
from pathlib import Path
from typing import Any
from weakref import WeakValueDictionary

from sayso.extensions.hooks import HookDecision, Hooks
from sayso.extensions.instructions import Instructions
from sayso.gate.approvals import Tickets
from sayso.gate.attempt import Attempt, JudgedCall
from sayso.gate.audit import AuditEntry, AuditLog
from sayso.gate.catalog import Catalog
from sayso.policy.policy import Policy
from sayso.policy.visibility import is_own_temp
from sayso.protocol import MCP_PREFIX, Approval, Json, Refusal, as_json
from sayso.telemetry.tracing import trace_call
from sayso.undo.checkpoints import Checkpoints
from sayso.workspace.call import Call, Output, Proposal, ToolError, Verdict, discard
from sayso.workspace.news import News
from sayso.workspace.secrets import Secrets
from sayso.workspace.seen import SeenFiles
from sayso.workspace.threads import to_the_end
from sayso.workspace.tool import Tool, as_result
from sayso.workspace.workspace import Workspace


class Gate:
    """Stands between every client and the tools of one workspace."""

    def __init__(self, registry: Mapping[str, Callable[..., Any]], workspace: Workspace) -> None:
        self.workspace = workspace
        self.catalog = Catalog(registry, workspace)
        self.policy = workspace.part(Policy)
        self.hooks = workspace.part(Hooks)
        self.audit = workspace.part(AuditLog)
        self.redactor = workspace.part(Secrets).redactor
        self._tickets = Tickets(workspace)
        self._file_locks: WeakValueDictionary[Path, asyncio.Lock] = WeakValueDictionary()

    async def call(self, attempt: Attempt, output: Output = discard) -> Json | Approval:
        """Give the tool's result, or the approval that it waits for. A Refusal is raised."""
        # 7. audit, however the steps end
        with self._audited(attempt) as entry, self.policy.seen_by(attempt.caller):
            try:
                async with self.redactor.current().stream(output) as redacted_output:
                    outcome = await self._take_steps(attempt, entry, redacted_output)
            except ToolError as error:
                outcome = error.result
            if isinstance(outcome, Approval):
                return outcome
            entry.result = outcome = outcome | self.workspace.part(News).fields(attempt.caller)
            # A stranger could test guesses at a secret, by having a public tool repeat them.
            return self.redactor.current().result(outcome) if attempt.has_token else outcome

    async def _take_steps(
        self, attempt: Attempt, entry: AuditEntry, output: Output
    ) -> Json | Approval:
        tool = await self._find(attempt, entry)
        arguments = tool.validate(attempt.arguments)  # 1. validate
        judged = await self._judge(attempt, tool, arguments, entry)  # 2. hooks and policy
        verdict = judged.verdict
        call = Call(self.workspace, attempt.caller, verdict.sandbox_level, output, verdict.hosts)
        async with self._alone_with(judged.file):
            waits = await self._waits_for_yes(judged)
            proposal = await self._preview(judged, call, waits)  # 3. preview
            if waits:
                return await self._ask(judged, entry, proposal)  # 4. approve
            self._note_approval(judged, entry)
            async with self._checkpoint(judged, output) as entry.changed:  # 5. checkpoint
                with self._own_changes(judged):
                    result = await self._run(judged, entry, proposal, call)  # 6. run
        if proposal and proposal.follow_up:
            result |= await proposal.follow_up()
        return result | self._folder_instructions(judged)

    async def admit(self, attempt: Attempt, tool: Tool) -> JudgedCall | Approval:
        """The same steps short of running, for a tool that the agent runs itself."""
        with self._audited(attempt) as entry:
            entry.risk = tool.risk
            judged = await self._judge(attempt, tool, attempt.arguments, entry)
            if await self._waits_for_yes(judged):
                return await self._ask(judged, entry, None)
            self._note_approval(judged, entry)
            return judged

    @contextmanager
    def _audited(self, attempt: Attempt) -> Iterator[AuditEntry]:
        with (
            self.audit.recording(attempt.name, attempt.arguments, attempt.caller) as entry,
            trace_call(entry, attempt.caller.traceparent),
        ):
            yield entry

    async def _find(self, attempt: Attempt, entry: AuditEntry) -> Tool:
        if attempt.name.startswith(MCP_PREFIX) and not attempt.has_token:
            # Even looking for the tool would start its server.
            raise Refusal(401, attempt.token_problem)
        tool = await self.catalog.find(attempt.name)
        entry.risk = tool.risk
        if not (attempt.has_token or tool.public):
            raise Refusal(401, attempt.token_problem)
        return tool

    async def _judge(
        self, attempt: Attempt, tool: Tool, arguments: Json, entry: AuditEntry
    ) -> JudgedCall:
        name, caller = attempt.name, attempt.caller
        earlier = self._tickets.hook_decision(attempt.ticket)
        hook_decision = await self.hooks.before(caller, name, tool, attempt.arguments, earlier)
        if hook_decision.updated_input is not None:
            entry.args = hook_decision.updated_input
            arguments = hook_decision.validate(tool, entry.args)

        verdict = await self._verdict(attempt, tool, arguments, hook_decision)
        if verdict.effect == "ask" and earlier is None and self.hooks.has("PermissionRequest"):
            answer = await self.hooks.on_question(caller, name, tool, entry.args)
            verdict = hook_decision.tighten(await self._verdict(attempt, tool, arguments, answer))
        entry.decision, entry.rule = verdict.effect, verdict.rule
        if verdict.effect == "deny":
            raise Refusal(403, verdict.reason, rule=verdict.rule)
        edits_file = tool.path and verdict.writes
        file = self.workspace.resolve(arguments[tool.path]) if edits_file else None
        return JudgedCall(attempt, tool, arguments, verdict, hook_decision, file)

    async def _verdict(
        self, attempt: Attempt, tool: Tool, arguments: Json, hooks_said: HookDecision
    ) -> Verdict:
        def judge() -> Verdict:
            name, caller = attempt.name, attempt.caller
            verdict = self.policy.judge(name, tool, arguments, caller, hooks_said.allowed_by)
            if tool.command and verdict.writes:
                checkpoints = self.workspace.part(Checkpoints)
                verdict = checkpoints.asking_before_loss(verdict, arguments[tool.command])
            return hooks_said.tighten(verdict)

        # Judging a command may expand globs, and the first time it tries the sandbox.
        return await asyncio.to_thread(judge) if tool.command else judge()

    def _alone_with(self, file: Path | None) -> AbstractAsyncContextManager[object]:
        """No other call may edit the file between its preview and its change."""
        return self._file_locks.setdefault(file, asyncio.Lock()) if file else nullcontext()

    async def _waits_for_yes(self, judged: JudgedCall) -> bool:
        approved = await self._tickets.redeem(judged)
        return judged.asks and not approved

    async def _preview(self, judged: JudgedCall, call: Call, waits: bool) -> Proposal | None:
        if not judged.tool.proposes:
            return None
        # A failed edit tells what its file holds, so that too waits if reading it would.
        is_private = waits and judged.file and not self.policy.read_filter(call.caller)(judged.file)
        with suppress(ToolError) if is_private else nullcontext():
            proposal = await _invoke(judged, call)
            return proposal if isinstance(proposal, Proposal) else None
        return None

    async def _ask(
        self, judged: JudgedCall, entry: AuditEntry, proposal: Proposal | None
    ) -> Approval:
        main_name = judged.tool.command or judged.tool.url
        main_argument = main_name and judged.arguments.get(main_name)
        whole_call = main_argument or f"{entry.tool} {as_json(entry.args)}"
        entry.result = {"error": judged.verdict.reason}
        message = f"sayso needs your permission to use {entry.tool}"
        await self.hooks.notify(judged.attempt.caller, "permission_prompt", message)
        return await self._tickets.issue(judged, proposal.preview if proposal else whole_call)

    def _note_approval(self, judged: JudgedCall, entry: AuditEntry) -> None:
        if not judged.asks:
            return
        entry.decision, entry.rule = "approved", f"the user, asked by {judged.verdict.rule}"
        if judged.attempt.always and judged.verdict.always:
            self.policy.saved.add(judged.verdict.always)

    def _checkpoint(
        self, judged: JudgedCall, output: Output
    ) -> AbstractAsyncContextManager[list[str]]:
        if not judged.verdict.writes or (judged.file and is_own_temp(judged.file)):
            return nullcontext([])
        leaves_process = bool(judged.arguments.get(judged.tool.background))
        command = judged.arguments.get(judged.tool.command, "")
        checkpoints = self.workspace.part(Checkpoints)
        caller = judged.attempt.caller
        return checkpoints.recording(caller, judged.file, leaves_process, command, output)

    def _own_changes(self, judged: JudgedCall) -> AbstractContextManager[object]:
        """A model need not read a file again because its own command, or a hook, changed it."""
        reader = judged.attempt.caller.reader
        if not (reader and judged.verdict.writes):
            return nullcontext()
        return self.workspace.part(SeenFiles).making_changes(reader)

    async def _run(
        self, judged: JudgedCall, entry: AuditEntry, proposal: Proposal | None, call: Call
    ) -> Json:
        if proposal:
            result = await to_the_end(proposal.apply)
        else:
            result = as_result(await _invoke(judged, call))
        # Inside the checkpoint, so that undo also takes back what a formatter does to the file.
        return result | await self.hooks.after(
            call.caller, entry.tool, judged.tool, entry.args, result, judged.hook_decision
        )

    def _folder_instructions(self, judged: JudgedCall) -> Json:
        if not judged.tool.path:
            return {}
        path = judged.arguments[judged.tool.path] or "."
        return self.workspace.part(Instructions).near(path, judged.attempt.caller)


async def _invoke(judged: JudgedCall, call: Call) -> object:
    if inspect.iscoroutinefunction(judged.tool.function):
        return await judged.tool.start(judged.arguments, call)
    return await asyncio.to_thread(judged.tool.start, judged.arguments, call)
