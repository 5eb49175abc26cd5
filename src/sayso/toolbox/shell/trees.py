"""Finds and ends every process of a command, by a variable that they all inherit.

A process group is not enough, since `timeout`, `setsid` and daemons leave theirs.
"""

import os
import sys
from contextlib import suppress

import psutil


def members(variable: str, value: str | None = None) -> list[psutil.Process]:
    """The processes that have `variable`, and their kin that dropped it, as `env -i` does."""
    sessions: dict[psutil.Process, int] = {}
    children: dict[int, list[psutil.Process]] = {}
    marked: set[int] = set()
    for pid in psutil.pids():
        with suppress(psutil.Error, OSError):
            process = psutil.Process(pid)
            if process.status() != psutil.STATUS_ZOMBIE:
                sessions[process] = os.getsid(pid)
                children.setdefault(process.ppid(), []).append(process)
                found = process.environ().get(variable)
                if found is not None and value in (None, found):
                    marked.add(sessions[process])
    tree = [process for process, session in sessions.items() if session in marked]
    for parent in tree:  # which grows as it is read
        tree += [child for child in children.get(parent.pid, ()) if sessions[child] not in marked]
    return tree


def ask_to_end(variable: str, value: str, leader: int) -> list[psutil.Process]:
    """Send SIGTERM, so that git and the like can drop their locks. Gives the whole tree."""
    tree = members(variable, value)
    for process in tree:
        if process.pid != leader:  # a sandbox would take the rest with it at once
            with suppress(psutil.Error):
                process.terminate()
    return tree


def end(variable: str, value: str | None = None, known: list[psutil.Process] | None = None) -> None:
    """Send SIGKILL, and look again for what was forked meanwhile."""
    killed: set[psutil.Process] = set()
    while left := {*members(variable, value), *(known or ())} - killed:
        for process in left:
            with suppress(psutil.Error):
                process.kill()
        killed |= left


if __name__ == "__main__":
    end(sys.argv[1])
