"""What a draft costs on a large project, beside an ordinary start and `git worktree add`.

uv run python benchmarks/drafts.py [--files 50000] [--runs 5]
"""

import argparse
import shutil
import subprocess
import time
from pathlib import Path
from statistics import median

from runs import Launch, Step, project, run, sayso
from scripted_model import Calls, ScriptedModel

FILES_A_FOLDER = 100


def fill(work: Path, files: int) -> None:
    for number in range(files):
        folder = work / f"package{number // FILES_A_FOLDER}"
        folder.mkdir(exist_ok=True)
        (folder / f"module{number}.py").write_text(f"VALUE_{number} = {number}\n" * 60)
    git(work, "init", "-q")
    git(work, "add", ".")
    git(work, "-c", "user.name=A", "-c", "user.email=a@example.com", "commit", "-qm", "First")
    git(work, "gc", "-q")


def git(work: Path, *words: str) -> None:
    subprocess.run(["git", "-c", "gc.auto=0", *words], cwd=work, check=True)


def megabytes(*folders: Path) -> float:
    paths = (path for folder in folders for path in folder.rglob("*"))
    return sum(path.lstat().st_blocks for path in paths) * 512 / 1e6


def as_copy(model: ScriptedModel, home: Path) -> tuple[list[str], dict[str, str]]:
    command, environment = sayso("--draft")(model, home)
    return command, environment | {"SAYSO_DRAFTS": "copy"}


def edit(number: int) -> Calls:
    return [("Write", {"file_path": "new.txt", "content": "new\n"})]


def command(number: int) -> Calls:
    return [("Bash", {"command": "touch made.txt"})]


def fresh(launch: Launch, folder: Path, steps: int, step: Step) -> tuple[float, float, float]:
    """From no state: the milliseconds to the first request and of the step, and the size."""
    shutil.rmtree(folder / "home", ignore_errors=True)
    done = run(launch, folder, steps, step)
    return done.first_request_ms, done.step_ms() if steps else 0, megabytes(folder / "home")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--files", type=int, default=50_000)
    parser.add_argument("--runs", type=int, default=5)
    arguments = parser.parse_args()
    with project() as folder:
        fill(work := folder / "work", arguments.files)
        print(f"{arguments.files:,} files, {megabytes(work):.0f} MB with .git")
        launches = {"ordinary start": sayso(), "draft": sayso("--draft")}
        rounds = [
            {name: fresh(launch, folder, 0, edit) for name, launch in launches.items()}
            for _ in range(arguments.runs)
        ]
        ordinary_ms = median(each["ordinary start"][0] for each in rounds)

        def show(name: str, ms: float, size: float) -> None:
            print(f"{name:<18}{ms:>8.0f} ms {ms / ordinary_ms:>6.2f}x {size:>8.2f} MB")

        for name in launches:
            show(name, median(each[name][0] for each in rounds), rounds[-1][name][2])
        copy_ms, _, copy_size = fresh(as_copy, folder, 0, edit)
        show("draft as a copy", copy_ms, copy_size)
        started = time.perf_counter()
        git(work, "worktree", "add", "-q", str(folder / "worktree"))
        show(
            "git worktree add",
            1000 * (time.perf_counter() - started),
            megabytes(folder / "worktree"),
        )

        for step in (edit, command):
            for name in ("draft", "ordinary start"):
                _, step_ms, size = fresh(launches[name], folder, 1, step)
                print(f"{name}, first {step.__name__}: {step_ms:.0f} ms, {size:.2f} MB")


if __name__ == "__main__":
    main()
