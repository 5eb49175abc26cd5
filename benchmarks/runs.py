"""Runs an agent against the scripted model, and measures it from the model's side."""

import json
import os
import subprocess
import tempfile
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path

import psutil
from scripted_model import SAYSO, Calls, ScriptedModel, scripted_model

FILES = 50  # read in turn, so that no loop guard fires
Step = Callable[[int], Calls]
Launch = Callable[[ScriptedModel, Path], tuple[list[str], dict[str, str]]]


@dataclass(frozen=True)
class Run:
    started: float
    times: list[float]  # of each request
    sizes: list[int]
    peak_mib: float  # of the agent and its children together

    @property
    def first_request_ms(self) -> float:
        return 1000 * (self.times[0] - self.started)

    def step_ms(self, first: int = 0, last: int = -1) -> float:
        return 1000 * (self.times[last] - self.times[first]) / (last % len(self.times) - first)


def sayso(*flags: str) -> Launch:
    command = [SAYSO, "--mode", "auto", "--max-steps", "100000", *flags, "-p", "go"]
    return lambda model, home: (command, model.environment(home))


def pi(program: str) -> Launch:
    def launch(model: ScriptedModel, home: Path) -> tuple[list[str], dict[str, str]]:
        models = [{"id": "mock", "contextWindow": 100_000_000}]
        mock = {"baseUrl": model.url, "api": "openai-completions", "apiKey": "x", "models": models}
        (folder := home / ".pi" / "agent").mkdir(parents=True, exist_ok=True)
        (folder / "models.json").write_text(json.dumps({"providers": {"mock": mock}}))
        quiet = {"PI_OFFLINE": "1", "PI_TELEMETRY": "0", "PI_SKIP_VERSION_CHECK": "1"}
        command = [program, "--offline", "--provider", "mock", "--model", "mock", "-p", "go"]
        return command, {"PATH": os.environ["PATH"], "HOME": str(home)} | quiet

    return launch


@contextmanager
def project() -> Iterator[Path]:
    """A folder with `work/`, a small project, and room for `home/`."""
    with tempfile.TemporaryDirectory(ignore_cleanup_errors=True) as name:
        (work := Path(name, "work")).mkdir()
        for number in range(FILES):
            (work / f"{number}.txt").write_text(f"This is a line of file {number}.\n" * 5)
        yield Path(name)


def run(launch: Launch, folder: Path, steps: int, step: Step) -> Run:
    peak_mib = 0.0

    def script(number: int, body: bytes) -> Calls:
        nonlocal peak_mib
        if number < steps:
            return step(number)
        process = psutil.Process(agent.pid)
        peak_mib = sum(map(_peak_mib, [process, *process.children(recursive=True)]))
        return []

    with scripted_model(script) as model:
        command, environment = launch(model, folder / "home")
        started = time.perf_counter()
        agent = subprocess.Popen(
            command,
            cwd=folder / "work",
            env=environment,
            stdin=subprocess.DEVNULL,
            stdout=subprocess.DEVNULL,
            stderr=subprocess.DEVNULL,
        )
        if agent.wait() or len(model.times) != steps + 1:
            raise SystemExit(f"{command[0]} exited {agent.returncode}, at step {len(model.times)}.")
    time.sleep(0.5)  # a child that is still stopping must not slow the next run
    return Run(started, model.times, model.sizes, peak_mib)


def read_step(number: int) -> Calls:
    return [("Read", {"file_path": f"{number % FILES}.txt"})]


def _peak_mib(process: psutil.Process) -> float:
    lines = Path(f"/proc/{process.pid}/status").read_text().splitlines()
    return sum(int(line.split()[1]) for line in lines if line.startswith("VmHWM")) / 1024
