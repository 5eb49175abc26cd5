"""Helpers for the tests of undo."""

import asyncio
import os
import stat
import subprocess

from sayso.gate.attempt import Attempt
from sayso.gate.gate import Gate
from sayso.protocol import Caller
from sayso.protocol.operations.changes import ListChanges, Redo, Undo
from sayso.settings import load_settings
from sayso.tools import TOOL_REGISTRY
from sayso.undo import operations as history
from sayso.undo.checkpoints import Checkpoints
from sayso.workspace.workspace import Workspace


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
    subprocess.run(["sh", "-c", command], cwd=folder, check=True)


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

    def undo(self):
        return history.undo(Undo(), self.gate.workspace, self.caller())

    def redo(self):
        return history.redo(Redo(), self.gate.workspace, self.caller())

    def changes(self, **which):
        return history.list_changes(ListChanges(**which), self.gate.workspace, self.caller())

    def diff(self, **which):
        return "".join(file["diff"] for file in self.changes(**which)["files"])

    async def close(self):
        await self.gate.workspace.close()
