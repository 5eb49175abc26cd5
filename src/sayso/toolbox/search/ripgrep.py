"""Searches with `rg`."""

import os
import re
import subprocess
import threading
from collections.abc import Generator, Iterable, Iterator
from contextlib import closing
from itertools import islice

from sayso.filesystem.text import decoded
from sayso.toolbox.search.query import FoundLine, GrepQuery
from sayso.toolbox.search.scope import Deadline, SearchScope

FILES_A_RUN = 256
_LINE = re.compile(rb"([^\0]+)\0(\d+)(?::(\d+):|-)(.*?)\r?\n", re.DOTALL)


class UnsupportedQuery(Exception):
    """`rg` did not take the query, as happens with look-around."""


class Ripgrep:
    """The search engine that runs `rg`: once for the files, then in batches for their lines."""

    def __init__(self, program: str, scope: SearchScope, query: GrepQuery) -> None:
        self.scope, self.query = scope, query
        self._command = [program, "--no-config", "--no-messages", "--null", "--with-filename"]
        self._command += ["--crlf", "--regexp", query.pattern]
        if query.ignore_case:
            self._command.append("--ignore-case")
        if query.multiline:
            self._command += ["--multiline", "--multiline-dotall"]

    def files(self) -> Iterator[str]:
        options = ["--files-with-matches", "--hidden", "--glob=!.git"]
        # rg's own look upwards passes the workspace and the repository, so it is told the rules.
        options += ["--no-require-git", "--no-ignore-global", "--no-ignore-parent"]
        options += ["--no-ignore-messages", "--ignore-file=/dev/stdin"]
        options += ["--no-ignore"] if self.scope.ignores_itself else []
        # A --glob would bring ignored files back, and a type does not.
        if self.query.names and all(re.fullmatch(r"[\w.*-]+", n) for n in self.query.names):
            options += [*(f"--type-add=named:{name}" for name in self.query.names), "--type=named"]
        try:
            run = subprocess.run(
                [*self._command, *options, "--", self.scope.path],
                input=os.fsencode(self.scope.inherited_ignores().as_text()),
                capture_output=True,
                cwd="/",
                timeout=Deadline().seconds_left(),
            )
        except subprocess.TimeoutExpired as late:
            yield from _names_in(late.stdout or b"")
            raise TimeoutError from None
        if run.returncode not in (0, 1) and run.stderr and not run.stdout:
            raise UnsupportedQuery
        yield from _names_in(run.stdout)

    def counts(self, paths: list[str]) -> Iterator[tuple[str, int]]:
        for record in self._records(["--count"], iter(paths)):
            path, _, count = record.partition(b"\0")
            yield os.fsdecode(path), int(count)

    def lines(self, paths: Iterable[str]) -> Generator[FoundLine, None, None]:
        query = self.query
        options = ["--line-number", "--column", "--no-context-separator"]
        options += [f"--before-context={query.before}", f"--after-context={query.after}"]
        if query.only_matching:
            options.append("--only-matching")
        with closing(self._records(options, iter(paths))) as records:
            for found in filter(None, map(_LINE.fullmatch, records)):
                path, number, column, data = found.groups()
                start = len(decoded(data[: int(column) - 1])) if column else None
                start = 0 if query.only_matching else start
                yield FoundLine(os.fsdecode(path), int(number), decoded(data), start)

    def _records(self, options: list[str], paths: Iterator[str]) -> Generator[bytes, None, None]:
        # With one thread, the files come out in the order that they go in.
        command, deadline = [*self._command, *options, "--threads=1", "--text", "--"], Deadline()
        while batch := list(islice(paths, FILES_A_RUN)):
            yield from _output(command + batch, deadline)


def _names_in(output: bytes) -> list[str]:
    return os.fsdecode(output).split("\0")[:-1]


def _output(command: list[str], deadline: Deadline) -> Generator[bytes, None, None]:
    """Each record as it comes, so that the search can end once there are enough."""
    seconds = deadline.seconds_left()
    with subprocess.Popen(
        command, stdin=subprocess.DEVNULL, stdout=subprocess.PIPE, stderr=subprocess.DEVNULL
    ) as process:
        timer = threading.Timer(seconds, process.kill)
        timer.start()
        try:
            record = b""
            for line in process.stdout or ():
                record += line
                # A name can hold a line end, and a killed rg can leave half a record.
                if b"\0" in record and record.endswith(b"\n"):
                    yield record
                    record = b""
            deadline.seconds_left()
        finally:
            timer.cancel()
            process.kill()
