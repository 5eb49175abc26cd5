"""Runs a suite's tasks side by side, and keeps each score until the whole run is done."""

import asyncio
import hashlib
from collections.abc import Awaitable, Callable, Sequence
from pathlib import Path

from pydantic import TypeAdapter, ValidationError

from sayso.protocol import as_json
from sayso.storage import StorageError, read_document, write_document
from sayso.workflow.evals.scoring import Score
from sayso.workflow.evals.task import Task

FORMAT = 1
SCORES = TypeAdapter(dict[str, Score])
Runner = Callable[[Task], Awaitable[Score]]


def progress_file(state: Path, tasks: Sequence[Task], how: object) -> Path:
    """One for each set of task names and way of running them."""
    key = as_json([how, sorted(task.name for task in tasks)])
    return state / "evals" / f"{hashlib.sha256(key.encode()).hexdigest()[:16]}.json"


def read_progress(path: Path) -> dict[str, Score]:
    """By each task's digest, so that a task which was edited since runs again."""
    try:
        return SCORES.validate_python(read_document(path, FORMAT).get("scores", {}))
    except ValidationError:
        raise StorageError(f"{path} is damaged. Pass --fresh to start again.") from None


async def run_suite(
    tasks: Sequence[Task], run: Runner, jobs: int, progress: Path, show: Callable[[Score], None]
) -> list[Score]:
    """A task that ends in an error has no score, so it is left for the next run."""
    kept, slots = read_progress(progress), asyncio.Semaphore(jobs)

    async def score_of(task: Task) -> Score:
        if not (score := kept.get(task.digest)):
            async with slots:
                score = await run(task)
            if not score.error:
                kept[task.digest] = score
                write_document(progress, FORMAT, {"scores": SCORES.dump_python(kept)})
        show(score)
        return score

    try:
        async with asyncio.TaskGroup() as group:
            running = [group.create_task(score_of(task)) for task in tasks]
    except ExceptionGroup as failures:
        raise failures.exceptions[0] from None
    scores = [each.result() for each in running]
    if not any(score.error for score in scores):
        progress.unlink(missing_ok=True)
    return scores
