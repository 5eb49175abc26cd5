"""Glob: finds files by name."""

import os
import re
from collections import defaultdict
from collections.abc import Iterator
from contextlib import suppress
from typing import Annotated

from pydantic import Field

from sayso.filesystem.ignores import IgnoresByFolder
from sayso.protocol import Example, Json
from sayso.toolbox.files.access import PathArgument
from sayso.toolbox.search.scope import LEFT_OUT, Deadline, SearchScope, matcher, out_of_time
from sayso.workspace.call import Call, ToolError
from sayso.workspace.tool import Guide

MAX_FILES = 250
PRUNED_DEPTH = 4
_ABSOLUTE_FOLDER = re.compile(r"/(?:[^*?[{\\/]+/)+")
_LITERAL_START = re.compile(r"(?:[^*?[\\/]+(?:/|$))*")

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
    if not path:
        path, pattern = _folder_and_rest(call, pattern)
    scope = SearchScope(call, path)
    if not scope.is_folder:
        raise ToolError(f"{path} is not a folder. Give a folder as path, or leave it out.")
    globs = scope.globs(pattern)
    found: set[tuple[int, str]] = set()
    notes, deadline = [], Deadline()
    try:
        found.update(_from_named_folders(call, scope, globs, deadline))
        if not found and "/" not in pattern:
            found.update(_matching(scope, [f"**/{name}" for name in globs], deadline))
            notes += ["None is at the top; these are in subfolders."] if found else []
    except TimeoutError:
        notes.append(out_of_time())
    if found and _is_ignored(scope, min(found)[1]):
        notes.append("Files that are ignored are listed, since the pattern names their place.")
    if len(found) > MAX_FILES:
        notes.append(f"Capped at the newest {MAX_FILES} of {len(found):,}. Narrow the pattern.")
    note = " ".join(notes) or ("" if found else f"No file matches. {LEFT_OUT}")
    files = [scope.shown(file) for _, file in sorted(found)[:MAX_FILES]]
    return {"files": files, "note": note} if note else {"files": files}


def _folder_and_rest(call: Call, pattern: str) -> tuple[str, str]:
    """A whole path may lead to /tmp or an added folder. The policy must judge any other place."""
    if not (start := _ABSOLUTE_FOLDER.match(pattern)):
        return "", pattern
    workspace, real = call.workspace, call.workspace.resolve(start[0])
    if real.is_relative_to(workspace.root) or not workspace.may_write(real):
        return "", pattern
    return start[0], pattern[start.end() :] or "**"


def _is_ignored(scope: SearchScope, file: str) -> bool:
    ignores = IgnoresByFolder(scope.path, scope.inherited_ignores)
    return not scope.ignores_itself and ignores.cover(file)


def _from_named_folders(
    call: Call, scope: SearchScope, globs: list[str], deadline: Deadline
) -> Iterator[tuple[int, str]]:
    """What a pattern spells out is looked at even if it is ignored, as `path` is."""
    by_start = defaultdict(list)
    for glob in globs:
        rest = _LITERAL_START.sub("", glob, count=1)
        by_start[glob.removesuffix(rest)].append(rest)
    for start, rests in by_start.items():
        named = scope.path / start
        if ".git" in start.split("/") or os.path.realpath(named) != str(named):
            yield from _matching(scope, [start + rest for rest in rests], deadline)
        elif os.path.isdir(named):
            yield from _matching(SearchScope(call, str(named)) if start else scope, rests, deadline)
        elif "" in rests and os.path.isfile(named) and scope.may_show(str(named)):
            yield -named.stat().st_mtime_ns, str(named)


def _matching(
    scope: SearchScope, globs: list[str], deadline: Deadline
) -> Iterator[tuple[int, str]]:
    """Each file's path, after a number that sorts the newest first."""
    matches, leads_to_match = matcher(globs), matcher(_folders_of(globs))

    def enter(folder: str) -> bool:
        return bool(deadline.seconds_left() and leads_to_match(folder))

    for name, entry in scope.walk(enter):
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
