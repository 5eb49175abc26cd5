"""`sayso eval`: the platform checks, or a model's score on a suite of tasks."""

import shlex
from argparse import Namespace
from collections.abc import Sequence
from contextlib import AbstractAsyncContextManager, nullcontext
from dataclasses import replace
from pathlib import Path
from typing import Any

from sayso.models.choose import choose_model
from sayso.protocol import SaysoError, UsageError
from sayso.settings import values
from sayso.ui.cli import EXIT_STATUS
from sayso.ui.context import Context
from sayso.ui.eval_report import EvalReport
from sayso.ui.text import counted
from sayso.workflow.evals.attempt import RunOptions, run_task
from sayso.workflow.evals.cluster import on_cluster
from sayso.workflow.evals.history import HistoryOptions, build_suite
from sayso.workflow.evals.platform import check_platform
from sayso.workflow.evals.repository import top_of
from sayso.workflow.evals.scoring import Score
from sayso.workflow.evals.suite import (
    Runner,
    Trial,
    earlier_scores,
    forget_progress,
    progress_folder,
    run_suite,
)
from sayso.workflow.evals.task import Task, load_suite, shipped_suites

FOR_RUNS = ("model", "task", "jobs", "cluster", "reference", "fresh", "max_seconds", "repeat")
FOR_BUILDING = ("from_history", "count", "test_command")
USUAL_TASKS = 10
MAX_REPEATS = 100


async def evaluate(context: Context, arguments: Namespace) -> int:
    if not arguments.suite and _given(arguments, FOR_RUNS + FOR_BUILDING):
        example = "./tasks --from-history" if arguments.from_history else "all"
        raise UsageError(f"These options are for a suite. Name one, as in `sayso eval {example}`.")
    action = _from_history if arguments.from_history else _suite if arguments.suite else _platform
    passed = await context.interruptible(action(context, arguments))
    if passed is None and arguments.suite:
        context.frontend.note("Interrupted. Run the same command again to go on.")
    return EXIT_STATUS["interrupted" if passed is None else "done" if passed else "failed"]


async def _platform(context: Context, arguments: Namespace) -> bool:
    checks = await check_platform(context.settings)
    for each in checks:
        if arguments.json:
            context.frontend.say_json(each)
        else:
            problem = each.problem and f": {each.problem}"
            context.frontend.say(f"{'pass' if each.passed else 'FAIL'}  {each.check}{problem}")
    return all(each.passed for each in checks)


async def _from_history(context: Context, arguments: Namespace) -> bool:
    frontend, suite = context.frontend, Path(arguments.suite).expanduser()
    if given := _given(arguments, FOR_RUNS):
        raise UsageError(f"--from-history only builds the suite. Drop {given}, and run it after.")
    if arguments.suite.strip().lower() in shipped_suites() or suite.is_file():
        raise UsageError(f"Name a folder for the suite, as in ./tasks, and not {arguments.suite}.")
    top = top_of(context.settings.workspace)
    if top.is_relative_to(suite.resolve()):
        raise UsageError("Name a folder of its own for the suite, as in ./tasks.")
    count = _number("--count", arguments.count, values.count) or USUAL_TASKS
    options = HistoryOptions(count, arguments.test_command, _options(arguments).mode)
    kept = 0
    async for commit, problem in build_suite(top, suite, options, context.settings):
        kept += not problem
        subject = commit.message.partition("\n")[0]
        if arguments.json:
            row = {"commit": commit.id, "subject": subject, "kept": not problem, "note": problem}
            frontend.say_json(row)
        else:
            line = f"{'dropped' if problem else 'kept':9}{commit.id[:10]}  {subject:.100}"
            frontend.say(line + (problem and f"\n{'':11}{problem}"))
    if not kept:
        raise SaysoError(
            "No bug fix has tests that fail before it and pass after it. Tests run with no "
            "network: install their dependencies first, and name the runner with --test-command."
        )
    run = f"sayso eval {shlex.quote(arguments.suite)} --model NAME"
    frontend.note(f"{suite} has {counted(kept, 'task')} from history. To score a model: {run}")
    return True


