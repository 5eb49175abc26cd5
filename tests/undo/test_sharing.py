"""Calls that fail, die, or run beside others."""

import asyncio
import os
import shutil
import signal
import subprocess
import sys

import pytest

from sayso.undo import caveats, recorder, states
from sayso.workspace.call import ToolError
from support.undoing import paths, shell

KILLED_MIDWAY = """
import asyncio, os, pathlib, sys
from sayso.protocol import Caller
from sayso.undo.checkpoints import Checkpoints
from sayso.workspace.workspace import Workspace
from sayso.settings import load_settings

async def main():
    recording = Checkpoints(Workspace(load_settings())).recording
    async with recording(Caller("talk", "t"), None):
        os.remove("gone")
        await asyncio.sleep(0.4)
        pathlib.Path("new").write_text("agent")
        async with recording(Caller("talk", "t"), pathlib.Path("linked").resolve()):
            with open("linked", "r+") as file:
                file.write("HALF")
            os.kill(os.getpid(), 9)

asyncio.run(main())
"""


@pytest.mark.slow
async def test_a_killed_servers_changes_are_undone_and_later_ones_kept(session, workspace):
    shell(workspace, "echo old | tee gone > yours; echo whole file > linked; ln linked ../twin")
    shell(workspace, "mkdir -p ../photos/2020 papers; touch ../photos/2020/a papers/a")
    shell(workspace, "mkdir music ../music; touch ../music/a")
    killed = subprocess.run([sys.executable, "-c", KILLED_MIDWAY], cwd=workspace)
    assert killed.returncode == -signal.SIGKILL
    await asyncio.sleep(recorder.GRACE_NS / 1e9 + 0.05)
    shell(workspace, "printf mine > yours; mv ../photos .; mv papers filed")
    shell(workspace, "rmdir music; mv ../music .")

    report = session.undo()
    assert paths(report["restored"]) == ["gone", "linked", "new"]
    assert {row["reason"] for row in report["uncovered"]} == {states.AFTER_CRASH}
    assert (workspace / "photos/2020/a").exists() and (workspace / "music/a").exists()
    assert ((workspace / "filed/a").exists(), (workspace / "papers").exists()) == (True, False)
    assert (workspace / "../twin").read_text() == "whole file\n"
    assert (workspace / "yours").read_text() == "mine"


async def test_a_failed_command_is_undone(session):
    with pytest.raises(subprocess.CalledProcessError):
        await session.run("touch a; false")
    assert paths(session.undo()["restored"]) == ["a"]


@pytest.mark.parametrize("has_begun", [False, True])
async def test_a_cancelled_call_ends_its_recording(session, workspace, has_begun):
    begun = asyncio.Event()

    async def call():
        async with session.recording("t"):
            (workspace / "a").touch()
            begun.set()
            await asyncio.Future()

    task = asyncio.create_task(call())
    await (begun.wait() if has_begun else asyncio.sleep(0))
    task.cancel()
    await asyncio.wait([task])
    (workspace / "yours").touch()

    session.undo()
    assert os.listdir(workspace) == ["yours"]


async def test_each_conversation_undoes_its_own_turns(open_session, workspace, either_way):
    one, other, newcomer = open_session("one"), open_session("other"), open_session("new")
    await one.run("echo 1 > a")
    await other.run("echo 2 > b")
    await other.run("echo 3 > c")

    assert paths(one.undo()["restored"]) == ["a"]
    assert one.undo() == {"turn": None}
    assert paths(newcomer.undo()["restored"]) == ["c"]
    assert os.listdir(workspace) == ["b"]


async def test_a_long_command_is_not_blamed_for_another_sessions_work(open_session, workspace):
    slow, other = open_session("slow"), open_session("other")
    await other.write("undone", "x")
    async with slow.recording():
        (workspace / "early").touch()
        other.undo()
        await other.write("src/written", "x", turn="t")
        await other.run("touch made", turn="t")
        (workspace / "late").touch()

    assert paths(slow.undo()["restored"]) == ["early", "late"]
    report = other.undo()
    assert paths(report["restored"]) == ["made", "src/written"]
    assert report["caveats"] == [caveats.OVERLAP]


async def test_servers_that_write_at_once_lose_no_change(open_session, workspace):
    sessions = [open_session(f"talk{number}") for number in range(4)]
    await asyncio.gather(
        *(s.write(f"{s.conversation}-{n}", "x", turn="t") for s in sessions for n in range(5))
    )
    assert [len(session.undo()["restored"]) for session in sessions] == [5, 5, 5, 5]
    assert os.listdir(workspace) == []


async def test_a_damaged_store_stops_the_call_and_names_the_fix(session, workspace):
    session.checkpoints.database.parent.mkdir(parents=True)
    session.checkpoints.database.write_text("not a database" * 100)
    with pytest.raises(ToolError, match="remove that folder"):
        await session.run("touch a")
    assert os.listdir(workspace) == []

    shutil.rmtree(session.checkpoints.database.parent)
    await session.run("touch a")
    assert paths(session.undo()["restored"]) == ["a"]


async def test_the_history_can_be_removed_while_a_server_runs(session, workspace):
    await session.write("a", "old")
    await session.run("true")
    shutil.rmtree(session.checkpoints.database.parent)
    await session.run("rm a")
    session.undo()
    assert (workspace / "a").read_text() == "old"
