"""Runs the shell's tools under a chosen fence, with no policy in between."""

import asyncio
import subprocess
import time
from contextlib import asynccontextmanager, suppress

import psutil

from sayso.settings import load_settings
from sayso.toolbox.shell.tools import bash, jobs
from sayso.workspace.call import Call, ToolError, discard
from sayso.workspace.workspace import Workspace


class Shell:
    def __init__(self, workspace, sandbox_level):
        self.workspace, self.sandbox_level = workspace, sandbox_level

    async def run(self, command, *, sandbox_level=None, output=discard, **options):
        call = Call(
            self.workspace, sandbox_level=sandbox_level or self.sandbox_level, output=output
        )
        return await _result(bash(call, command, **options))

    async def ok(self, command, **options):
        """What a command printed, which must succeed."""
        result = await self.run(command, **options)
        assert result.get("exit_code") == 0, result
        return result["stdout"]

    async def jobs(self, **arguments):
        return await _result(jobs(Call(self.workspace), **arguments))


async def _result(work):
    try:
        return await work
    except ToolError as error:
        return error.result


@asynccontextmanager
async def shell_in(folder, sandbox_level="workspace", **flags):
    workspace = Workspace(load_settings(folder, **flags))
    try:
        yield Shell(workspace, sandbox_level)
    finally:
        await workspace.close()


def git(folder, *words):
    identity = ["-c", "user.name=Test", "-c", "user.email=test@example.invalid"]
    return subprocess.check_output(["git", *identity, *words], cwd=folder, text=True)


def make_repository(folder, files):
    """A repository with one commit, of `files`."""
    for name, text in files.items():
        (folder / name).parent.mkdir(parents=True, exist_ok=True)
        (folder / name).write_text(text)
    git(folder, "init", "-q")
    with (folder / ".git/config").open("a") as config:
        config.write("[user]\nname = Test\nemail = test@example.invalid\n")
    git(folder, "add", "-f", ".")
    git(folder, "commit", "-qm", "First")


def sleepers(folder):
    """The `sleep` processes at work in a folder."""
    found = []
    for process in psutil.process_iter():
        with suppress(psutil.Error):
            if process.name() == "sleep" and process.cwd() == str(folder):
                found.append(process)
    return found


async def eventually(condition, seconds=20):
    deadline = time.monotonic() + seconds
    while not (value := condition()):
        assert time.monotonic() < deadline, "It never happened."
        await asyncio.sleep(0.02)
    return value
