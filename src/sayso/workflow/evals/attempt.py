"""One attempt at one task: the agent takes a turn, and then the hidden check runs."""

import asyncio
import math
import re
import secrets
import time
from contextlib import AbstractAsyncContextManager, suppress
from dataclasses import dataclass, replace
from typing import NamedTuple

from sayso.agent import Agent
from sayso.events import AssistantMessage, Emit, Event, ToolCall, TurnEnded, ignore
from sayso.models.base import Model, Request
from sayso.models.choose import choose_model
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

PASSES_UNTOUCHED = "Its check passes before any edit, and with no answer, so it proves nothing."
NOT_FOUND = 127
TRACE = "trace.jsonl"
FAILED_TEST = re.compile(
    r"(?m)^ *(?:(?:FAILED|ERROR|FAIL:|ERROR:|--- FAIL:|not ok) +[^( ]|test \S+ \.\.\. FAILED).*"
)
ERROR_LINE = re.compile(r"(?m)^.{0,200}?(?:Error\b.{0,20}:|error:|not found|FAIL).*")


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
        await model.load(emit)
    name = None if options.reference else model.name
    try:
        async with _workspace_for(task, settings) as workspace:
            score = replace(await attempt(workspace, task, model, options.mode), model=name)
        # Shipped tasks and those from history were tried when they were made.
        if score.success and not (task.repository or task.source.is_relative_to(SHIPPED)):
            async with _workspace_for(task, settings) as untouched:
                if not (await run_check(untouched, task, "", options.mode)).complaint:
                    return replace(score, warning=PASSES_UNTOUCHED)
        return score
    except UsageError:
        raise
    except (SaysoError, OSError) as error:
        return Score(task.name, name, error=str(error))


def _workspace_for(
    task: Task, settings: Settings
) -> AbstractAsyncContextManager[TemporaryWorkspace]:
    # Another task's start is later history, and may hold this one's fix.
    hidden = [task.source.parent if task.start else task.source, SHIPPED]
    return temporary_workspace(settings, task.files, hidden, task.start, task.repository)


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
        conversation, log = agent.conversation.id, agent.conversation.log.path
    seconds = round(time.monotonic() - started, 2)
    endings = (event for event in reversed(events) if isinstance(event, TurnEnded))
    ended = next(endings, TurnEnded("interrupted"))
    if ended.status in ("failed", "misconfigured"):
        raise (SaysoError if ended.status == "failed" else UsageError)(ended.reason)
    timed_out = ended.status == "interrupted"

    audit = (await workspace.ask(SearchAudit(conversation=conversation)))["entries"]
    changes = await workspace.ask(ListChanges(conversation))
    changed = changes["files"] + changes["uncovered"]
    complaint, output = await run_check(workspace, task, ended.answer, mode)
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
        records={
            TRACE: log.read_text(errors="replace") if log.exists() else "",
            "changes.diff": "".join(file.get("diff", "").rstrip("\n") + "\n" for file in changed),
            "check.txt": output,
        },
    )


class CheckResult(NamedTuple):
    complaint: str  # empty if it passed
    output: str


async def run_check(
    workspace: TemporaryWorkspace, task: Task, answer: str, mode: Mode
) -> CheckResult:
    """It runs the model's code, so it too is sandboxed. So is the unpacking of its files."""
    script, proof = workspace.root / f"check_{secrets.token_hex(8)}.py", secrets.token_hex(8)
    # Code that exits with 0 as it is imported must not pass, so the last line has to be reached.
    script.write_bytes(f"answer = {answer!r}\nexec({task.check!r})\nprint({proof!r})\n".encode())
    command, archive = f"python3 {script.name}", script.with_suffix(".tar.gz")
    if task.check_files:
        archive.write_bytes(task.check_files)
        command = f"tar --no-same-owner -xmzf {archive.name} && {command}"
    timeout_ms = math.ceil(1000 * task.check_seconds)
    result = await workspace.call("Bash", mode, command=command, timeout=timeout_ms)
    script.unlink(missing_ok=True)
    archive.unlink(missing_ok=True)
    printed, errors = result.get("stdout", ""), result.get("stderr", "")
    if result.get("exit_code") == NOT_FOUND and "python3" in errors:
        raise UsageError("Checks need python3, and it is not on PATH. Install it.")
    output = printed.replace(f"{proof}\n", "") + errors
    if result.get("exit_code") == 0 and proof in printed:
        return CheckResult("", output)
    why = result.get("error") or errors.strip().rpartition("\n")[2]
    if task.repository and not result.get("error"):  # that last line only gives the tests' status
        why = telling_line(output) or why
    return CheckResult(f"The check failed: {why or 'it did not reach its end':.200}", output)


def telling_line(output: str) -> str:
    """Of a history task's check: the last failed test, or error, or else the tests' last words."""
    tests = output.strip().rpartition("\n")[0]
    lines = FAILED_TEST.findall(tests) or ERROR_LINE.findall(tests) or tests.strip().split("\n")
    return lines[-1].strip()
