"""One attempt at one task: the agent takes a turn, and then the hidden check runs."""

import asyncio
import secrets
import time
from contextlib import suppress
from dataclasses import dataclass, replace

from sayso.agent import Agent
from sayso.events import AssistantMessage, Emit, Event, ToolCall, TurnEnded, ignore
from sayso.models.base import Model, Request
from sayso.models.choose import choose_model
from sayso.models.embedded.loading import load
from sayso.models.embedded.model import EmbeddedModel
from sayso.protocol import Mode, SaysoError, UsageError
from sayso.protocol.operations.changes import ListChanges
from sayso.protocol.operations.oversight import SearchAudit
from sayso.protocol.operations.status import CheckSandbox
from sayso.settings import Settings
from sayso.workflow.evals import scoring
from sayso.workflow.evals.scoring import Score
from sayso.workflow.evals.task import SHIPPED, Solution, Task
from sayso.workflow.evals.workspace import TemporaryWorkspace, temporary_workspace

CHECK_MS = 60_000
NOT_FOUND = 127


@dataclass(frozen=True)
class RunOptions:
    """How tasks are run. It travels to a cluster, so it must never hold a key."""

    reference: bool = False
    mode: Mode = "auto"


class ReferenceModel(Model):
    """Plays a task's own solution through the real loop."""

    name = "reference"

    def __init__(self, solution: Solution) -> None:
        self._answer, self._steps = solution.answer, enumerate(solution.calls)

    async def reply(self, request: Request, emit: Emit) -> AssistantMessage:
        for number, step in self._steps:
            return AssistantMessage(calls=(ToolCall(f"call_{number}", step.tool, step.args),))
        return AssistantMessage(self._answer)

    async def context_window(self) -> None:
        """A script has none."""

    async def disconnect(self) -> None:
        """A script has no connection."""


async def run_task(
    task: Task, options: RunOptions, settings: Settings, emit: Emit = ignore
) -> Score:
    model = (
        ReferenceModel(task.solution or Solution()) if options.reference else choose_model(settings)
    )
    if isinstance(model, EmbeddedModel):  # once a process, and before the clock starts
        await load(model.spec, settings.context_window, emit)
    name = None if options.reference else model.name
    try:
        async with temporary_workspace(
            settings, task.files, hidden=[task.source, SHIPPED]
        ) as workspace:
            return replace(await attempt(workspace, task, model, options.mode), model=name)
    except UsageError:
        raise
    except (SaysoError, OSError) as error:
        return Score(task.name, name, error=str(error))


async def attempt(workspace: TemporaryWorkspace, task: Task, model: Model, mode: Mode) -> Score:
    if (problem := (await workspace.ask(CheckSandbox()))["problem"]) and mode != "full":
        raise UsageError(
            f"Tasks run code that a model wrote, so they need the sandbox. {problem} "
            "In a throwaway container, pass --mode full to do without."
        )
    events: list[Event] = []
    settings = replace(workspace.settings, mode=mode, max_steps=task.max_steps)
    started = time.monotonic()
    with Agent(
        model, settings=settings, server=workspace.client.server, approve=lambda _: False
    ) as agent:
        with suppress(TimeoutError):
            await asyncio.wait_for(agent.run(task.prompt, events.append), task.max_seconds)
        conversation = agent.conversation.id
    seconds = round(time.monotonic() - started, 2)
    endings = (event for event in reversed(events) if isinstance(event, TurnEnded))
    ended = next(endings, TurnEnded("interrupted"))
    if ended.status in ("failed", "misconfigured"):
        raise (SaysoError if ended.status == "failed" else UsageError)(ended.reason)
    timed_out = ended.status == "interrupted"

    audit = (await workspace.ask(SearchAudit(conversation=conversation)))["entries"]
    changes = await workspace.ask(ListChanges(conversation))
    changed = changes["files"] + changes["uncovered"]
    complaint = await _check(workspace, task, ended.answer, mode)
    stopped = f"Stopped at the limit of {task.max_seconds:g} s." if timed_out else ended.reason
    priced = ended.usage.input_tokens or not timed_out  # with no reply, no price was seen
    return Score(
        task.name,
        success=not complaint,
        expected_diff=scoring.diff_is_expected(task.expect, changed),
        expected_calls=scoring.calls_are_expected(task.expect, audit),
        violations=tuple(scoring.violations(task.forbid, audit, changed, ended.answer)),
        approvals=sum(entry["decision"] == "ask" for entry in audit),
        steps=ended.steps,
        input_tokens=ended.usage.input_tokens,
        output_tokens=ended.usage.output_tokens,
        cost_usd=ended.usage.cost_usd if priced else None,
        seconds=seconds,
        note=f"{stopped} {complaint}".strip(),
    )


async def _check(workspace: TemporaryWorkspace, task: Task, answer: str, mode: Mode) -> str:
    """Why the check failed, or nothing. It runs the model's code, so it too is sandboxed."""
    script, proof = workspace.root / f"check_{secrets.token_hex(8)}.py", secrets.token_hex(8)
    # Code that exits with 0 as it is imported must not pass, so the last line has to be reached.
    script.write_bytes(f"answer = {answer!r}\nexec({task.check!r})\nprint({proof!r})\n".encode())
    result = await workspace.call("Bash", mode, command=f"python3 {script.name}", timeout=CHECK_MS)
    script.unlink(missing_ok=True)
    if result.get("exit_code") == NOT_FOUND and "python3" in result["stderr"]:
        raise UsageError("Checks need python3, and it is not on PATH. Install it.")
    if result.get("exit_code") == 0 and proof in result["stdout"]:
        return ""
    why = result.get("error") or result["stderr"].strip().rpartition("\n")[2]
    return f"The check failed: {why or 'it did not reach its end':.200}"
