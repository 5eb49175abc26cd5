import asyncio
import subprocess
import sys
import time

import httpx
import pytest

from support.shell import eventually, shell_in, sleepers

# Four children, of which three leave the process group or drop their variables.
RUNAWAYS = "(setsid sleep 99 &); (env -i sleep 99 &); timeout 99 sleep 99 & exec env -i sleep 99"
DOOMED_SERVER = """
import asyncio, sys
from sayso.workspace.call import Call
from sayso.workspace.workspace import Workspace
from sayso.settings import load_settings
from sayso.toolbox.shell.tools import bash
asyncio.run(bash(Call(Workspace(load_settings()), sandbox_level=sys.argv[1]), sys.argv[2]))
"""


async def test_a_background_child_is_not_waited_for_and_does_not_outlive_the_server(
    shell, workspace
):
    result = await shell.run("(sleep 300 &); printf up", timeout=20_000)

    assert (result["stdout"], result["exit_code"]) == ("up", 0)
    if shell.sandbox_level != "none":
        assert "run_in_background" in result["sandbox"]
    await shell.workspace.close()
    await eventually(lambda: not sleepers(workspace))


@pytest.mark.slow
async def test_a_time_out_ends_a_command_that_ignores_sigterm(shell, workspace):
    for limit in (300, 3000, 30_000):  # a busy machine may not get as far as the echo
        result = await shell.run("trap '' TERM; echo a; sleep 99 & wait", timeout=limit)
        if result["stdout"]:
            break

    assert result["stdout"] == "a\n" and f"Timed out after {limit} ms" in result["error"]
    await eventually(lambda: not sleepers(workspace))


async def test_a_time_out_is_not_taken_for_a_server_left_running(shell):
    result = await shell.run("(trap '' TERM; sleep 99) | tail", timeout=400)
    assert "Timed out" in result["error"] and "left running" not in result.get("sandbox", "")


@pytest.mark.needs("setsid", "timeout")
async def test_a_cancel_ends_the_whole_tree(shell, workspace):
    running = asyncio.ensure_future(shell.run(RUNAWAYS))
    await eventually(lambda: len(sleepers(workspace)) == 4)

    running.cancel()

    await eventually(lambda: running.done() and not sleepers(workspace))


@pytest.mark.parametrize("turns", range(1, 5))
async def test_a_cancel_while_a_command_starts_leaves_nothing_running(bare, workspace, turns):
    starting = asyncio.ensure_future(bare.run("sleep 99"))
    for _ in range(turns):
        await asyncio.sleep(0)
        time.sleep(0.01)  # the command gets ahead of the event loop
    starting.cancel()

    await eventually(lambda: starting.done() and not sleepers(workspace))
    assert starting.cancelled()


async def test_a_stopped_command_may_tidy_up_and_others_run_on(shell, workspace, monkeypatch):
    monkeypatch.setattr("sayso.toolbox.shell.job.GRACE_SECONDS", 20)
    command = "trap 'echo tidied; exit' TERM; sleep 99 & wait"
    starts = [shell.run(command, run_in_background=True) for _ in range(2)]
    first, second = await asyncio.gather(*starts)
    await eventually(lambda: len(sleepers(workspace)) == 2)

    assert (await shell.jobs(id=first["id"], stop=True))["stdout"] == "tidied\n"
    assert (await shell.jobs(id=second["id"]))["running"]
    assert len(sleepers(workspace)) == 1


@pytest.mark.slow
@pytest.mark.needs("setsid", "timeout")
async def test_kill_9_of_the_server_ends_the_whole_tree(shell, workspace, tmp_path, monkeypatch):
    monkeypatch.setenv("TMPDIR", str(tmp_path))
    program = [sys.executable, "-c", DOOMED_SERVER, shell.sandbox_level, RUNAWAYS]
    with subprocess.Popen(program, cwd=workspace) as server:
        try:
            await eventually(lambda: len(sleepers(workspace)) == 4)
        finally:
            server.kill()

    await eventually(lambda: not sleepers(workspace) and not list(tmp_path.glob("sayso-*")))
    await shell.ok("true")
    assert list(workspace.iterdir()) == []


async def test_a_client_that_leaves_ends_its_command_and_the_server_goes_on(server, workspace):
    headers = {"Sayso-Mode": "full", "Accept": "application/x-ndjson"}
    body = {"command": "echo x >> n; echo begun; sleep 99"}
    with server.http.stream("POST", "/tools/Bash", json=body, headers=headers) as response:
        assert response.status_code == httpx.codes.OK
        await eventually(lambda: sleepers(workspace))

    await eventually(lambda: not sleepers(workspace))
    assert server.call("Bash", {"command": "cat n"}, mode="full")["stdout"] == "x\n"


async def test_closing_the_server_stops_its_background_commands(workspace):
    async with shell_in(workspace, "none") as shell:
        await shell.run("sleep 99", run_in_background=True)
        await eventually(lambda: sleepers(workspace))
    assert not sleepers(workspace)
