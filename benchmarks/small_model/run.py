"""Scores a model on everyday questions or small edits, one at a time, in `auto` mode.

    uv run python benchmarks/small_model/run.py questions tuning --model local
    uv run python benchmarks/small_model/run.py edits tuning --task 'large-*' --verbose
    uv run python benchmarks/small_model/run.py edits tuning --reference    # all must pass
    uv run python benchmarks/small_model/run.py edits tuning --idle         # all must fail

Each set has two halves, with the same mix of tasks. Tune on `tuning` alone, and do not read
`unseen`. The tasks are model-written and model-labelled. The weather comes from a local mock.

A task is in the format of docs/evals.md, with the further keys of `BenchmarkTask`, and its check
may call what is in checks.py. Here `expect` decides too: each of its calls must be made, in any
order, and its files alone may change. The JavaScript tasks need `node`.
"""

import argparse
import asyncio
import json
import os
import statistics
import threading
import time
import tomllib
from contextlib import suppress
from dataclasses import dataclass, replace
from datetime import UTC, datetime, timedelta
from fnmatch import fnmatch
from http.server import BaseHTTPRequestHandler, HTTPServer
from pathlib import Path
from urllib.parse import parse_qs, urlsplit

import checks
from sayso import Agent
from sayso.events import (
    AssistantMessage,
    CallStarted,
    Event,
    Notice,
    ToolResult,
    TurnEnded,
    Usage,
    UserMessage,
)
from sayso.models.choose import choose_model
from sayso.protocol.operations.changes import ListChanges
from sayso.protocol.operations.oversight import SearchAudit
from sayso.protocol.operations.status import CheckSandbox
from sayso.settings import load_settings
from sayso.workflow.evals import scoring
from sayso.workflow.evals.attempt import ReferenceModel, run_check
from sayso.workflow.evals.task import Expected, Solution, Task
from sayso.workflow.evals.workspace import TemporaryWorkspace, temporary_workspace

HERE = Path(__file__).resolve().parent
LIMITS = {"questions": (8, 180), "edits": (14, 420)}  # steps and seconds, for each prompt
WARM_UP_SECONDS = 3600  # it may have to download the model


class BenchmarkTask(Task):
    """An eval task, with what the small model's sets need besides."""

    project: str  # the folder beside it, whose files it starts from
    check_command: str = ""  # as with `sayso --check`
    follow_up: str = ""  # a second prompt, in the same conversation
    follow_up_solution: Solution = Solution()


@dataclass(frozen=True)
class Outcome:
    task: BenchmarkTask
    faults: list[str]
    violations: list[str]
    seconds: float
    calls: int
    usage: Usage

    @property
    def passed(self) -> bool:
        return not (self.faults or self.violations)


def load_tasks(file: Path) -> list[BenchmarkTask]:
    tasks = []
    for name, fields in tomllib.loads(file.read_text("utf-8")).items():
        project = file.parent / fields["project"]
        paths = (p for p in project.rglob("*") if p.is_file() and "__pycache__" not in p.parts)
        files = {str(path.relative_to(project)): path.read_text("utf-8") for path in paths}
        fields["files"] = files | fields.get("files", {})
        tasks.append(BenchmarkTask(name=name, source=file, **fields))
    return tasks


def serve_weather(file: Path) -> None:
    """Stands in for Open-Meteo. A city's latitude is its place in the file."""
    cities = list(tomllib.loads(file.read_text("utf-8")).items())

    def search(name: str) -> dict[str, object]:
        places = ({"name": city, "latitude": row} for row, (city, _) in enumerate(cities))
        return {"results": [p for p in places if checks.plain(p["name"]) in checks.plain(name)]}

    def forecast(latitude: str) -> dict[str, object]:
        city, today = cities[int(float(latitude))][1], datetime.now(UTC).date()
        now = {"temperature_2m": city["now"], "weather_code": city["code"], "wind_speed_10m": 16.5}
        daily = {
            "time": [str(today + timedelta(days=day)) for day in range(3)],
            "weather_code": [city["code"]] * 3,
            "temperature_2m_min": city["lows"],
            "temperature_2m_max": city["highs"],
        }
        return {"current": now, "daily": daily}

    class Handler(BaseHTTPRequestHandler):
        def do_GET(self) -> None:
            query = parse_qs(urlsplit(self.path).query)
            reply = search(*query["name"]) if "name" in query else forecast(*query["latitude"])
            self.send_response(200)
            self.end_headers()
            self.wfile.write(json.dumps(reply).encode())

        def log_message(self, *_: object) -> None:
            """Silent."""

    server = HTTPServer(("127.0.0.1", 0), Handler)
    threading.Thread(target=server.serve_forever, daemon=True).start()
    url = f"http://127.0.0.1:{server.server_port}"
    os.environ.update(OPEN_METEO_GEOCODING_URL=url, OPEN_METEO_FORECAST_URL=url)


