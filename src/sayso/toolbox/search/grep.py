"""Grep: finds text in files."""

from collections.abc import Callable
from contextlib import closing, suppress
from typing import Annotated, Literal

from pydantic import Field

from sayso.filesystem.ignores import IgnoresByFolder
from sayso.filesystem.text import SNIFFED_BYTES, valid
from sayso.protocol import Example, Json
from sayso.toolbox.cuts import part_of_line
from sayso.toolbox.files.access import PathArgument, explaining, open_regular
from sayso.toolbox.files.encodings import require_text
from sayso.toolbox.search.filters import FileFilter
from sayso.toolbox.search.pages import MAX_ENTRIES, GrepPage
from sayso.toolbox.search.query import FoundLine, GrepQuery, SearchEngine
from sayso.toolbox.search.ripgrep import Ripgrep, UnsupportedQuery
from sayso.toolbox.search.scope import SearchScope
from sayso.workspace.call import Call
from sayso.workspace.executables import find_program
from sayso.workspace.secrets import Secrets
from sayso.workspace.tool import Guide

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
        Example("Find the Go files containing FIXME.", {"pattern": "FIXME", "glob": "*.go"}),
        Example("Find any file that has the word refund in it.", {"pattern": "refund", "-i": True}),
    ),
    returns=("files", "matches", "counts"),
)


def grep(
    call: Call,
    pattern: PathArgument,
    path: PathArgument = "",
    glob: Annotated[PathArgument, Field(description="Like *.py")] = "",
    type: PathArgument = "",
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
    scope = SearchScope(call, path)
    if not scope.is_folder:
        with explaining(path), open_regular(scope.path, path) as file:
            require_text(file.read(SNIFFED_BYTES), path)
    wanted = FileFilter(scope, glob, type)
    around = context or around
    before, after = (0, 0) if only_matching else (_extent(before, around), _extent(after, around))
    query = GrepQuery(pattern, ignore_case, multiline, only_matching, before, after, wanted.names)
    page = GrepPage(offset, head_limit, scope.is_folder)

    engine, found = _search(scope, query, page)
    # Judged one by one as the page fills, since a common word is in far more files than it holds.
    # rg gives up on an ignore file's lines after a byte that is not UTF-8, and misreads a BOM.
    is_ignored = IgnoresByFolder(scope.path, scope.inherited_ignores).cover
    paths = (p for p in sorted(found) if wanted.admits(p) and scope.may_show(p))
    paths = (p for p in paths if scope.ignores_itself or not is_ignored(p))
    if output_mode == "files_with_matches":
        return page.result("files", page.take(map(scope.shown, paths)))
    if output_mode == "count":
        counts = page.in_time(engine.counts(page.take(paths)))
        return page.result("counts", {scope.shown(path): count for path, count in counts})
    redact = call.workspace.part(Secrets).redactor.current().text
    with closing(engine.lines(paths)) as lines:
        written = (_written(scope.shown(line.path), line, numbered, redact) for line in lines)
        matches = page.take(written)
    result = page.result("matches", matches)
    if call.caller.is_model and not scope.is_folder:
        result["file_path"] = scope.shown(str(scope.path))  # so that its text need not repeat it
    return result


def _extent(lines: int | None, around: int) -> int:
    return min(max(around if lines is None else lines, 0), MAX_ENTRIES)


def _search(scope: SearchScope, query: GrepQuery, page: GrepPage) -> tuple[SearchEngine, list[str]]:
    if program := find_program(scope.root, "rg"):
        with suppress(UnsupportedQuery):
            ripgrep = Ripgrep(program, scope, query)
            return ripgrep, list(page.in_time(ripgrep.files()))
    from sayso.toolbox.search.builtin import BuiltinSearch

    builtin = BuiltinSearch(scope, query)
    found = list(page.in_time(builtin.files()))
    if builtin.skipped:
        names = ", ".join(map(scope.shown, builtin.skipped[:5]))
        page.notes.append(f"Too large to search without rg: {names}.")
    return builtin, found


def _written(path: str, line: FoundLine, numbered: bool, redact: Callable[[str], str]) -> str:
    """As grep writes it: `path:7:a match`, or `path-8-context`."""
    text = valid(part_of_line(line.text, line.column or 0, EXCERPT_CHARACTERS, redact))
    separator = "-" if line.column is None else ":"
    return separator.join((path, str(line.number), text) if numbered else (path, text))
