"""Grep: finds text in files."""

from collections.abc import Iterator
from contextlib import closing, suppress
from dataclasses import dataclass, field
from typing import Annotated, Literal

from pydantic import Field

from sayso.protocol import Example, Json
from sayso.runtime.call import Call, ToolError
from sayso.runtime.tool import Guide
from sayso.toolbox.files.access import SNIFFED_BYTES, Name, explaining, open_regular, require_text
from sayso.toolbox.files.text import valid
from sayso.toolbox.search.filters import FileFilter
from sayso.toolbox.search.query import Engine, Line, Query
from sayso.toolbox.search.ripgrep import Ripgrep, Unsupported, find_ripgrep
from sayso.toolbox.search.scope import LEFT_OUT, Scope, out_of_time

MAX_ENTRIES = 2000
MAX_CHARACTERS = 40_000
EXCERPT_CHARACTERS = 300

OutputMode = Literal["files_with_matches", "content", "count"]
Count = Annotated[int, Field(ge=0)]

GREP = Guide(
    (
        Example("Which files talk about a license?", {"pattern": "license", "-i": True}),
        Example(
            "Show the lines that call send_mail.",
            {"pattern": "send_mail", "output_mode": "content"},
        ),
        Example("Is FIXME in any Go file?", {"pattern": "FIXME", "glob": "*.go"}),
    ),
    returns=("files", "matches", "counts"),
)


def grep(
    call: Call,
    pattern: Name,
    path: Name = "",
    glob: Annotated[Name, Field(description="Like *.py")] = "",
    type: Name = "",
    output_mode: OutputMode = "files_with_matches",
    ignore_case: Annotated[bool, Field(alias="-i")] = False,
    numbered: Annotated[bool, Field(alias="-n")] = True,
    only_matching: Annotated[bool, Field(alias="-o")] = False,
    after: Annotated[int | None, Field(alias="-A")] = None,
    before: Annotated[int | None, Field(alias="-B")] = None,
    around: Annotated[int, Field(alias="-C")] = 0,
    context: int = 0,
    head_limit: Count = 250,
    offset: Count = 0,
    multiline: bool = False,
) -> Json:
    """Search inside files for a regex, as ripgrep does. output_mode content shows the lines."""
    scope = Scope(call, path)
    if not scope.is_folder:
        with explaining(path), open_regular(scope.path, path) as file:
            require_text(file.read(SNIFFED_BYTES), path)
    wanted = FileFilter(scope, glob, type)
    before, after = (
        0
        if only_matching
        else min(max(context or around if lines is None else lines, 0), MAX_ENTRIES)
        for lines in (before, after)
    )
    query = Query(pattern, ignore_case, multiline, only_matching, before, after, wanted.names)
    page = _Page(offset, min(head_limit or MAX_ENTRIES, MAX_ENTRIES))

    engine, counts = _search(scope, query, output_mode == "count", page.notes)
    # Judged one by one as the page fills, since a common word is in far more files than it holds.
    paths = (path for path in sorted(counts) if wanted.admits(path) and scope.may_show(path))
    if output_mode == "files_with_matches":
        return page.result("files", [scope.shown(path) for path in page.take(paths)])
    if output_mode == "count":
        return page.result("counts", {scope.shown(path): counts[path] for path in page.take(paths)})
    with closing(engine.lines(paths)) as lines:
        matches = page.take(_written(scope.shown(line.path), line, numbered) for line in lines)
    return page.result("matches", matches)


def _search(
    scope: Scope, query: Query, counting: bool, notes: list[str]
) -> tuple[Engine, dict[str, int]]:
    def run(engine: Engine) -> tuple[Engine, dict[str, int]]:
        counts: dict[str, int] = {}
        try:
            counts.update(engine.files(counting=counting))
        except TimeoutError:
            notes.append(out_of_time())
        if engine.skipped:
            names = ", ".join(map(scope.shown, engine.skipped[:5]))
            notes.append(f"Too large to search without rg: {names}.")
        return engine, counts

    if program := find_ripgrep(scope.root):
        with suppress(Unsupported):
            return run(Ripgrep(program, scope, query))
    from sayso.toolbox.search.builtin import Builtin  # slow to import, and seldom needed

    return run(Builtin(scope, query))


def _written(path: str, line: Line, numbered: bool) -> str:
    """As grep writes it: `path:7:a match`, or `path-8-context`."""
    text = line.text
    if len(text) > EXCERPT_CHARACTERS:
        start = max((line.column or 0) - EXCERPT_CHARACTERS // 3, 0)
        end = start + EXCERPT_CHARACTERS
        text = "[cut] " * (start > 0) + text[start:end] + " [cut]" * (end < len(text))
    parts = (path, str(line.number), valid(text)) if numbered else (path, valid(text))
    return ("-" if line.column is None else ":").join(parts)


@dataclass
class _Page:
    offset: int
    limit: int
    notes: list[str] = field(default_factory=list)

    def take(self, entries: Iterator[str]) -> list[str]:
        taken: list[str] = []
        room = MAX_CHARACTERS
        try:
            for number, entry in enumerate(entries):
                if number < self.offset:
                    continue
                room -= len(entry)
                if len(taken) == self.limit or room < 0:
                    more = f"For more, use offset={number}, or narrow the search."
                    self.notes.append(f"Capped at {len(taken)} entries. {more}")
                    break
                taken.append(entry)
        except TimeoutError:
            self.notes.append(out_of_time())
        return taken

    def result(self, name: str, found: list[str] | dict[str, int]) -> Json:
        note = " ".join(dict.fromkeys(self.notes))
        if found:
            return {name: found, "note": note} if note else {name: found}
        # An empty list alone would say that there is no match, which nobody knows.
        if out_of_time() in self.notes:
            raise ToolError(note)
        nothing = "No match is past that offset." if self.offset else f"No match. {LEFT_OUT}"
        return {name: found, "note": note or nothing}
