"""Times the Grep tool against `rg` on a made-up tree. The target is 1.2 x rg, plus 10 ms.

    python benchmarks/grep.py [--files 5000 50000] [--rounds 5]

Grep is called through the gate, so policy and the audit log are counted and HTTP is not.
"""

import argparse
import asyncio
import os
import random
import shutil
import statistics
import subprocess
import sys
import tempfile
import time
from pathlib import Path
from unittest import mock

from sayso.gate.attempt import Attempt
from sayso.gate.gate import Gate
from sayso.protocol import Json
from sayso.settings import load_settings
from sayso.tools import TOOL_REGISTRY
from sayso.workspace.workspace import Workspace

# A name, Grep's arguments, and the same search for rg.
SEARCHES: list[tuple[str, Json, list[str]]] = [
    ("no match", {"pattern": "absent"}, ["-l", "absent"]),
    ("rare word, files", {"pattern": "needle"}, ["-l", "needle"]),
    (
        "rare regex, lines",
        {"pattern": r"needle_\d+", "output_mode": "content"},
        ["-n", r"needle_\d+"],
    ),
    ("rare word, *.py", {"pattern": "needle", "glob": "*.py"}, ["-l", "-g*.py", "needle"]),
    ("every file, files", {"pattern": "value"}, ["-l", "value"]),
    ("every file, counts", {"pattern": "value", "output_mode": "count"}, ["-c", "value"]),
]


def build_tree(root: Path, files: int) -> None:
    """Files of about 2 KB, 50 to a folder. One in a thousand holds the rare word."""
    dice = random.Random(0)
    lines = [f"value_{dice.getrandbits(32):x} = compute({n}, scale=2)\n" for n in range(5000)]
    for number in range(files):
        folder = root / f"part{number // 2500}" / f"module{number // 50}"
        folder.mkdir(parents=True, exist_ok=True)
        rare = f"needle_{number}\n" if number % 1000 == 0 else ""
        text = "".join(dice.choices(lines, k=50)) + rare
        (folder / f"file{number}.{dice.choice(['py', 'ts', 'md'])}").write_text(text)
    (root / ".gitignore").write_text("*.log\nbuild/\nnode_modules/\n")


async def grep_ms(gate: Gate, arguments: Json) -> float:
    start = time.perf_counter()
    result = await gate.call(Attempt("Grep", arguments))
    if "error" in result:
        sys.exit(result["error"])
    return (time.perf_counter() - start) * 1000


def rg_ms(root: Path, arguments: list[str]) -> float:
    start = time.perf_counter()
    command = ["rg", "--no-config", "--hidden", "--no-require-git", *arguments, "."]
    subprocess.run(command, cwd=root, capture_output=True)
    return (time.perf_counter() - start) * 1000


async def measure(root: Path, rounds: int) -> None:
    gate = Gate(TOOL_REGISTRY, Workspace(load_settings(root)))
    print(f"{'search':20} {'rg ms':>8} {'Grep ms':>8} {'ratio':>6}  target")
    for name, arguments, options in SEARCHES:
        # They take turns, so that both meet the same noise. The first round only warms up.
        pairs = [(rg_ms(root, options), await grep_ms(gate, arguments)) for _ in range(rounds + 1)]
        rg, grep = map(statistics.median, zip(*pairs[1:], strict=True))
        verdict = "met" if grep <= 1.2 * rg + 10 else "MISSED"
        print(f"{name:20} {rg:8.1f} {grep:8.1f} {grep / rg:6.2f}  {verdict}")
    with mock.patch.dict(os.environ, PATH=""):
        print(f"{'rare word, no rg':20} {'':8} {await grep_ms(gate, {'pattern': 'needle'}):8.1f}")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--files", type=int, nargs="+", default=[5000, 50_000])
    parser.add_argument("--rounds", type=int, default=5)
    options = parser.parse_args()
    if not shutil.which("rg"):
        sys.exit("This benchmark needs rg on PATH.")
    for files in options.files:
        with tempfile.TemporaryDirectory() as scratch:
            os.environ["SAYSO_HOME"] = os.environ["CLAUDE_CONFIG_DIR"] = f"{scratch}/home"
            root = Path(scratch, "tree").resolve()
            build_tree(root, files)
            print(f"\n{files:,} files")
            asyncio.run(measure(root, options.rounds))


if __name__ == "__main__":
    main()
