"""Glob: finds files by name."""

import os
from collections.abc import Iterator
from contextlib import suppress
from typing import Annotated

from pydantic import Field

from sayso.filesystem.listing import walk
from sayso.protocol import Example, Json
from sayso.toolbox.files.access import PathArgument
from sayso.toolbox.search.scope import LEFT_OUT, Deadline, SearchScope, matcher, out_of_time
from sayso.workspace.call import Call, ToolError
from sayso.workspace.tool import Guide

MAX_FILES = 250
PRUNED_DEPTH = 4

GLOB = Guide(
    (
        Example("Which Markdown files are there?", {"pattern": "**/*.md"}),
        Example("List everything under assets.", {"pattern": "**/*", "path": "assets"}),
        Example("List the files named like invoice.", {"pattern": "**/*invoice*"}),
    ),
    returns=("files",),
)


def glob(
    call: Call,
    pattern: Annotated[PathArgument, Field(description="Like **/*.py or src/*.{js,ts}")],
    path: Annotated[PathArgument, Field(description="Folder to search.")] = "",
) -> Json:
    """Find files by name, newest first."""
    scope = SearchScope(call, path)
    if not scope.is_folder:
        raise ToolError(f"{path} is not a folder. Give a folder as path, or leave it out.")
    globs = scope.globs(pattern)
    found: list[tuple[int, str]] = []
    notes = []
    try:
        found.extend(_matching(scope, globs))
        if not found and "/" not in pattern:
            found.extend(_matching(scope, [f"**/{name}" for name in globs]))
            notes += ["None is at the top; these are in subfolders."] if found else []
    except TimeoutError:
        notes.append(out_of_time())
    if len(found) > MAX_FILES:
        notes.append(f"Capped at the newest {MAX_FILES} of {len(found):,}. Narrow the pattern.")
    note = " ".join(notes) or ("" if found else f"No file matches. {LEFT_OUT}")
    files = [scope.shown(file) for _, file in sorted(found)[:MAX_FILES]]
    return {"files": files, "note": note} if note else {"files": files}


def _matching(scope: SearchScope, globs: list[str]) -> Iterator[tuple[int, str]]:
    """Each file's path, after a number that sorts the newest first."""
    matches, leads_to_match = matcher(globs), matcher(_folders_of(globs))
    deadline = Deadline()

    def enter(folder: str) -> bool:
        return bool(deadline.seconds_left() and leads_to_match(folder))

    for name, entry in walk(scope.path, enter=enter, inherited=scope.inherited_ignores()):
        if matches(name) and scope.may_show(entry.path) and _stays_inside(scope, entry):
            with suppress(OSError):
                yield -entry.stat().st_mtime_ns, entry.path


def _folders_of(globs: list[str]) -> Iterator[str]:
    """Globs for the folders on the way to a match. Deep down, every folder is taken to be."""
    for glob in globs:
        parts = glob.split("/")
        if len(parts) > PRUNED_DEPTH:
            parts = [*parts[:PRUNED_DEPTH], "**"]
        for depth, part in enumerate(parts, 1):
            if depth < len(parts) or part == "**":
                yield "/".join(parts[:depth])
            if part == "**":
                break


def _stays_inside(scope: SearchScope, entry: os.DirEntry[str]) -> bool:
    """A link is listed if it leads to a file of the workspace that may be read."""
    if not entry.is_symlink():
        return True
    real = os.path.realpath(entry)
    return (
        real.startswith(os.path.join(scope.root, ""))
        and os.path.isfile(real)
        and scope.may_show(real)
    )
