"""Compares and merges stored copies of git's index by their entries.

The bytes alone do not tell: `git status` rewrites them.
"""

import hashlib
import os
import tempfile
from collections import defaultdict
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from sayso.undo.database import Database
from sayso.undo.git.folder import GitFolder

# For each path, a line such as "H 100644 OBJECT 0". A path in conflict has several.
IndexEntries = dict[str, list[str]]
SUBMODULE_MODE = "160000"


class StoredIndexes:
    """An index is given by its value in a `GitState`, or by None where there is none."""

    def __init__(self, folder: GitFolder, database: Database) -> None:
        self._folder, self._database = folder, database
        self._entries: dict[str | None, IndexEntries] = {None: {}}

    def entries(self, index: str | None) -> IndexEntries:
        if index not in self._entries:
            with self._copy_of(index) as copy:
                listed = self._git(copy, "ls-files", "--stage", "-v", "-z")
            entries = defaultdict(list)
            for record in listed.split("\0")[:-1]:
                line, _, path = record.partition("\t")
                entries[path].append(line)
            self._entries[index] = dict(entries)
        return self._entries[index]

    def differing_paths(self, one: str | None, other: str | None) -> set[str]:
        if one and other and one.split()[0] == other.split()[0]:
            return set()
        first, second = self.entries(one), self.entries(other)
        return {path for path in first | second if first.get(path) != second.get(path)}

    def objects_needed(self, before: str | None, after: str | None) -> set[str]:
        paths = self.differing_paths(before, after)
        lines = (line.split() for path in paths for line in self.entries(after).get(path, ()))
        return {object_id for _, mode, object_id, _ in lines if mode != SUBMODULE_MODE}

    def merged(
        self, now: str | None, before: str | None, after: str | None
    ) -> tuple[str | None, set[str]]:
        """`now` with the change from `before` to `after`, and the paths staged otherwise since."""
        staged_since = self.differing_paths(now, before)
        if not staged_since:
            return after, set()
        due = self.differing_paths(before, after) & self.differing_paths(now, after)
        if paths := due - staged_since:
            wanted = {path: self.entries(after).get(path, []) for path in paths}
            now = self._with_entries(now, wanted)
        return now, due & staged_since

    def _with_entries(self, index: str | None, entries: IndexEntries) -> str:
        records = []
        for path, lines in entries.items():
            if held := self.entries(index).get(path):
                records.append(f"0 {held[0].split()[2]}\t{path}\0")  # mode 0 removes each stage
            records += (f"{line[2:]}\t{path}\0" for line in lines)
        with self._copy_of(index) as copy:
            self._git(copy, "update-index", "-z", "--index-info", given="".join(records))
            data = copy.read_bytes()
        digest = hashlib.sha256(data).hexdigest()
        self._database.keep(digest, data)
        return f"{digest} {index.split()[1] if index else 1}"

    @contextmanager
    def _copy_of(self, index: str | None) -> Iterator[Path]:
        with tempfile.TemporaryDirectory(dir=self._database.path.parent) as scratch:
            copy = Path(scratch, "index")
            os.mkdir(copy.with_name("empty"))
            if index:
                copy.write_bytes(self._database.contents(index.split()[0]))
            yield copy

    def _git(self, copy: Path, *words: str, given: str = "") -> str:
        # With no files to compare its entries to, git starts none of the project's filters.
        return self._folder.run(
            *("-c", "core.splitIndex=false", "-c", "core.sparseCheckout=false", *words),
            given=given,
            folder=copy.with_name("empty"),
            GIT_INDEX_FILE=str(copy),
        )