async def _suite(context: Context, arguments: Namespace) -> bool:
    frontend, settings = context.frontend, context.settings
    if given := _given(arguments, FOR_BUILDING):
        raise UsageError(f"{given} is for building a suite. Add --from-history.")
    options = _options(arguments)
    trials = _trials(context, arguments, options)

    async def run_here(task: Task, model: str) -> Score:
        return await run_task(task, options, replace(settings, model=model), frontend.show)

    runner: AbstractAsyncContextManager[Runner] = nullcontext(run_here)
    if arguments.cluster:
        runner = on_cluster(arguments.cluster, options, settings, frontend.show)
    usual_jobs = len(trials) if arguments.cluster else 1
    jobs = _number("--jobs", arguments.jobs, values.count) or usual_jobs
    if arguments.fresh:
        forget_progress(trials)
    if done := sum(map(bool, earlier_scores(trials))):
        frontend.note(f"Resuming, with {done} of {len(trials)} tasks done. --fresh starts again.")
    report = EvalReport(trials, options.reference)

    def show(trial: Trial, score: Score) -> None:
        if not arguments.json:
            return frontend.say(report.lines(trial, score))
        if score.warning:
            frontend.note(f"Warning about {score.task}: {score.warning}")
        return frontend.say_json(report.as_json(trial, score))

    async with runner as run:
        if not arguments.json:
            frontend.say(report.heading)
        scores = await run_suite(trials, run, jobs, show)
    (frontend.note if arguments.json else frontend.say)(report.summary(scores))
    if not any(score.error for score in scores):
        frontend.note(f"Each task's trace and diff are in {report.keep(scores, settings.state)}")
        forget_progress(trials)
    return all(score.verdict == "pass" for score in scores)


def _trials(context: Context, arguments: Namespace, options: RunOptions) -> list[Trial]:
    """Task by task, so that an unfinished run still compares the models on the same ones."""
    settings, tasks = context.settings, _tasks(context, arguments)
    repeats = _number("--repeat", arguments.repeat, values.count) or 1
    if repeats > MAX_REPEATS:
        raise UsageError(f"--repeat may be {MAX_REPEATS} at most.")
    progress = {}
    for model in map(str.strip, vars(arguments).get("models") or [settings.model]):
        which = model
        if not arguments.cluster:
            which = "" if options.reference else choose_model(settings, model).description
        how = options, which, settings.reasoning_effort, settings.max_cost
        progress[model] = progress_folder(settings.state, tasks, how)
    return [
        Trial(task, model, repeat, folder)
        for task in tasks
        for model, folder in progress.items()
        for repeat in range(1, repeats + 1)
    ]


def _given(arguments: Namespace, names: Sequence[str]) -> str:
    """The first of these flags that the user gave."""
    return next((f"--{name.replace('_', '-')}" for name in names if vars(arguments).get(name)), "")


def _tasks(context: Context, arguments: Namespace) -> list[Task]:
    tasks = load_suite(arguments.suite, arguments.task or ())
    if arguments.reference and (bare := [task.name for task in tasks if not task.solution]):
        raise UsageError(f"{bare[0]} has no [solution]. Add one, or pick others with --task.")
    limits = {
        "max_steps": vars(arguments).get("max_steps") and context.settings.max_steps,
        "max_seconds": _number("--max-seconds", arguments.max_seconds, values.amount),
    }
    given = {name: limit for name, limit in limits.items() if limit}
    return [task.model_copy(update=given) for task in tasks]


def _options(arguments: Namespace) -> RunOptions:
    """Only the flag lifts the sandbox. A mode from the configuration was meant for other work."""
    mode = (vars(arguments).get("mode") or "auto").strip().lower()
    if mode not in ("auto", "full"):
        raise UsageError("Nobody approves calls in a suite, so --mode must be auto or full.")
    if any(map(vars(arguments).get, ("allow", "deny", "check"))):
        raise UsageError("Rules and --check do not apply to a suite's tasks. Drop them.")
    if arguments.reference and vars(arguments).get("model"):
        raise UsageError("--reference uses no model. Drop it, or drop --model.")
    return RunOptions(arguments.reference, "full" if mode == "full" else "auto")


def _number(flag: str, text: str | None, parse: values.Parser) -> Any:
    try:
        return None if text is None else parse(text)
    except ValueError as expected:
        raise UsageError(f"{flag} is {text!r:.100}. It must be {expected}.") from None
