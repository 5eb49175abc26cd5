"""Measures `search_code` on this Python's standard library, beside ripgrep and `ast`.

Run: python benchmarks/retrieval.py [--with-tests] [--copies 10] [--misses]
"""

import argparse
import ast
import asyncio
import os
import resource
import shutil
import subprocess
import sys
import sysconfig
import tempfile
import time
import warnings
from collections import Counter, defaultdict
from pathlib import Path
from statistics import median, quantiles
from typing import NamedTuple

from sayso.settings import load_settings
from sayso.toolbox.index.index import SETTLING_NANOSECONDS, Index
from sayso.toolbox.index.tools import search_code
from sayso.toolbox.keywords import keywords
from sayso.workspace.call import Call
from sayso.workspace.workspace import Workspace

TOP = 5


class Query(NamedTuple):
    kind: str
    files: str  # any one of them is right
    text: str

    def is_answered_by(self, paths: list[str]) -> bool:
        return any(path.partition("/")[2] in self.files.split() for path in paths[:TOP])


def read_queries() -> list[Query]:
    lines = Path(__file__).with_name("retrieval_queries.tsv").read_text().splitlines()
    return [Query(*line.split("\t")) for line in lines if not line.startswith("#")]


def copy_library(tree: Path, copies: int, with_tests: bool) -> list[Path]:
    library = Path(sysconfig.get_path("stdlib"))
    skipped = {"site-packages"} | (set() if with_tests else {"test", "tests", "idle_test"})
    sources = [path.relative_to(library) for path in library.rglob("*.py")]
    files = []
    for copy in range(copies):
        for source in (source for source in sources if skipped.isdisjoint(source.parts)):
            files.append(target := tree / f"copy{copy}" / source)
            target.parent.mkdir(parents=True, exist_ok=True)
            shutil.copyfile(library / source, target)
    time.sleep(SETTLING_NANOSECONDS / 1e9)  # a younger file would be read at every query
    return files


def seconds_to_parse(files: list[Path]) -> float:
    warnings.simplefilter("ignore")
    started = time.perf_counter()
    for file in files:
        try:
            ast.parse(file.read_bytes())
        except (SyntaxError, ValueError):
            continue
    return time.perf_counter() - started


def ripgrep(tree: Path, *arguments: str) -> list[str]:
    command = ["rg", "--no-config", "--fixed-strings", *arguments, "."]
    return subprocess.run(command, cwd=tree, capture_output=True, text=True).stdout.splitlines()


def keyword_search(tree: Path, query: str) -> list[str]:
    """The baseline: files by how many of the keywords they hold, then by how often."""
    patterns = [f"--regexp={word}" for word in keywords(query)]
    found: defaultdict[str, Counter[str]] = defaultdict(Counter)
    for line in ripgrep(tree, "--ignore-case", "--only-matching", *patterns):
        path, _, word = line.removeprefix("./").rpartition(":")
        found[path][word.lower()] += 1
    return sorted(found, key=lambda path: (-len(found[path]), -found[path].total(), path))


async def compare(call: Call, queries: list[Query], score: bool, misses: bool) -> None:
    tree = call.workspace.root
    times: defaultdict[str, list[float]] = defaultdict(list)
    right: defaultdict[str, list[Query]] = defaultdict(list)
    for query in queries:
        patterns = [f"--regexp={word}" for word in keywords(query.text)]
        started = time.perf_counter()
        paths = [hit["path"] for hit in (await search_code(query.text, call))["results"]]
        times["search_code"].append(time.perf_counter() - started)
        for name, arguments in {
            "rg, the keywords": ("--ignore-case", "--count", *patterns),
            "rg, the literal query": ("--count", f"--regexp={query.text}"),
        }.items():
            started = time.perf_counter()
            ripgrep(tree, *arguments)
            times[name].append(time.perf_counter() - started)
        if query.is_answered_by(paths):
            right["search_code"].append(query)
        elif misses:
            print(f"  missed {query.text!r}: {' '.join(paths[:TOP])}")
        if score and query.is_answered_by(keyword_search(tree, query.text)):
            right["rg keywords"].append(query)

    for name, seconds in times.items():
        ratio = median(times["search_code"]) / median(seconds)
        middle, slow = 1000 * median(seconds), 1000 * quantiles(seconds, n=20)[-1]
        print(f"{name:<22} median {middle:6.1f} ms, p95 {slow:6.1f} ms; ours is {ratio:.2f}x")
    if score:
        print(f"Right file in the top {TOP}:")
        totals = _tally(queries)
        for name, answered in right.items():
            counts = _tally(answered)
            print(f"  {name:<12}", ", ".join(f"{g} {counts[g]}/{n}" for g, n in totals.items()))


def _tally(queries: list[Query]) -> Counter[str]:
    return Counter(group for query in queries for group in ("all", query.kind))


def peak_megabytes() -> float:
    peak = resource.getrusage(resource.RUSAGE_SELF).ru_maxrss
    return peak / (1e6 if sys.platform == "darwin" else 1e3)


async def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--copies", type=int, default=1, help="10 is the ten-times run")
    parser.add_argument("--with-tests", action="store_true", help="index the library's tests too")
    parser.add_argument("--misses", action="store_true", help="list the misses")
    options = parser.parse_args()
    with tempfile.TemporaryDirectory() as folder:
        os.environ["SAYSO_HOME"] = os.environ["CLAUDE_CONFIG_DIR"] = f"{folder}/home"
        tree = Path(folder).resolve() / "tree"
        files = copy_library(tree, options.copies, options.with_tests)
        print(f"{len(files):,} files, {sum(f.stat().st_size for f in files) / 1e6:.1f} MB")
        workspace = Workspace(load_settings(tree))
        started = time.perf_counter()
        await workspace.part(Index).ask(lambda store: None, seconds=float("inf"))
        cold = time.perf_counter() - started
        peak, size = peak_megabytes(), (workspace.state / "index.sqlite").stat().st_size / 1e6
        parsing = seconds_to_parse(files)
        print(f"Cold index {cold:.1f} s, ast.parse {parsing:.1f} s: {cold / parsing:.2f}x")
        print(f"Peak memory {peak:.0f} MB, index {size:.0f} MB")
        await compare(Call(workspace), read_queries(), options.copies == 1, options.misses)
        await workspace.close()


if __name__ == "__main__":
    asyncio.run(main())
