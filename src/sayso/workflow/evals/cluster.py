"""Runs tasks on a Dask cluster. Each travels whole, and its worker uses its own model keys."""

import asyncio
import importlib
import logging
from collections.abc import AsyncIterator
from contextlib import asynccontextmanager

from sayso.events import Emit, Notice
from sayso.protocol import Json, SaysoError, UsageError
from sayso.settings import Settings, load_settings
from sayso.workflow.evals.attempt import RunOptions, run_task
from sayso.workflow.evals.scoring import Score
from sayso.workflow.evals.suite import Runner
from sayso.workflow.evals.task import Task

CONNECT_SECONDS = 10
SENT = ("reasoning_effort", "max_cost")  # with the model's name, all that leaves this machine


def work(task: Task, options: RunOptions, flags: Json) -> Score:
    """What a worker runs, in one of its threads."""
    return asyncio.run(run_task(task, options, load_settings(**flags)))


@asynccontextmanager
async def on_cluster(
    address: str, options: RunOptions, settings: Settings, emit: Emit
) -> AsyncIterator[Runner]:
    """If a worker dies, the scheduler gives its tasks to another."""
    try:
        distributed = importlib.import_module("distributed")
    except ImportError:
        raise UsageError("--cluster needs Dask. Install the extra: sayso[cluster].") from None
    logging.getLogger("distributed.client").setLevel(logging.CRITICAL)  # it logs tracebacks
    try:
        distributed.comm.get_address_host_port(address)  # a Client that fails on this is noisy
        client = await distributed.Client(address, asynchronous=True, timeout=CONNECT_SECONDS)
    except (OSError, ValueError) as error:
        raise UsageError(
            f"Cannot reach a Dask scheduler at {address} ({error}). Check --cluster."
        ) from None
    flags = {name: getattr(settings, name) for name in SENT}

    async def run(task: Task, model: str) -> Score:
        try:
            score: Score = await client.submit(
                work, task, options, flags | {"model": model}, pure=False
            )
        except SaysoError as error:
            raise type(error)(f"On a worker: {error}") from None
        except Exception as error:  # anything can come back from another machine
            return Score(task.name, error=f"The cluster failed: {error!r:.300}")
        return score

    try:
        if not await client.nthreads():
            emit(Notice("The cluster has no workers yet. Waiting for one."))
        yield run
    finally:
        await client.close()
