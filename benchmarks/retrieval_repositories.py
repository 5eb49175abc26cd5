"""Asks `search_code` plain questions about real repositories, beside ripgrep.

Run: python benchmarks/retrieval_repositories.py FOLDER [--parts tune] [--misses]
FOLDER holds a clone of each of REPOSITORIES, under its short name and at its commit.
"""

import argparse
import asyncio
import os
import subprocess
import tempfile
from collections import defaultdict
from functools import cache
from pathlib import Path
from typing import NamedTuple

from sayso.settings import load_settings
from sayso.toolbox.index.definitions import Definition, definitions_in
from sayso.toolbox.index.tools import search_code
from sayso.toolbox.keywords import keywords
from sayso.workspace.call import Call
from sayso.workspace.workspace import Workspace

TOP = 5
REPOSITORIES = {
    "httpx": ("encode/httpx", "ae1b9f66238f"),
    "flask": ("pallets/flask", "2ac89889f4cc"),
    "gin": ("gin-gonic/gin", "dcaa4296d111"),
    "hono": ("honojs/hono", "28a9c128912d"),
    "click": ("pallets/click", "2c8cd3ac958a"),
    "cobra": ("spf13/cobra", "adbc8813901b"),
    "express": ("expressjs/express", "a3714473feb3"),
    "rich": ("Textualize/rich", "42899d8a0a96"),
    "llm": ("simonw/llm", "f3f4f29c6e5e"),
    "marked": ("markedjs/marked", "681373ccc058"),
    "pflag": ("spf13/pflag", "5fdac2d16c16"),
    "semver": ("dtolnay/semver", "8591f2344b52"),
}


class Question(NamedTuple):
    part: str
    repository: str
    answers: str  # each is path::symbol, and any one of them is right
    text: str

    def rank_in(self, found: list[str]) -> int | None:
        right = self.answers.split()
        return next((rank for rank, each in enumerate(found[:TOP], 1) if each in right), None)


def read_questions() -> list[Question]:
    lines = Path(__file__).with_name("retrieval_questions.tsv").read_text().splitlines()
    return [Question(*line.split("\t")) for line in lines if not line.startswith("#")]


def checked_clone(folder: Path, name: str) -> Path:
    source, commit = REPOSITORIES[name]
    head = subprocess.run(["git", "-C", folder / name, "rev-parse", "HEAD"], capture_output=True)
    if not head.stdout.decode().startswith(commit):
        raise SystemExit(f"Clone {source} into {folder / name}, and check out {commit}.")
    return (folder / name).resolve()


@cache
def definitions_of(file: Path) -> list[Definition]:
    return definitions_in(file.name, file.read_text(errors="replace"))


def ripgrep_search(tree: Path, question: str) -> list[str]:
    """The baseline: definitions outside tests, by how many keywords ripgrep finds in each."""
    command = ["rg", "--no-config", "-Fion", "--glob=!*test*"]
    command += [f"--regexp={word}" for word in keywords(question)]
    lines = subprocess.run([*command, "."], cwd=tree, capture_output=True, text=True).stdout
    found: defaultdict[str, list[str]] = defaultdict(list)
    for line in lines.splitlines():
        path, number, word = line.removeprefix("./").rsplit(":", 2)
        around = [d for d in definitions_of(tree / path) if d.first <= int(number) <= d.last]
        if around:
            found[f"{path}::{around[-1].symbol}"].append(word.lower())
    return sorted(found, key=lambda name: (-len(set(found[name])), -len(found[name]), name))


async def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("folder", type=Path)
    parser.add_argument("--parts", nargs="+", default=["tune", "held"])
    parser.add_argument("--misses", action="store_true", help="list them, but for the held part")
    options = parser.parse_args()
    questions = [question for question in read_questions() if question.part in options.parts]
    ranks: defaultdict[tuple[str, str], list[int | None]] = defaultdict(list)
    with tempfile.TemporaryDirectory() as home:
        os.environ["SAYSO_HOME"] = os.environ["CLAUDE_CONFIG_DIR"] = home
        for name in dict.fromkeys(question.repository for question in questions):
            workspace = Workspace(load_settings(checked_clone(options.folder, name)))
            for question in (each for each in questions if each.repository == name):
                hits = (await search_code(question.text, Call(workspace)))["results"]
                found = [f"{hit['path']}::{hit['symbol']}" for hit in hits]
                ranks["search_code", question.part].append(rank := question.rank_in(found))
                baseline = ripgrep_search(workspace.root, question.text)
                ranks["ripgrep", question.part].append(question.rank_in(baseline))
                if options.misses and rank != 1 and question.part != "held":
                    print(f"{rank or '-'} {question.text}: {' '.join(found[:TOP])}")
            await workspace.close()
    for (method, part), each in sorted(ranks.items()):
        first, near = each.count(1), len(each) - each.count(None)
        print(f"{method:<12} {part:<6} first {first}/{len(each)}, top {TOP} {near}/{len(each)}")


if __name__ == "__main__":
    asyncio.run(main())
