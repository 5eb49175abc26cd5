"""Kills sayso with -9 at seeded random moments, resumes it, and checks that nothing is lost.

uv run python benchmarks/kills.py [--kills 200] [--seed 1]
"""

import argparse
import json
import random
import subprocess
import tempfile
import threading
import time
from collections import Counter
from pathlib import Path

from scripted_model import SAYSO, Calls, scripted_model

NEVER_LOGGED = ("text_delta", "output_delta", "system")
NOT_OF_THE_EVENT = ("at", "session_id", "message", "parent_tool_use_id")
KILLS_A_CONVERSATION = 20


def records(text: str) -> list[dict[str, object]]:
    """The whole lines of a log or of stream-json, without what only one of them has."""
    lines = [json.loads(line) for line in text.split("\n")[:-1] if line.endswith("}")]
    events = [line for line in lines if line.get("label") != "tool_result"]
    return [{k: v for k, v in event.items() if k not in NOT_OF_THE_EVENT} for event in events]


def unanswered(body: bytes) -> int:
    messages = json.loads(body)["messages"]
    asked = [call["id"] for message in messages for call in message.get("tool_calls", ())]
    return asked != [message["tool_call_id"] for message in messages if message["role"] == "tool"]


def one_conversation(kills: int, chance: random.Random, folder: Path) -> Counter[str]:
    tally: Counter[str] = Counter()
    asked, finishing = threading.Event(), threading.Event()

    def script(number: int, body: bytes) -> Calls:
        tally["requests with a call parted from its result"] += unanswered(body)
        asked.set()
        marks = [] if finishing.is_set() else range(1 + number % 3)
        return [("Bash", {"command": f"echo {number}.{mark} >> ledger"}) for mark in marks]

    (workspace := folder / "work").mkdir()
    shown: list[dict[str, object]] = []
    with scripted_model(script) as model:
        for run in range(kills + 1):
            asked.clear()
            if run == kills:
                finishing.set()
            command = [SAYSO, "--mode", "full", "--output-format", "stream-json", "-p", f"Go {run}"]
            with tempfile.TemporaryFile("w+") as output:
                agent = subprocess.Popen(
                    command + ["-c"] * (run > 0),
                    cwd=workspace,
                    env=model.environment(folder / "home"),
                    stdin=subprocess.DEVNULL,
                    stdout=output,
                    stderr=subprocess.DEVNULL,
                )
                if run < kills:
                    if run and chance.random() < 0.15:
                        time.sleep(chance.uniform(0, 1))  # in start-up, or while it resumes
                    else:
                        asked.wait(30)
                        time.sleep(chance.uniform(0, 0.25))
                    agent.kill()
                tally["failed resumes"] += agent.wait() != (-9 if run < kills else 0)
                output.seek(0)
                shown += [e for e in records(output.read()) if e["type"] not in NEVER_LOGGED]

    [log] = (folder / "home").glob("workspaces/*/conversations/*.jsonl")
    logged = records(log.read_text())
    remaining = iter(logged)
    tally["events lost"] += sum(event not in remaining for event in shown[:-1])
    marks = (workspace / "ledger").read_text().split() if (workspace / "ledger").exists() else []
    tally["calls run twice"] += len(marks) - len(set(marks))
    tally["+ events shown"] += len(shown) - 1
    tally["+ calls run"] += len(marks)
    tally["+ calls marked unknown"] += sum(event.get("status") == "unknown" for event in logged)
    return tally


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--kills", type=int, default=200)
    parser.add_argument("--seed", type=int, default=1)
    arguments = parser.parse_args()
    chance, tally = random.Random(arguments.seed), Counter[str]()
    for done in range(0, arguments.kills, KILLS_A_CONVERSATION):
        with tempfile.TemporaryDirectory(ignore_cleanup_errors=True) as folder:
            kills = min(KILLS_A_CONVERSATION, arguments.kills - done)
            tally.update(one_conversation(kills, chance, Path(folder)))
    print(f"{arguments.kills} kills, seed {arguments.seed}")
    for name, count in sorted(tally.items()):
        print(f"{count:>7}  {name.removeprefix('+ ')}")
    return any(count for name, count in tally.items() if not name.startswith("+"))


if __name__ == "__main__":
    raise SystemExit(main())
