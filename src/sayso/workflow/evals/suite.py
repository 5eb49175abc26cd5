"""Runs a suite's attempts side by side, and keeps each score until the whole run is done."""

import asyncio
import hashlib
import shutil
from collections.abc import Awaitable, Callable, Sequence
from pathlib import Path
from typing import NamedTuple

from pydantic import TypeAdapter, ValidationError

from sayso.protocol import as_json
from sayso.storage import StorageError, read_document, write_document
from sayso.workflow.evals.scoring import Score
from sayso.workflow.evals.task import Task

FORMAT = 1
SCORE = TypeAdapter(Score)
Runner = Callable[[Task, str], Awaitable[Score]]  # given a task and a model


class Trial(NamedTuple):
    """One model's attempt at one task, before it is made."""

    task: Task
    model: str  # as the user named it; empty for the configured one
    repeat: int  # from 1
    progress: Path  # the folder of this model's scores

    @property
    def key(self) -> str:
        """By the task's digest, so that a task which was edited since runs again."""
        return self.task.digest + (f"-{self.repeat}" if self.repeat > 1 else "")


def progress_folder(state: Path, tasks: Sequence[Task], how: object) -> Path:
    """One for each set of task names and way of running them."""
    key = as_json([how, sorted(task.name for task in tasks)])
    return state / "evals" / hashlib.sha256(key.encode()).hexdigest()[:16]


def read_progress(folder: Path) -> dict[str, Score]:
    """By each trial's key."""
    try:
        documents = {path.stem: read_document(path, FORMAT) for path in folder.glob("*.json")}
        return {key: SCORE.validate_python(fields) for key, fields in documents.items()}
    except ValidationError:
        raise StorageError(f"{folder} is damaged. Pass --fresh to start again.") from None


def earlier_scores(trials: Sequence[Trial]) -> list[Score | None]:
    kept = {folder: read_progress(folder) for folder in {trial.progress for trial in trials}}
    return [kept[trial.progress].get(trial.key) for trial in trials]


def forget_progress(trials: Sequence[Trial]) -> None:
    for folder in {trial.progress for trial in trials}:
        shutil.rmtree(folder, ignore_errors=True)


async def run_suite(
    trials: Sequence[Trial], run: Runner, jobs: int, show: Callable[[Trial, Score], None]
) -> list[Score]:
    """A trial that ends in an error has no score, so it is left for the next run."""
    slots = asyncio.Semaphore(jobs)

    async def score_of(trial: Trial, score: Score | None) -> Score:
        if not score:
            async with slots:
                score = await run(trial.task, trial.model)
            if not score.error:
                write_document(trial.progress / f"{trial.key}.json", FORMAT, vars(score))
        show(trial, score)
        return score

    try:
        async with asyncio.TaskGroup() as group:
            pairs = zip(trials, earlier_scores(trials), strict=True)
            running = [group.create_task(score_of(trial, score)) for trial, score in pairs]
    except ExceptionGroup as failures:
        raise failures.exceptions[0] from None
    return [each.result() for each in running]
