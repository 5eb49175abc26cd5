"""sayso beside pi, against one scripted model, with the log, policy, audit and HTTP hop all on.

uv run python benchmarks/speed.py [--pi PATH]     Without a path, npm installs pi in a temp folder.
"""

import argparse
import os
import shutil
import subprocess
import sys
import tempfile
import time
from collections import defaultdict
from pathlib import Path
from statistics import median

import pexpect
from checkpoints import make_project
from runs import FILES, Launch, Run, Step, pi, project, read_step, run, sayso
from scripted_model import SAYSO, Calls

from sayso.ui.terminal.markdown import MarkdownStream

STEPS = 200
LARGE_FILES = 50_000


def measure(launch: Launch, steps: int, step: Step) -> Run:
    with project() as folder:
        return run(launch, folder, steps, step)


def pi_read_step(number: int) -> Calls:
    return [("read", {"path": f"{number % FILES}.txt"})]


def shell_step(tool: str) -> Step:
    return lambda number: [(tool, {"command": f"echo {number} > out.txt"})]


def first_edit_ms(work: Path) -> float:
    """From the start until the result of an edit has come back, with no state from before."""
    edit = {"file_path": "note.txt", "old_string": "old", "new_string": "new"}
    (note := work / "note.txt").write_text("old\n")
    timed = run(sayso(), work.parent, 1, lambda number: [("Edit", edit)])
    if note.read_text() != "new\n":
        raise SystemExit(f"The edit was not made in {work}.")
    shutil.rmtree(work.parent / "home")
    return 1000 * (timed.times[1] - timed.started)


def first_edits(rounds: int) -> dict[str, list[float]]:
    with tempfile.TemporaryDirectory() as folder:
        works = {size: Path(folder, size, "work") for size in ("large", "empty")}
        for work in works.values():
            work.mkdir(parents=True)
        make_project(works["large"], LARGE_FILES)
        seen: dict[str, list[float]] = {f"edit {size}": [] for size in works}
        for _ in range(rounds):
            for size, work in works.items():
                seen[f"edit {size}"].append(first_edit_ms(work))
    return seen


def command_ms(*command: str) -> float:
    started = time.perf_counter()
    subprocess.run(command, stdout=subprocess.DEVNULL, check=True)
    return 1000 * (time.perf_counter() - started)


def repl_ms() -> float:
    """Until the REPL has drawn its input line, in a pseudo-terminal."""
    with project() as folder:
        environment = os.environ | {
            "SAYSO_HOME": str(folder / "home"),
            "CLAUDE_CONFIG_DIR": str(folder / "home"),
            "TERM": "xterm",
        }
        started = time.perf_counter()
        repl = pexpect.spawn(SAYSO, cwd=folder / "work", env=environment)
        repl.expect_exact("ask mode")
        elapsed = time.perf_counter() - started
        repl.send("exit\r")
        repl.expect(pexpect.EOF)
    time.sleep(1)
    return 1000 * elapsed


def drawing_ms(lines: int) -> float:
    block = ["Some **bold** prose, with `code` in it.", "- an item", "```python", "x = f(1)", "```"]
    stream, started = MarkdownStream(), time.perf_counter()
    for line in block * (lines // len(block)):
        for piece in (line[:6], line[6:], "\n"):
            stream.feed(piece)
    stream.finish()
    return 1000 * (time.perf_counter() - started)


def compare(peer: Launch, rounds: int) -> None:
    seen: defaultdict[str, list[float]] = defaultdict(list)
    for launch in (sayso(), peer):
        measure(launch, 0, read_step)  # warms the disk cache
    for _ in range(rounds):
        for name, launch, read, shell in (
            ("sayso", sayso(), read_step, "Bash"),
            ("pi", peer, pi_read_step, "bash"),
        ):
            reading, writing = (
                measure(launch, STEPS, read),
                measure(launch, STEPS, shell_step(shell)),
            )
            seen[f"{name} start"] += [reading.first_request_ms, writing.first_request_ms]
            seen[f"{name} read"].append(reading.step_ms())
            seen[f"{name} shell"].append(writing.step_ms())
            seen[f"{name} memory"].append(reading.peak_mib)
            seen[f"{name} bytes"].append(reading.sizes[0])
        seen["sdk"].append(command_ms(sys.executable, "-c", "import openai"))
        seen["help"].append(command_ms(SAYSO, "--help"))
        seen["repl"].append(repl_ms())
    seen |= first_edits(rounds)
    drawing_ms(10)
    seen["draw 10,000"], seen["draw 1,000"] = [drawing_ms(10_000)], [drawing_ms(1000)]

    print(f"{'median of ' + str(rounds):<52}{'sayso':>8}{'other':>8}{'ratio':>7}  target")
    for label, ours, theirs, target in (
        ("start to first request, ms; pi", "sayso start", "pi start", "0.65"),
        ("the same; importing the SDK alone", "sayso start", "sdk", ""),
        ("a Read step, ms; pi", "sayso read", "pi read", "0.8"),
        ("a writing shell step, ms; pi, with no sandbox", "sayso shell", "pi shell", "1.8"),
        ("start to first edit, ms, in 50,000 files; in none", "edit large", "edit empty", "1.5"),
        ("the REPL takes typing, ms; pi's start", "repl", "pi start", "0.25"),
        ("--help, ms; pi's start", "help", "pi start", "0.25"),
        ("peak memory, MiB; pi", "sayso memory", "pi memory", "0.7"),
        ("first request, bytes; pi", "sayso bytes", "pi bytes", "11,000 bytes"),
        ("drawing 10,000 lines, ms; 1,000 lines", "draw 10,000", "draw 1,000", "10"),
    ):
        left, right = median(seen[ours]), median(seen[theirs])
        print(f"{label:<52}{left:>8.1f}{right:>8.1f}{left / right:>7.2f}  {target}")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--pi", help="an installed pi")
    parser.add_argument("--rounds", type=int, default=3)
    arguments = parser.parse_args()
    with tempfile.TemporaryDirectory() as folder:
        if not arguments.pi:
            package = "@mariozechner/pi-coding-agent@0.73.1"
            subprocess.run(["npm", "install", "--silent", "--prefix", folder, package], check=True)
        program = arguments.pi or str(Path(folder, "node_modules/.bin/pi"))
        compare(pi(program), arguments.rounds)


if __name__ == "__main__":
    main()
