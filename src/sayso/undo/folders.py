"""The stored snapshot, folder by folder. A folder's entries are read only when they are needed."""

import json
import os
from collections.abc import Iterable, Iterator
from typing import NamedTuple

from sayso.protocol import as_json
from sayso.undo.database import Database
from sayso.undo.states import SnapshotEntry
from sayso.workspace.stamps import FileStamp

Entries = dict[str, SnapshotEntry]  # by name


class FolderSummary(NamedTuple):
    """Enough to see that nothing in a folder has changed, and to count it."""

    stamp: list[int] | None  # the folder's own. Its names hold for as long as that does
    names: str  # joined by slashes
    stamps_hash: int | None  # None while an entry is not settled
    stored_bytes: int
    gaps: dict[str, str]  # a folder's name ends in a slash
    has_hard_link: bool

    @property
    def name_count(self) -> int:
        return self.names.count("/") + 1 if self.names else 0


def hash_of_stamps(stamps: Iterable[tuple[int, ...]]) -> int:
    """Python hashes numbers alike in every process. If a release did not, folders would be read."""
    return hash(tuple(stamps))


def split(folder: str) -> tuple[str, str]:
    """From "a/b/", the parent "a/" and the name "b"."""
    parent, slash, name = folder[:-1].rpartition("/")
    return parent + slash, name


class Folders:
    """A folder is known by a prefix: "src/", "" for the root, or a whole path for one outside."""

    def __init__(self, database: Database) -> None:
        self._database = database
        self._entries: dict[str, Entries] = {}
        self._unsaved: set[str] = set()
        self._stamps: dict[str, FileStamp | None] = {}  # as last listed, where not yet saved
        rows = dict(database.run("SELECT path, summary FROM summaries"))
        parsed = json.loads(f"[{','.join(rows.values())}]")  # at once, which is much quicker
        self.summaries = {
            os.fsdecode(p): FolderSummary(*s) for p, s in zip(rows, parsed, strict=True)
        }
        self.with_hard_links = {name for name, s in self.summaries.items() if s.has_hard_link}
        self._known = set(self.summaries)
        if not self._known:  # format 1 had no summaries
            self._known = {
                os.fsdecode(path) for (path,) in database.run("SELECT path FROM folders")
            }
            self._unsaved = set(self._known)
            self.save()
        self.name_count = sum(summary.name_count for summary in self.summaries.values())
        self.stored_bytes = sum(summary.stored_bytes for summary in self.summaries.values())
        # Why each uncovered path is so. A folder's path ends in a slash.
        self.gaps = {
            folder + name: gap
            for folder, summary in self.summaries.items()
            for name, gap in summary.gaps.items()
        }

    def __contains__(self, folder: str) -> bool:
        return folder in self._known

    def __iter__(self) -> Iterator[str]:
        return iter(self._known)

    def entries(self, folder: str) -> Entries:
        """Empty for a folder that is not known."""
        if folder not in self._known:
            return {}
        if folder not in self._entries:
            query = "SELECT entries FROM folders WHERE path = ?"
            stored = json.loads(self._database.value(query, os.fsencode(folder)))
            self._entries[folder] = {n: SnapshotEntry.from_json(e) for n, e in stored.items()}
        return self._entries[folder]

    def paths_in(self, folders: Iterable[str]) -> Iterator[tuple[str, SnapshotEntry]]:
        for folder in folders:
            for name, entry in self.entries(folder).items():
                yield folder + name, entry

    def saved_summary(self, folder: str) -> FolderSummary | None:
        return None if folder in self._unsaved else self.summaries.get(folder)

    def note_listing(self, folder: str, stamp: FileStamp | None) -> None:
        """The folder's entries have the names that it held at this stamp."""
        if folder not in self._known:
            self._known.add(folder)
            self._entries[folder] = {}
        summary = self.saved_summary(folder)
        if not (summary and summary.stamp == (stamp and list(stamp))):
            self._stamps[folder] = stamp
            self._unsaved.add(folder)

    def note_hard_link(self, folder: str) -> None:
        if folder not in self.with_hard_links:
            self.with_hard_links.add(folder)
            self._unsaved.add(folder)

    def put(self, folder: str, name: str, entry: SnapshotEntry | None) -> None:
        if old := self.entries(folder).get(name):
            self._count(folder + name, old, -1)
        if entry:
            self._count(folder + name, entry, +1)
            self.entries(folder)[name] = entry
        else:
            del self.entries(folder)[name]
        self._unsaved.add(folder)

    def remove(self, folder: str) -> Entries:
        entries = self.entries(folder)
        for name, entry in entries.items():
            self._count(folder + name, entry, -1)
        if folder in self._known:
            self._known.remove(folder)
            del self._entries[folder]
            self.with_hard_links.discard(folder)
            self._unsaved.add(folder)
        return entries

    def save(self) -> None:
        run = self._database.run
        for folder in self._unsaved:
            path = os.fsencode(folder)
            if folder in self._known:
                self.summaries[folder] = summary = self._summarise(folder)
                run("REPLACE INTO folders VALUES (?, ?)", path, as_json(self.entries(folder)))
                run("REPLACE INTO summaries VALUES (?, ?)", path, as_json(summary))
            else:
                self.summaries.pop(folder, None)
                run("DELETE FROM folders WHERE path = ?", path)
                run("DELETE FROM summaries WHERE path = ?", path)
        if self._unsaved:
            run("UPDATE counters SET revision = revision + 1")
        self._unsaved, self._stamps = set(), {}

    def _count(self, path: str, entry: SnapshotEntry, sign: int) -> None:
        self.name_count += sign
        self.stored_bytes += sign * entry.stored_bytes
        if entry.state.gap and sign > 0:
            self.gaps[path + "/" * entry.state.is_folder] = entry.state.gap
        elif entry.state.gap:
            del self.gaps[path + "/" * entry.state.is_folder]

    def _summarise(self, folder: str) -> FolderSummary:
        entries, former = self.entries(folder), self.summaries.get(folder)
        stamp = self._stamps.get(folder, former.stamp if former else None)
        is_settled = all(entry.settled for entry in entries.values())
        return FolderSummary(
            list(stamp) if stamp else None,
            "/".join(entries),
            hash_of_stamps(entry.stamp for entry in entries.values()) if is_settled else None,
            sum(entry.stored_bytes for entry in entries.values()),
            {
                name + "/" * e.state.is_folder: e.state.gap
                for name, e in entries.items()
                if e.state.gap
            },
            folder in self.with_hard_links,
        )
