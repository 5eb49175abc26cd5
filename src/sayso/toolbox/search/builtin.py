"""Searches without `rg`."""

import math
import os
import re
from collections.abc import Generator, Iterable, Iterator
from contextlib import suppress

import regex

from sayso.filesystem.text import BOM, SNIFFED_BYTES, decoded, is_binary, plain
from sayso.toolbox.files.access import MAX_FILE_BYTES
from sayso.toolbox.search.query import FoundLine, GrepQuery
from sayso.toolbox.search.scope import Deadline, SearchScope, matcher
from sayso.workspace.call import ToolError

MAX_REPEATS = 100_000


class BuiltinSearch:
    """The search engine in Python, for when `rg` is missing or refuses the pattern."""

    def __init__(self, scope: SearchScope, query: GrepQuery) -> None:
        self.scope, self.query = scope, query
        self.skipped: list[str] = []  # files too large to search
        self._regex = _compiled(query)
        # One search of a whole file rules most files out, unless the pattern could tell.
        self._can_screen = not re.search(r"\[\^|\(\?[^:i]|\\[AZz]", query.pattern)

    def files(self) -> Iterator[str]:
        deadline = Deadline()
        for path in self._candidates(deadline):
            if any(self._hits(self._text_of(path), deadline)):
                yield path

    def counts(self, paths: list[str]) -> Iterator[tuple[str, int]]:
        deadline = Deadline()
        for path in paths:
            yield path, sum(1 for _ in self._hits(self._text_of(path), deadline))

    def lines(self, paths: Iterable[str]) -> Generator[FoundLine, None, None]:
        deadline = Deadline()
        for path in paths:
            text = self._text_of(path)
            hits = self._hits(text, deadline, every=self.query.only_matching)
            if self.query.only_matching:
                for first, _, match in hits:
                    for n, part in enumerate(match.split("\n"), first):
                        if part:
                            yield FoundLine(path, n + 1, part, 0)
            else:
                yield from self._with_context(path, text.removesuffix("\n").split("\n"), hits)

    def _with_context(
        self, path: str, lines: list[str], hits: Iterator[tuple[int, int, str]]
    ) -> Iterator[FoundLine]:
        done = trailing = 0  # the first line not yet given, and the end of the context now due
        for first, column, match in hits:
            start, end = first - self.query.before, first + match.count("\n", 0, -1) + 1
            for n in range(done, min(trailing, start)):
                yield FoundLine(path, n + 1, lines[n], None)
            for n in range(max(done, start), min(end, len(lines))):
                match_start = column if n == first else 0
                yield FoundLine(path, n + 1, lines[n], None if n < first else match_start)
            done, trailing = end, min(end + self.query.after, len(lines))
        for n in range(done, trailing):
            yield FoundLine(path, n + 1, lines[n], None)

    def _hits(
        self, text: str, deadline: Deadline, every: bool = False
    ) -> Iterator[tuple[int, int, str]]:
        """The line (from 0), column and text of each line's first match, or of `every` match."""
        if not text or (self._can_screen and not any(self._matches(text, deadline))):
            return
        pieces = [text] if self.query.multiline else text.removesuffix("\n").split("\n")
        for number, piece in enumerate(pieces):
            done = line_start = 0
            for match in self._matches(piece, deadline):
                if passed := piece.count("\n", done, match.start()):
                    number, line_start = number + passed, piece.rfind("\n", 0, match.start()) + 1
                done = match.start()
                yield number, done - line_start, match[0]
                if not (every or self.query.multiline):
                    break

    def _matches(self, text: str, deadline: Deadline) -> Iterator[regex.Match[str]]:
        return self._regex.finditer(text, concurrent=True, timeout=deadline.seconds_left())

    def _candidates(self, deadline: Deadline) -> Iterator[str]:
        scope, is_named = self.scope, matcher(self.query.names or ["*"])
        if not scope.is_folder:
            yield str(scope.path)
            return
        for _, entry in scope.walk(enter=lambda _: deadline.seconds_left() > 0):
            if not entry.is_symlink() and is_named(entry.name) and scope.may_show(entry.path):
                yield entry.path

    def _text_of(self, path: str) -> str:
        """Empty for a file that is binary, too large or unreadable."""
        with suppress(OSError), open(os.open(path, os.O_RDONLY | os.O_NONBLOCK), "rb") as file:
            start = file.read(SNIFFED_BYTES)
            if is_binary(start):
                return ""
            if os.fstat(file.fileno()).st_size <= MAX_FILE_BYTES:
                return plain(decoded(start + file.read())).removeprefix(BOM)
            self.skipped.append(path)
        return ""


def _compiled(query: GrepQuery) -> regex.Pattern[str]:
    # Compiling unrolls counted repeats, and the time limit does not cover it.
    counts = re.findall(r"(?<=(.))\{(\d{1,12})", query.pattern)
    of_groups = math.prod(max(int(count), 1) for before, count in counts if before == ")")
    of_letters = max((int(count) for before, count in counts if before != ")"), default=1)
    if of_groups * max(of_letters, 1) > MAX_REPEATS:
        raise ToolError(f"The pattern repeats over {MAX_REPEATS:,} times. Use + or * instead.")
    flags = regex.MULTILINE
    if query.ignore_case:
        flags |= regex.IGNORECASE
    if query.multiline:
        flags |= regex.DOTALL
    try:
        return regex.compile(query.pattern, flags)
    except (regex.error, RecursionError, ValueError) as error:
        raise ToolError(
            f"The pattern is not a valid regex: {error}. Put \\ before a literal ( [ {{ * + or ?."
        ) from error
