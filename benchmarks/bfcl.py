"""Scores a model's first reply on three sets of the Berkeley Function Calling Leaderboard.

    uv pip install --no-deps bfcl-eval
    uv run --no-sync python benchmarks/bfcl.py --model local --cases 30 --keep bfcl.jsonl

The data is read from that wheel. Only even-numbered cases are used, evenly spaced. Each goes
through the real agent, whose tool server offers that case's functions.
"""

import argparse
import asyncio
import importlib.metadata
import json
import os
import re
import tempfile
import threading
from contextlib import aclosing
from dataclasses import dataclass
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from pathlib import Path

from sayso import Agent
from sayso.events import TextDelta, ToolResult, TurnEnded
from sayso.protocol import Json

SETS = ("simple_python", "multiple", "irrelevance")
SPACED_FOR = 30  # fewer cases are the first of the same thirty
JSON_TYPES = {"dict": "object", "float": "number", "tuple": "array", "any": "string"}
Calls = list[tuple[str, Json]]


@dataclass(frozen=True)
class Case:
    id: str
    question: str
    tools: list[Json]
    truth: Json | None  # None where the right thing is to call nothing


def read_cases(kind: str, count: int, offset: int) -> list[Case]:
    def lines(folder: str) -> list[Json]:
        name = f"bfcl_eval/data/{folder}BFCL_v4_{kind}.json"
        text = importlib.metadata.distribution("bfcl-eval").locate_file(name).read_text("utf-8")
        return [json.loads(line) for line in text.splitlines()]

    answers = [] if kind == "irrelevance" else lines("possible_answer/")
    truths = {answer["id"]: answer["ground_truth"][0] for answer in answers}
    even = [case for case in lines("") if int(case["id"].rpartition("_")[2]) % 2 == 0]
    return [
        Case(
            case["id"],
            case["question"][0][-1]["content"],
            [{"type": "function", "function": json_typed(f)} for f in case["function"]],
            truths.get(case["id"]),
        )
        for case in even[offset :: max(1, len(even) // max(count, SPACED_FOR))][:count]
    ]


def json_typed(schema: Json) -> Json:
    """The data names Python's types."""
    return {
        key: json_typed(part)
        if isinstance(part, dict)
        else JSON_TYPES.get(part, part)
        if key == "type"
        else part
        for key, part in schema.items()
    }


def is_right(case: Case, calls: Calls) -> bool:
    """BFCL's rule: exactly one call, whose every argument is among the listed values."""
    if case.truth is None:
        return not calls
    return (
        len(calls) == 1 and calls[0][0] in case.truth and fits(calls[0][1], case.truth[calls[0][0]])
    )


def fits(given: object, wanted: object) -> bool:
    if isinstance(wanted, dict):
        return (
            isinstance(given, dict)
            and given.keys() <= wanted.keys()
            and all(
                any(fits(given[name], value) for value in values) if name in given else "" in values
                for name, values in wanted.items()
            )
        )
    if isinstance(wanted, list):
        return (
            isinstance(given, list) and len(given) == len(wanted) and all(map(fits, given, wanted))
        )
    if isinstance(wanted, str) and isinstance(given, str):
        given, wanted = (re.sub(r"[ ,./\-_*^]", "", text).lower() for text in (given, wanted))
    return given == wanted and isinstance(given, bool) == isinstance(wanted, bool)


class PlainServer(ThreadingHTTPServer):
    """The three routes and no more. It offers one case's functions, and notes the calls."""

    def __init__(self) -> None:
        super().__init__(("127.0.0.1", 0), PlainRoutes)
        self.tools: list[Json] = []
        self.calls: Calls = []
        threading.Thread(target=self.serve_forever, daemon=True).start()


class PlainRoutes(BaseHTTPRequestHandler):
    server: PlainServer

    def do_GET(self) -> None:
        names = [tool["function"]["name"] for tool in self.server.tools]
        listing = {"names": names, "schemas": self.server.tools}
        self.answer({"/healthz": {"status": "ok"}, "/tools": listing}.get(self.path))

    def do_POST(self) -> None:
        arguments = json.loads(self.rfile.read(int(self.headers["Content-Length"])))
        if (name := self.path.removeprefix("/tools/")) == self.path:
            return self.answer(None)
        self.server.calls.append((name, arguments))
        return self.answer({"name": name, "result": {"status": "done"}})

    def answer(self, body: Json | None) -> None:
        self.send_response(200 if body else 404)
        self.send_header("Content-Type", "application/json")
        self.end_headers()
        self.wfile.write(json.dumps(body or {"detail": "Not found"}).encode())

    def log_message(self, format: str, *args: object) -> None:
        pass


def first_calls(model: str | None, server: PlainServer, case: Case) -> Calls:
    async def take_one_step(agent: Agent) -> None:
        async with aclosing(agent.stream(case.question)) as events:
            async for event in events:
                if isinstance(event, TurnEnded) and event.status != "done":
                    if event.status != "failed":
                        raise SystemExit(event.reason)
                    server.calls.append(("failed", {"reason": event.reason}))  # wrong in any set
                if isinstance(event, TextDelta | ToolResult):
                    break

    server.tools, server.calls = case.tools, []
    with tempfile.TemporaryDirectory() as folder:
        os.environ["SAYSO_HOME"] = os.environ["CLAUDE_CONFIG_DIR"] = folder
        os.environ["AGENT_SERVER_URL"] = f"http://127.0.0.1:{server.server_port}"
        with Agent(model, workspace=folder) as agent:
            asyncio.run(take_one_step(agent))
    return server.calls


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--model", help="by default, the one that is configured")
    parser.add_argument("--cases", type=int, default=1, help="from each set")
    parser.add_argument("--offset", type=int, default=0, help="1 and 2 pick other even cases")
    parser.add_argument("--sets", nargs="+", choices=SETS, default=SETS)
    parser.add_argument("--keep", type=Path, default=os.devnull, help="a file to resume from")
    options = parser.parse_args()

    sets = [read_cases(kind, options.cases, options.offset) for kind in options.sets]
    server = PlainServer()
    with open(options.keep, "a+", buffering=1) as kept:
        kept.seek(0)
        made = dict(map(json.loads, kept))
        for case in (case for row in zip(*sets, strict=True) for case in row):
            if case.id not in made:
                made[case.id] = first_calls(options.model, server, case)
                print(json.dumps([case.id, made[case.id]]), file=kept)
    for kind, cases in zip(options.sets, sets, strict=True):
        wrong = [case.id for case in cases if not is_right(case, made[case.id])]
        print(f"{kind:14} {len(cases) - len(wrong)}/{len(cases)}", *wrong)


if __name__ == "__main__":
    main()