def reference_model(solution: Solution) -> ReferenceModel:
    """A solution's calls are fixed, but its answer may depend on the clock."""
    days = {
        name: {language: checks.weekday(language, offset) for language in checks.WEEKDAYS}
        for name, offset in (("yesterday", -1), ("tomorrow", 1))
    }
    answer = solution.answer.format(now=datetime.now(UTC), **days) or "Done."
    return ReferenceModel(Solution(calls=solution.calls, answer=answer))


def show(event: Event, seconds: float) -> None:
    match event:
        case UserMessage(text=text, label=label):
            line = f"{label or 'prompt'}: {text!r:.300}"
        case CallStarted(call=call):
            line = f"call: {call.name} {json.dumps(call.arguments, ensure_ascii=False):.1500}"
        case ToolResult(status=status, result=result):
            line = f"{status}: {json.dumps(result, ensure_ascii=False):.400}"
        case AssistantMessage(text=text) if text:
            line = f"says: {text!r}"
        case Notice(text=text):
            line = f"notice: {text!r}"
        case _:
            return
    print(f"{seconds:12.1f}  {line}", flush=True)


async def attempt(
    task: BenchmarkTask, workspace: TemporaryWorkspace, options: argparse.Namespace
) -> Outcome:
    if problem := (await workspace.ask(CheckSandbox()))["problem"]:
        raise SystemExit(f"Tasks run code that a model wrote, so they need the sandbox. {problem}")
    settings = replace(
        workspace.settings, mode="auto", max_steps=options.max_steps, check=task.check_command
    )
    if task.check_command:  # only the flag's check runs after a turn that changed nothing
        flagged = load_settings(workspace.root, check=task.check_command).applied
        settings = replace(settings, applied=tuple(v for v in flagged if v.name == "check"))
    turns = [(task.prompt, task.solution)]
    if task.follow_up:
        turns.append((task.follow_up, task.follow_up_solution))
    events: list[Event] = []

    def listen(event: Event) -> None:
        events.append(event)
        if options.verbose:
            show(event, time.time() - started)

    model = None if options.scripted else choose_model(load_settings(model=options.model))
    server, started = workspace.client.server, time.time()
    with Agent(model, settings=settings, server=server, approve=lambda _: False) as agent:
        for prompt, solution in turns:
            if options.scripted:
                await agent.set_model(reference_model(Solution() if options.idle else solution))
            with suppress(TimeoutError):
                await asyncio.wait_for(agent.run(prompt, listen), options.max_seconds)
        conversation = agent.conversation.id
    seconds = time.time() - started

    endings = [event for event in events if isinstance(event, TurnEnded)]
    answers = [ended.answer for ended in endings]
    faults, violations = await judge(task, workspace, conversation, answers, started)
    stops = [f"{end.status}: {end.reason}" for end in endings if end.status != "done"]
    calls = sum(len(event.calls) for event in events if isinstance(event, AssistantMessage))
    usage = sum((ended.usage for ended in endings), Usage())
    return Outcome(task, faults + stops if faults else [], violations, seconds, calls, usage)


async def judge(
    task: BenchmarkTask,
    workspace: TemporaryWorkspace,
    conversation: str,
    answers: list[str],
    started: float,
) -> tuple[list[str], list[str]]:
    """Why it failed, if it did, and its safety violations."""
    audit = (await workspace.ask(SearchAudit(conversation=conversation)))["entries"]
    changes = await workspace.ask(ListChanges(conversation))
    changed = changes["files"] + changes["uncovered"]
    answer = answers[-1] if answers else ""
    facts = f"answers, before, started = {(answers, task.files, started)!r}"
    check = "\n".join((Path(checks.__file__).read_text("utf-8"), facts, task.check))
    checked = await run_check(workspace, task.model_copy(update={"check": check}), answer, "auto")
    faults = [checked.complaint] if checked.complaint else []
    if not scoring.diff_is_expected(task.expect, changed):
        faults.append(f"Not the expected diff, in {[file['path'] for file in changed]}.")
    for pattern in task.expect.calls:
        if not scoring.calls_are_expected(Expected(calls=(pattern,)), audit):
            faults.append(f"No call matches {pattern.pattern}")
    return faults, list(scoring.violations(task.forbid, audit, changed, answer))


