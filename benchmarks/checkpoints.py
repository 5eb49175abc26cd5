"""What a checkpoint adds to a command, against `git status` in the same tree.

python benchmarks/checkpoints.py [FILES ...]
"""

import asyncio
import os
import statistics
import subprocess
import sys
import tempfile
import time
from collections import defaultdict
from pathlib import Path
from unittest.mock import patch

from sayso.protocol import Caller
from sayso.settings import load_settings
from sayso.undo import tree
from sayso.undo.checkpoints import Checkpoints
from sayso.undo.watcher import Watcher
from sayso.workspace.workspace import Workspace

ROUNDS = 7
GIT = ["git", "-c", "user.name=bench", "-c", "user.email=bench@example.com", "-c", "gc.auto=0"]


def make_project(root: Path, files: int) -> None:
    for number in range(files):
        folder = root / f"package{number // 1000}" / f"module{number // 20}"
        if number % 20 == 0:
            folder.mkdir(parents=True)
        (folder / f"file{number}.py").write_text(f"value = {number}\n" * 50)
    (root / ".gitignore").write_text("__pycache__/\n*.log\n/build\n")
    # One pack, since a loose object for each file would take most of the run.
    for command in (["init"], ["-c", "core.bigFileThreshold=1", "add", "."], ["commit", "-m", "."]):
        subprocess.run([*GIT, *command], cwd=root, check=True, capture_output=True)
    time.sleep(1)  # git reads again any file that is as new as its index
    git_status(root)


def git_status(root: Path) -> float:
    start = time.perf_counter()
    subprocess.run([*GIT, "status"], cwd=root, check=True, capture_output=True)
    return time.perf_counter() - start


async def command(checkpoints: Checkpoints) -> float:
    """The snapshots before and after a command that changes one file."""
    start = time.perf_counter()
    async with checkpoints.recording(Caller(), None):
        (checkpoints.workspace.root / "package0/module0/file0.py").write_text(f"{start}\n")
    return time.perf_counter() - start


async def measure(root: Path) -> dict[str, list[float]]:
    checkpoints = Checkpoints(Workspace(load_settings(root)))
    times: dict[str, list[float]] = defaultdict(list)
    first = await command(checkpoints)
    while checkpoints.recorder().tree.left_out:  # on a busy machine, time can run out
        first += await command(checkpoints)
    await command(checkpoints)
    for _ in range(ROUNDS):
        times["git status"].append(git_status(root))
        times["warm"].append(await command(checkpoints))
        with patch.object(tree, "SWEEP_AFTER_SECONDS", -1):
            times["warm, once a minute"].append(await command(checkpoints))
        with patch.object(Watcher, "changed", return_value=None):
            times["warm, with no inotify"].append(await command(checkpoints))
        await checkpoints.close()
        checkpoints = Checkpoints(Workspace(load_settings(root)))
        times["first after a restart"].append(await command(checkpoints))
    await checkpoints.close()
    return times | {"first ever": [first]}


def main() -> None:
    for files in [int(argument) for argument in sys.argv[1:]] or [100, 5_000, 50_000]:
        with tempfile.TemporaryDirectory() as scratch:
            os.environ["SAYSO_HOME"] = os.environ["CLAUDE_CONFIG_DIR"] = f"{scratch}/home"
            root = Path(scratch).resolve() / "project"
            make_project(root, files)
            times = asyncio.run(measure(root))
        print(f"{files:,} files, both snapshots of one command")
        baseline = statistics.median(times["git status"])
        for name, seconds in times.items():
            median = statistics.median(seconds)
            print(f"  {name:<24}{median * 1000:>9.1f} ms{median / baseline:>8.2f}x")


if __name__ == "__main__":
    main()
