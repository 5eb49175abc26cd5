"""Loads `sayso serve --chat` with many conversations at once, on a scripted model.

Each conversation reads its own file and then answers: two replies of the model, and one call.
"""

import argparse
import asyncio
import re
import socket
import statistics
import subprocess
import time
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

import httpx
import psutil
from runs import FILES, project
from scripted_model import SAYSO, Calls, ScriptedModel, scripted_model

TOKEN = "made-up-token"
SLOW_CALLS = 10


class Guests:
    """The model's side, where a conversation that holds another's words would show."""

    def __init__(self, reply_seconds: float) -> None:
        self.reply_seconds = reply_seconds
        self.mixed = 0

    def script(self, number: int, body: bytes) -> Calls:
        if b"Be slow" in body:
            return [("Bash", {"command": "sleep 600", "timeout": 600_000})]
        time.sleep(self.reply_seconds)
        files = set(re.findall(rb"(?:Read|line of) file (\d+)", body))
        self.mixed += len(files) != 1
        if b"line of file" in body:
            return []
        return [("Read", {"file_path": f"{int(files.pop())}.txt"})]


@contextmanager
def chat_server(model: ScriptedModel, folder: Path) -> Iterator[tuple[str, psutil.Process]]:
    with socket.create_server(("127.0.0.1", 0)) as free:
        port = free.getsockname()[1]
    with psutil.Popen(
        [SAYSO, "serve", "--chat", "--port", str(port), "--mode", "full"],
        cwd=folder / "work",
        env=model.environment(folder / "home") | {"AGENT_SERVER_TOKEN": TOKEN},
        stdout=subprocess.DEVNULL,
        stderr=subprocess.DEVNULL,
    ) as program:
        try:
            yield f"http://127.0.0.1:{port}", program
        finally:
            program.terminate()


async def wave(http: httpx.AsyncClient, size: int) -> list[float]:
    """The seconds that each of `size` conversations took."""

    async def converse(number: int) -> float:
        started = time.perf_counter()
        response = await http.post("/chat", json={"message": f"Read file {number % FILES}"})
        if response.raise_for_status().json()["result"] != "Done.":
            raise SystemExit(f"A conversation failed: {response.text}")
        return time.perf_counter() - started

    return await asyncio.gather(*map(converse, range(size)))


def footprint(program: psutil.Process) -> str:
    return "; ".join(
        f"{name} {process.memory_info().rss / 2**20:.1f} MiB, {process.num_fds()} descriptors"
        for name, process in [("agent", program), ("tool server", program.children()[0])]
    )


async def measure(url: str, program: psutil.Process, guests: Guests, size: int, waves: int) -> None:
    async with httpx.AsyncClient(
        base_url=url,
        headers={"Authorization": f"Bearer {TOKEN}"},
        timeout=None,
        trust_env=False,
        transport=httpx.AsyncHTTPTransport(retries=8, limits=httpx.Limits()),  # while it starts
    ) as http:
        await wave(http, size)
        before = footprint(program)
        [alone] = await wave(http, 1)
        print(f"One conversation alone: {alone:.2f} s")

        def report(name: str, times: list[float]) -> None:
            middle, last = statistics.median(times) / alone, max(times) / alone
            print(f"{name}: median {middle:.2f} times that, slowest {last:.2f}")

        report(f"{size} at once", [t for _ in range(waves) for t in await wave(http, size)])
        after = footprint(program)
        slow = [
            asyncio.create_task(http.post("/chat", json={"message": "Be slow"}))
            for _ in range(SLOW_CALLS)
        ]
        while sum(p.name() == "sleep" for p in program.children(recursive=True)) < SLOW_CALLS:
            await asyncio.sleep(0.1)
        report(f"{size} at once, beside {SLOW_CALLS} stuck commands", await wave(http, size))
        for request in slow:
            request.cancel()
    print(f"After {size} conversations: {before}\nAfter {size * (waves + 1)}: {after}")
    print(f"Requests that held another conversation's words: {guests.mixed}")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--at-once", type=int, default=50)
    parser.add_argument("--waves", type=int, default=10)
    parser.add_argument("--reply-seconds", type=float, default=1.0)
    arguments = parser.parse_args()
    guests = Guests(arguments.reply_seconds)
    with (
        project() as folder,
        scripted_model(guests.script) as model,
        chat_server(model, folder) as (url, program),
    ):
        asyncio.run(measure(url, program, guests, arguments.at_once, arguments.waves))


if __name__ == "__main__":
    main()
