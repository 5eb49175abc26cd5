"""Runs one reply's calls. Whatever goes wrong with a call comes back as its result."""

import asyncio
import time
from collections.abc import Sequence
from dataclasses import replace
from itertools import groupby

from sayso.client.tools import ConnectionLost, TokenRefused, Unreachable
from sayso.conversation.conversation import OUTCOME_UNKNOWN
from sayso.events import (
    Answer,
    CallStarted,
    Notice,
    OutputDelta,
    ResultStatus,
    ToolCall,
    ToolResult,
)
from sayso.loop.agent_tools import offered_agent_tools, run_agent_tool
from sayso.loop.approvals import ask_approval, decline
from sayso.loop.call_names import as_meant
from sayso.loop.turn import Turn
from sayso.protocol import Approval, Json, Refusal, SaysoError
from sayso.protocol.operations.turns import FindWriters

Outcome = tuple[Json, ResultStatus]
MAX_PARALLEL = 16


class CallRunner:
    """Takes one turn's calls to the tool server."""

    def __init__(self, turn: Turn) -> None:
        self.turn, self.client = turn, turn.client
        self._agent_tools = offered_agent_tools(turn)
        self._slots = asyncio.Semaphore(MAX_PARALLEL)

    async def run(self, calls: Sequence[ToolCall]) -> list[ToolResult]:
        """Calls that only look run side by side. One that can change things runs alone, in turn."""
        calls = [as_meant(call, self.turn) for call in calls]
        self.turn.calls += calls
        writers = await self._writers(calls)
        results: list[ToolResult] = []
        for writes, group in groupby(zip(calls, writers, strict=True), key=lambda pair: pair[1]):
            batch = [call for call, _ in group]
            if writes or len(batch) == 1:
                results += [await self.run_one(call) for call in batch]
            else:
                results += await self._run_together(batch)
        return results

    async def _writers(self, calls: Sequence[ToolCall]) -> list[bool]:
        if len(calls) == 1:
            return [True]
        asked = [(call.name, call.arguments) for call in calls]
        try:
            answer = await self.client.ask_if_offered(FindWriters(asked), self.turn.caller)
        except SaysoError:
            return [True] * len(calls)
        writers = answer["writers"] if answer else [False] * len(calls)
        sub_agents_write = self.turn.settings.mode != "plan"
        return [
            writes or (sub_agents_write and _shares_folder(call))
            for call, writes in zip(calls, writers, strict=True)
        ]

    async def _run_together(self, calls: Sequence[ToolCall]) -> list[ToolResult]:
        try:
            async with asyncio.TaskGroup() as group:
                tasks = [group.create_task(self.run_one(call)) for call in calls]
        except ExceptionGroup as failures:
            raise failures.exceptions[0] from None
        return [task.result() for task in tasks]

    async def run_one(self, call: ToolCall, approved: bool = False) -> ToolResult:
        """`approved` is for a command that the user wrote."""
        async with self._slots:
            self.turn.emit(CallStarted(call))
            started = time.monotonic()
            if call.problem:
                outcome: Outcome = {"error": call.problem}, "not_run"
            elif isinstance(first := await self._post(call), Approval):
                answer = Answer("yes") if approved else await ask_approval(self.turn, call, first)
                started = time.monotonic()
                outcome = await self._follow(call, first, answer)
            else:
                outcome = first
        milliseconds = round((time.monotonic() - started) * 1000)
        self.turn.emit(result := ToolResult(call.id, call.name, *outcome, milliseconds))
        if result.status in ("denied", "refused"):
            self.turn.role.refused.append(call)
        return result

    async def _post(
        self, call: ToolCall, ticket: str = "", always: bool = False
    ) -> Outcome | Approval:
        def show(text: str) -> None:
            self.turn.emit(OutputDelta(call.id, text))

        caller = replace(self.turn.caller, call=call.id, step=str(self.turn.steps))
        try:
            if tool := self._agent_tools.get(call.name):
                result = await run_agent_tool(tool, self.turn, call, caller, ticket, always)
            else:
                result = await self.client.call(
                    call.name, call.arguments, caller, show, ticket, always
                )
        except Unreachable as fault:
            self.turn.emit(Notice(str(fault)))
            return {"error": f"{fault} The call did not run."}, "not_run"
        except ConnectionLost as fault:
            return {"error": f"{fault} {OUTCOME_UNKNOWN}"}, "unknown"
        except Refusal as refusal:
            if refusal.status == 401:
                raise TokenRefused from None
            if refusal.status == 404 and (names := self.turn.conversation.tool_names):
                error = f"There is no tool {call.name!r:.100}. The tools are: {', '.join(names)}."
                return {"error": error}, "failed"
            return {"error": str(refusal)}, "denied" if refusal.status == 403 else "failed"
        if isinstance(result, Approval):
            return result
        return result, "failed" if result.get("error") else "ok"

    async def _follow(self, call: ToolCall, approval: Approval, answer: Answer) -> Outcome:
        """Do as the user answered."""
        if answer.choice == "conversation":  # a sub-agent's log is not the main one
            self.turn.role.allowed.update(dict.fromkeys(approval.conversation_rules))
        if answer.approves:
            outcome = await self._post(call, approval.ticket, answer.choice == "always")
            if isinstance(outcome, Approval):  # a restarted server has forgotten the ticket
                return {"error": "The approval lapsed, and the call did not run."}, "not_run"
            return outcome
        return {"error": await decline(self.turn, call, approval, answer)}, "refused"


def _shares_folder(call: ToolCall) -> bool:
    """Whether it starts a sub-agent that has no draft of its own."""
    return call.kind == "delegate" and not call.arguments.get("isolation")
