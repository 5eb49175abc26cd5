"""The shell: one tool runs a command, and one looks after what it leaves."""

import asyncio
from typing import Annotated

from pydantic import Field

from sayso.protocol import Example, Json
from sayso.toolbox.files.shown import note_files_shown
from sayso.toolbox.shell.job import Job, Stream
from sayso.toolbox.shell.live import LiveOutput
from sayso.toolbox.shell.processes import Processes
from sayso.workspace.call import Call, ToolError
from sayso.workspace.tool import Guide

DEFAULT_MS, MAX_MS = 120_000, 600_000
CURL_CANNOT_CONNECT = 7
START_UP_SECONDS = 1.0  # a background command's time to fail, or to open a port
LOOK_SECONDS = 0.05

BASH = Guide(
    (
        Example("Which folder are we in?", {"command": "pwd"}),
        Example("Run the unit tests.", {"command": "pytest -q"}),
        Example("Start the dev server.", {"command": "npm run dev", "run_in_background": True}),
    ),
    returns=("stdout", "stderr", "exit_code"),
)
JOBS = Guide(
    (
        Example("What is still running in the background?"),
        Example("Stop job 3f9a1.", {"id": "3f9a1", "stop": True}),
    ),
    returns=("jobs", "stdout", "stderr", "exit_code"),
)


async def bash(
    call: Call,
    command: str,
    description: str = "",
    run_in_background: bool = False,
    timeout: Annotated[int | None, Field(ge=0, description="ms; default 120000")] = None,
    outside_sandbox: bool = False,
    hosts: list[str] | None = None,  # the policy reads it, and what was approved is in `call`
) -> Json:
    """Run a bash command. Each starts afresh in the workspace, with no stdin, in a sandbox.
    hosts asks the user for the hosts that it needs, like pypi.org or localhost:5432;
    outside_sandbox is the last resort. Run servers in the background."""
    processes = call.workspace.part(Processes)
    try:
        job = await processes.start(call, command, run_in_background)
    except OSError as error:
        raise ToolError(f"The command could not start: {error}") from None
    if run_in_background:
        name = processes.keep(job)
        await _watch_start_up(job)
        if job.exit_code is None and call.caller.is_model:
            job.owner, job.yet_to_hear = call.caller, {"model", "user"}
        return _report(job, call) | {"id": name}

    limit = min(timeout or DEFAULT_MS, MAX_MS)
    live = LiveOutput(job, call.output)
    job.accompany(live.follow())
    try:
        in_time = await job.wait(limit / 1000)
    finally:
        if job.exit_code is None:
            await job.stop()
    await live.catch_up()

    result = _report(job, call)
    if call.caller.is_model:
        await asyncio.to_thread(note_files_shown, call, command, result["stdout"])
    if "cut" in result:
        result["id"] = processes.keep(job)
    else:
        job.discard_output()
    if not in_time:
        result.pop("exit_code", None)  # it would be that of our own signal
        fix = f"Raise timeout (at most {MAX_MS}), or set run_in_background."
        raise ToolError(f"Timed out after {limit} ms, and was stopped. {fix}", **result)
    return result


async def jobs(
    call: Call,
    id: str = "",
    stop: bool = False,
    wait: Annotated[float, Field(description="seconds")] = 0,
    offset: int | None = None,
    stream: Stream = "stdout",
) -> Json:
    """With a Bash result's id: its new output, or from a byte offset. With no id: list them."""
    known = call.workspace.part(Processes).jobs
    if not (id or stop):
        return {"jobs": [{"id": n, "command": j.command} | _state(j) for n, j in known.items()]}
    if not (job := known.get(id.strip())):
        raise ToolError(f"There is no job {id!r:.40}. Known ids: {', '.join(known) or 'none'}.")
    if stop:
        await job.stop()
    elif wait > 0:
        await job.wait(min(wait, MAX_MS / 1000))
    if offset is None:
        return _report(job, call)
    spool = job.output[stream]
    start, data = spool.page(max(0, offset if offset >= 0 else spool.size + offset))
    page = {stream: data.decode(errors="replace"), "offset": start, "size": spool.size}
    return page | ({"next_offset": start + len(data)} if start + len(data) < spool.size else {})


async def _watch_start_up(job: Job) -> None:
    try:
        for _ in range(round(START_UP_SECONDS / LOOK_SECONDS)):
            if job.urls or await job.wait(LOOK_SECONDS):
                return
    except asyncio.CancelledError:
        await job.stop()  # the caller never learns its id
        raise


def _report(job: Job, call: Call) -> Json:
    """What a job has printed since it was last read, and how it stands."""
    result: Json = {}
    cut = []
    for name, spool in job.output.items():
        read = spool.screen if call.caller.is_model else spool.ends  # a program gets the very bytes
        result[name], was_cut = read(job.read_to[name])
        job.read_to[name] = spool.size
        cut += [name] if was_cut else []
    result |= _state(job) | job.checks.fields()
    if job.exit_code is not None and call.caller.reader == job.owner.reader:
        job.yet_to_hear.discard("model")
    if cut:
        result["cut"] = f"For the middle of {' and '.join(cut)}, call Jobs with id and offset."
    # The status of `pip install x 2>&1 | tail` hides the failure.
    may_have_failed = job.exit_code or "2>&1" in job.command
    evidence = result["stderr"] + (result["stdout"] if may_have_failed else "")
    if job.exit_code == CURL_CANNOT_CONNECT and not evidence and "curl " in job.command:
        evidence = f"Failed to connect: {job.command}"  # what -s kept it from saying
    if reason := job.explain(evidence):
        result["sandbox"] = reason
    return result


def _state(job: Job) -> Json:
    if job.exit_code is not None:
        return {"exit_code": job.exit_code}
    return {"running": True} | ({"ports": dict(job.urls)} if job.urls else {})
