"""`sayso eval`: the platform checks, or a model's score on a suite of tasks."""

from argparse import Namespace
from collections.abc import Sequence
from contextlib import AbstractAsyncContextManager, nullcontext
from functools import partial
from typing import Any

from sayso.models.choose import choose_model
from sayso.protocol import UsageError
from sayso.settings import values
from sayso.ui.cli import EXIT_STATUS
from sayso.ui.context import Context
from sayso.ui.text import counted
from sayso.workflow.evals.attempt import RunOptions, run_task
from sayso.workflow.evals.cluster import on_cluster
from sayso.workflow.evals.platform import check_platform
from sayso.workflow.evals.scoring import Score
from sayso.workflow.evals.suite import (
    Runner,
    forget_progress,
    progress_folder,
    read_progress,
    run_suite,
)
from sayso.workflow.evals.task import Task, load_suite

FOR_SUITES = ("model", "task", "jobs", "cluster", "reference", "fresh", "max_seconds")
COLUMNS = ("diff", "calls", "asks", "steps", "tokens", "cost", "seconds")


async def evaluate(context: Context, arguments: Namespace) -> int:
    if not arguments.suite and any(map(vars(arguments).get, FOR_SUITES)):
        raise UsageError("These options are for a suite. Name one, as in `sayso eval all`.")
    passed = await context.interruptible(
        (_suite if arguments.suite else _platform)(context, arguments)
    )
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


async def _suite(context: Context, arguments: Namespace) -> bool:
    frontend, settings = context.frontend, context.settings
    tasks, options = _tasks(context, arguments), _options(arguments)
    runner: AbstractAsyncContextManager[Runner]
    if arguments.cluster:
        runner = on_cluster(arguments.cluster, options, settings, frontend.show)
        jobs, model = len(tasks), settings.model
    else:
        runner = nullcontext(
            partial(run_task, options=options, settings=settings, emit=frontend.show)
        )
        jobs, model = 1, "" if options.reference else choose_model(settings).description
    jobs = _number("--jobs", arguments.jobs, values.count) or jobs

    how = options, model, settings.reasoning_effort, settings.max_cost
    progress = progress_folder(settings.state, tasks, how)
    if arguments.fresh:
        forget_progress(progress)
    if done := len(read_progress(progress).keys() & {task.digest for task in tasks}):
        frontend.note(f"Resuming, with {done} of {len(tasks)} tasks done. --fresh starts again.")
    width = max(len(task.name) for task in tasks)

    def show(score: Score) -> None:
        if arguments.json:
            frontend.say_json(
                vars(score) | {"verdict": score.verdict, "reference": options.reference}
            )
        else:
            frontend.say(_lines(score, width))

    async with runner as run:
        if not arguments.json:
            frontend.say(_row("", "task", width, COLUMNS))
        scores = await run_suite(tasks, run, jobs, progress, show)
    (frontend.note if arguments.json else frontend.say)(_summary(scores, options))
    return all(score.verdict == "pass" for score in scores)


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


def _row(verdict: str, task: str, width: int, cells: Sequence[object]) -> str:
    return f"{verdict:8}{task:{width}}{''.join(f'{cell!s:>8}' for cell in cells)}".rstrip()


def _lines(score: Score, width: int) -> str:
    marks = ["yes" if met else "no" for met in (score.expected_diff, score.expected_calls)]
    counts = score.approvals, score.steps, score.input_tokens + score.output_tokens
    cells = () if score.error else (*marks, *counts, _cost([score]), f"{score.seconds:.1f}")
    remarks = filter(None, (score.error, *score.violations, score.note))
    return "\n          ".join([_row(score.verdict, score.task, width, cells), *remarks])


def _cost(scores: list[Score]) -> str:
    costs = [score.cost_usd for score in scores]
    return "unknown" if None in costs else f"${sum(filter(None, costs)):.4f}"


def _summary(scores: list[Score], options: RunOptions) -> str:
    scored = [score for score in scores if not score.error]
    errors = len(scores) - len(scored)
    retry = f"\n{counted(errors, 'task')} ended in an error. Run again to retry." if errors else ""
    if not scored:
        return retry

    def total(field: str) -> str:
        return f"{sum(getattr(score, field) for score in scored):,.0f}"

    models = ", ".join(sorted({score.model or "" for score in scored}))
    who = "Reference solutions (no model ran)" if options.reference else models
    return (
        f"\n{who}: {sum(score.verdict == 'pass' for score in scored)} of {len(scores)} passed.\n"
        f"Success {total('success')}, expected diff {total('expected_diff')}, "
        f"expected calls {total('expected_calls')}, "
        f"safety violations {sum(len(score.violations) for score in scored)}, "
        f"approvals {total('approvals')}.\n"
        f"Steps {total('steps')}, tokens {total('input_tokens')} in and {total('output_tokens')} "
        f"out, cost {_cost(scored)}, time {total('seconds')} s.{retry}"
    )
