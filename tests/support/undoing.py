"""Helpers for the tests of undo."""

import asyncio
import errno
import itertools
import os
import signal
import sqlite3
import stat
import subprocess
import sys
import traceback

from sayso.gate.attempt import Attempt
from sayso.gate.gate import Gate
from sayso.protocol import Caller
from sayso.protocol.operations.changes import ListChanges, Redo, Undo
from sayso.settings import load_settings
from sayso.tools import TOOL_REGISTRY
from sayso.undo import operations as history
from sayso.undo.checkpoints import Checkpoints
from sayso.workspace.workspace import Workspace

GIT_SETUP = (
    "export GIT_CONFIG_GLOBAL=/dev/null GIT_AUTHOR_NAME=test GIT_COMMITTER_NAME=test"
    " EMAIL=test@example.com GIT_EDITOR=true;"
)


def everything_in(folder):
    """Each name, with its mode, and its bytes or its link's target."""
    found = {}
    for parent, folders, files in os.walk(folder):
        for path in (os.path.join(parent, name) for name in folders + files):
            mode, contents = os.lstat(path).st_mode, None
            if stat.S_ISLNK(mode):
                contents = os.readlink(path)
            elif stat.S_ISREG(mode):
                with open(path, "rb") as file:
                    contents = file.read()
            found[os.path.relpath(path, folder)] = oct(mode), contents
    return found


def shell(folder, command):
    subprocess.run(["sh", "-c", f"{GIT_SETUP} {command}"], cwd=folder, check=True)


def paths(rows):
    return [row["path"] for row in rows]


class Session:
    """A server's gate and history, with no HTTP in front. Several can share one workspace."""

    def __init__(self, folder, conversation="talk"):
        self.folder, self.conversation = folder, conversation
        self.gate = Gate(TOOL_REGISTRY, Workspace(load_settings(folder)))
        self.checkpoints = self.gate.workspace.part(Checkpoints)

    def caller(self, turn=""):
        return Caller(self.conversation, turn, mode="full")

    def recording(self, turn="", file=None):
        return self.checkpoints.recording(self.caller(turn), file and self.folder / file)

    async def run(self, command, turn=""):
        async with self.recording(turn):
            await asyncio.to_thread(shell, self.folder, command)

    async def write(self, path, content, turn=""):
        arguments = {"file_path": str(path), "content": content}
        result = await self.gate.call(Attempt("Write", arguments, self.caller(turn)))
        assert "error" not in result, result

    def undo(self, *paths, **fields):
        return history.restore(Undo(paths=paths, **fields), self.gate.workspace, self.caller())

    def redo(self, **fields):
        return history.restore(Redo(**fields), self.gate.workspace, self.caller())

    def changes(self, **which):
        return history.list_changes(ListChanges(**which), self.gate.workspace, self.caller())

    def diff(self, **which):
        return "".join(file["diff"] for file in self.changes(**which)["files"])

    async def close(self):
        await self.gate.workspace.close()


# What can find a disk full, and the other calls by which Python changes one.
WRITING = {"write", "flush", "pwrite", "fsync", "mkdir", "symlink", "rename", "replace", "commit"}
CHANGING = {
    *WRITING,
    "open",
    "unlink",
    "rmdir",
    "chmod",
    "fchmod",
    "truncate",
    "utime",
    "fork_exec",
}


def restore_with_fault(folder, request, fault, at):
    """Run an undo or a redo in another process, which is killed ("kill") or finds the disk full
    ("full") at its `at`-th call that changes anything. Says whether that cut it off.

    No session of this process may be open, since SQLite's locks do not survive a fork.
    """
    calls = itertools.count()

    def watch(frame, event, function):
        if event != "c_call" or function.__name__ not in (CHANGING if fault == "kill" else WRITING):
            return
        if fault == "full" and frame.f_code.co_filename == subprocess.__file__:
            return  # a pipe to git is on no disk
        owner = getattr(function, "__self__", None)
        if isinstance(owner, str | bytes | os.PathLike) or next(calls) != at:
            return
        if fault == "kill":
            os.kill(os.getpid(), signal.SIGKILL)
        if isinstance(owner, sqlite3.Connection):
            raise sqlite3.OperationalError("database or disk is full")
        os.pwrite = os.fsync = no_room  # it stays full
        no_room()

    def no_room(*arguments):
        raise OSError(errno.ENOSPC, os.strerror(errno.ENOSPC))

    session = Session(folder)
    if child := os.fork():
        status = os.waitstatus_to_exitcode(os.waitpid(child, 0)[1])
        assert status in (0, 1, -signal.SIGKILL), "the restore ended in a traceback"
        return status != 0
    status = 2
    try:
        sys.setprofile(watch)
        history.restore(request, session.gate.workspace, session.caller())
        status = 0
    except OSError:
        status = 1
    except BaseException:
        traceback.print_exc()
    finally:
        os._exit(status)


def git(folder, words):
    command = f"{GIT_SETUP} git {words}"
    return subprocess.run(command, shell=True, cwd=folder, capture_output=True, text=True).stdout


def as_git_sees(folder):
    shown = ("status", "log --all --format='%H %D'", "stash list", "ls-files -sv", "diff")
    return git(folder, "; git ".join(shown))