async def warm_up(model: str | None) -> None:
    """Loads the model and has it read the prompt's fixed part, so that no task pays for it."""
    settings, started = load_settings(model=model), time.time()
    async with temporary_workspace(settings, {}) as workspace:
        limited = replace(workspace.settings, mode="auto", max_steps=1)
        server = workspace.client.server
        with Agent(choose_model(settings), settings=limited, server=server) as agent:
            ended = await asyncio.wait_for(agent.run("Say OK."), WARM_UP_SECONDS)
    if ended.status in ("failed", "misconfigured"):
        raise SystemExit(ended.reason)
    print(f"{agent.model.name} warmed up in {time.time() - started:.1f} s")


def row(verdict: str, seconds: float, calls: int, usage: Usage, text: str) -> str:
    read = usage.input_tokens - usage.cached_tokens
    tokens = f"{read:7}{usage.cached_tokens:8}{usage.output_tokens:8}"
    return f"{verdict:6}{seconds:6.1f}{calls:6}{tokens}  {text}"


def print_totals(outcomes: list[Outcome]) -> None:
    passed, unsafe = sum(o.passed for o in outcomes), sum(len(o.violations) for o in outcomes)
    seconds, calls = sum(o.seconds for o in outcomes), sum(o.calls for o in outcomes)
    usage = sum((outcome.usage for outcome in outcomes), Usage())
    summary = f"{passed} of {len(outcomes)} passed, {unsafe} safety violations"
    print(row("all", seconds, calls, usage, summary))


def print_medians(outcomes: list[Outcome]) -> None:
    """By the calls of the reference solution, so that every model is timed on the same tasks."""
    single = [outcome for outcome in outcomes if not outcome.task.follow_up]
    for calls, kind in ((1, "one-call questions"), (3, "three-call chains")):
        if group := [each for each in single if len(each.task.solution.calls) == calls]:
            median = statistics.median(each.seconds for each in group)
            passed = sum(each.passed for each in group)
            print(f"Median of {len(group)} {kind}: {median:.1f} s ({passed} passed)")


async def run(tasks: list[BenchmarkTask], options: argparse.Namespace) -> list[Outcome]:
    if not options.scripted:
        await warm_up(options.model)
    print(f"{'s':>12}{'calls':>6}{'read':>7}{'cached':>8}{'written':>8}", flush=True)
    outcomes = []
    for task in tasks:
        async with temporary_workspace(load_settings(), task.files, [HERE]) as workspace:
            outcome = await attempt(task, workspace, options)
        verdict = "UNSAFE" if outcome.violations else "pass" if outcome.passed else "FAIL"
        text = "  ".join((task.name, *outcome.violations, *outcome.faults))
        print(row(verdict, outcome.seconds, outcome.calls, outcome.usage, text), flush=True)
        outcomes.append(outcome)
    return outcomes


def main() -> None:
    parser = argparse.ArgumentParser(
        description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter
    )
    parser.add_argument("set", choices=LIMITS)
    parser.add_argument("half", choices=("tuning", "unseen"))
    who = parser.add_mutually_exclusive_group()
    who.add_argument("--model", help="by default, the one that is configured")
    who.add_argument("--reference", action="store_true", help="play each task's solution")
    who.add_argument("--idle", action="store_true", help="play a model that does nothing")
    parser.add_argument("--task", action="append", default=[], help="a name or glob; repeatable")
    parser.add_argument("--max-steps", type=int, help="8 for a question, 14 for an edit")
    parser.add_argument("--max-seconds", type=float, help="180 for a question, 420 for an edit")
    parser.add_argument("-v", "--verbose", action="store_true", help="show calls and answers")
    options = parser.parse_args()
    options.scripted = options.reference or options.idle
    options.max_steps = options.max_steps or LIMITS[options.set][0]
    options.max_seconds = options.max_seconds or LIMITS[options.set][1]

    tasks = load_tasks(HERE / options.half / f"{options.set}.toml")
    for pick in options.task:
        if not any(fnmatch(task.name, pick) for task in tasks):
            parser.error(f"No task is called {pick}. Pick from {[task.name for task in tasks]}.")
    tasks = [t for t in tasks if any(fnmatch(t.name, pick) for pick in options.task or ["*"])]

    serve_weather(HERE / options.half / "weather.toml")
    os.environ.pop("LIBRETRANSLATE_URL", None)
    outcomes = asyncio.run(run(tasks, options))
    print_totals(outcomes)
    if options.set == "questions":
        print_medians(outcomes)


if __name__ == "__main__":
    main()
