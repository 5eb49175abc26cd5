"""Runs a suite's tasks side by side, and keeps each score until the whole run is done."""

import asyncio
import hashlib
import shutil
from collections.abc import Awaitable, Callable, Sequence
from pathlib import Path

from pydantic import TypeAdapter, ValidationError

from sayso.protocol import as_json
from sayso.storage import StorageError, read_document, write_document
from sayso.workflow.evals.scoring import Score
from sayso.workflow.evals.task import Task

FORMAT = 1
SCORE = TypeAdapter(Score)
Runner = Callable[[Task], Awaitable[Score]]


def progress_folder(state: Path, tasks: Sequence[Task], how: object) -> Path:
    """One for each set of task names and way of running them."""
    key = as_json([how, sorted(task.name for task in tasks)])
    return state / "evals" / hashlib.sha256(key.encode()).hexdigest()[:16]


def read_progress(folder: Path) -> dict[str, Score]:
    """By each task's digest, so that a task which was edited since runs again."""
    try:
        documents = {path.stem: read_document(path, FORMAT) for path in folder.glob("*.json")}
        return {digest: SCORE.validate_python(fields) for digest, fields in documents.items()}
    except ValidationError:
        raise StorageError(f"{folder} is damaged. Pass --fresh to start again.") from None


def forget_progress(folder: Path) -> None:
    shutil.rmtree(folder, ignore_errors=True)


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
                write_document(progress / f"{task.digest}.json", FORMAT, vars(score))
        show(score)
        return score

    try:
        async with asyncio.TaskGroup() as group:
            running = [group.create_task(score_of(task)) for task in tasks]
    except ExceptionGroup as failures:
        raise failures.exceptions[0] from None
    scores = [each.result() for each in running]
    if not any(score.error for score in scores):
        forget_progress(progress)
    return scores
