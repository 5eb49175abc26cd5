"""What the sandbox adds to a command, in an empty workspace and in large ones.

python benchmarks/sandbox.py
"""

import asyncio
import os
import statistics
import tempfile
import time
from pathlib import Path

from sayso.sandbox.secret_scan import SETTLED_NANOSECONDS
from sayso.settings import load_settings
from sayso.toolbox.shell.tools import bash
from sayso.workspace.call import Call, SandboxLevel
from sayso.workspace.workspace import Workspace

SIZES = (0, 5_000, 50_000)
FILES_A_FOLDER = 10
ROUNDS = 40


def fill(root: Path, files: int) -> None:
    root.mkdir()
    (root / ".env").write_text("NAME=value\n")
    for number in range(files // FILES_A_FOLDER):
        folder = root / f"part{number % 50}" / f"module{number}"
        folder.mkdir(parents=True)
        for name in range(FILES_A_FOLDER):
            (folder / f"file{name}.py").touch()
    time.sleep(SETTLED_NANOSECONDS / 1e9)


async def milliseconds(workspace: Workspace, sandbox_level: SandboxLevel) -> float:
    start = time.perf_counter()
    result = await bash(Call(workspace, sandbox_level=sandbox_level), "echo x > f")
    assert result["exit_code"] == 0, result
    return (time.perf_counter() - start) * 1000


async def measure(root: Path, files: int) -> None:
    workspace = Workspace(load_settings(root))
    first = await milliseconds(workspace, "workspace")
    pairs = [
        (await milliseconds(workspace, "workspace"), await milliseconds(workspace, "none"))
        for _ in range(ROUNDS)
    ]
    await workspace.close()
    inside, outside = map(statistics.median, zip(*pairs, strict=True))
    print(f"{files:>7} {first:>9.1f} {inside:>9.1f} {outside:>9.1f} {inside / outside:>9.1f}")


def main() -> None:
    print(f"`echo x > f`, in ms: the first command, then the median of {ROUNDS}")
    print(f"{'files':>7} {'first':>9} {'sandbox':>9} {'none':>9} {'ratio':>9}")
    with tempfile.TemporaryDirectory() as scratch:
        os.environ["SAYSO_HOME"] = os.environ["CLAUDE_CONFIG_DIR"] = f"{scratch}/home"
        for files in SIZES:
            fill(root := Path(scratch, str(files)), files)
            asyncio.run(measure(root, files))


if __name__ == "__main__":
    main()
