"""The SQLite file behind the index. Every value is bound, and every searched word is quoted."""

import os
import sqlite3
from collections.abc import Iterable, Iterator
from pathlib import Path
from typing import Any, NamedTuple

from sayso.runtime.index.chunks import Chunk
from sayso.runtime.words import camel_parts
from sayso.storage import open_for_append

FORMAT = 1
BUSY_SECONDS = 30  # another sayso may be writing to it
SCHEMA = f"""
BEGIN IMMEDIATE;
CREATE TABLE IF NOT EXISTS files (path BLOB PRIMARY KEY, stamp INTEGER) WITHOUT ROWID;
CREATE TABLE IF NOT EXISTS chunks (
    id INTEGER PRIMARY KEY, path BLOB, line INTEGER, symbol TEXT,
    key TEXT, named_at INTEGER, first INTEGER, last INTEGER  -- of the definition that it opens
);
CREATE INDEX IF NOT EXISTS chunks_by_path ON chunks (path);
CREATE INDEX IF NOT EXISTS chunks_by_key ON chunks (key) WHERE key IS NOT NULL;
CREATE VIRTUAL TABLE IF NOT EXISTS words USING fts5(
    symbol, path, text, parts, tokenize = 'porter unicode61'
);
PRAGMA user_version = {FORMAT};
COMMIT;
"""
WEIGHTS = "4, 3, 1, 1"  # of the columns of `words`


class Entry(NamedTuple):
    """A stored chunk, less its text."""

    id: int
    path: str
    line: int
    symbol: str
    named_at: int  # this and the two below are 0 unless it opens a definition
    first: int
    last: int


class Store:
    def __init__(self, path: Path) -> None:
        os.close(open_for_append(path))  # for the owner alone
        self._db = sqlite3.connect(path, BUSY_SECONDS, check_same_thread=False)
        self._stamps: dict[str, int] = {}
        self._version = None

    def prepare(self) -> None:
        # It is a cache: a power cut may cost a rebuild, and that is all.
        self._db.executescript("PRAGMA synchronous = OFF; PRAGMA mmap_size = 268435456;")
        if (found := self._value("PRAGMA user_version")) == 0:
            self._db.executescript(SCHEMA)
        elif found != FORMAT:
            raise sqlite3.DatabaseError(f"the index has format {found}")

    def close(self) -> None:
        self._db.close()

    def stamps(self) -> dict[str, int]:
        """Each indexed file's stamp. Read again only after another process has written."""
        if (version := self._value("PRAGMA data_version")) != self._version:
            rows = self._db.execute("SELECT path, stamp FROM files")
            self._stamps = {os.fsdecode(path): stamp for path, stamp in rows}
            self._version = version
        return self._stamps

    def remove(self, paths: Iterable[str]) -> None:
        with self._db:
            for path in paths:
                self._remove(os.fsencode(path))
                self._stamps.pop(path, None)

    def add(self, files: Iterable[tuple[str, int, list[Chunk]]]) -> None:
        with self._db:
            for path, stamp, chunks in files:
                self._add(os.fsencode(path), stamp, chunks)
                self._stamps[path] = stamp

    def chunk_count(self) -> int:
        return int(self._value("SELECT count(*) FROM chunks"))

    def defining(self, name: str) -> Iterator[Entry]:
        """The definitions of a name, whatever its case and underscores."""
        return self._entries("key = ? ORDER BY path, line", key_of(name))

    def matching(self, phrases: Iterable[str]) -> Iterator[tuple[Entry, float]]:
        """The chunks that hold any of the phrases, the best first, with their BM25 scores."""
        quoted = " OR ".join('"{}"'.format(phrase.replace('"', " ")) for phrase in phrases)
        ranked = f"SELECT rowid, -bm25(words, {WEIGHTS}) FROM words(?) ORDER BY 2 DESC"
        for number, score in self._db.execute(ranked, (quoted,)):
            yield from ((entry, score) for entry in self._entries("id = ?", number))

    def text_of(self, entry: Entry) -> str:
        return str(self._value("SELECT text FROM words WHERE rowid = ?", entry.id))

    def _entries(self, condition: str, value: object) -> Iterator[Entry]:
        columns = ", ".join(Entry._fields)
        rows = self._db.execute(f"SELECT {columns} FROM chunks WHERE {condition}", (value,))
        return (Entry(number, os.fsdecode(path), *rest) for number, path, *rest in rows)

    def _value(self, query: str, *values: object) -> Any:
        if not (rows := self._db.execute(query, values).fetchall()):
            raise sqlite3.DatabaseError("a row is missing")
        return rows[0][0]

    def _remove(self, path: bytes) -> None:
        if self._db.execute("DELETE FROM files WHERE path = ?", (path,)).rowcount:
            gone = self._db.execute("SELECT id FROM chunks WHERE path = ?", (path,)).fetchall()
            self._db.executemany("DELETE FROM words WHERE rowid = ?", gone)
            self._db.executemany("DELETE FROM chunks WHERE id = ?", gone)

    def _add(self, path: bytes, stamp: int, chunks: list[Chunk]) -> None:
        self._remove(path)  # another process may have been quicker
        self._db.execute("INSERT INTO files VALUES (?, ?)", (path, stamp))
        start = self._value("SELECT ifnull(max(id), 0) + 1 FROM chunks")
        place = _with_parts(os.path.splitext(path)[0].decode(errors="replace"))
        entries, texts = [], []
        for number, (line, text, symbol, opens) in enumerate(chunks, start):
            definition = (key_of(symbol), *opens[1:]) if opens else (None, 0, 0, 0)
            entries.append((number, path, line, symbol, *definition))
            texts.append((number, _with_parts(symbol), place, text, camel_parts(text)))
        self._db.executemany("INSERT INTO chunks VALUES (?, ?, ?, ?, ?, ?, ?, ?)", entries)
        self._db.executemany(
            "INSERT INTO words (rowid, symbol, path, text, parts) VALUES (?, ?, ?, ?, ?)", texts
        )


def key_of(symbol: str) -> str:
    """The last name of a symbol, spelt so that `getUser` and `get_user` agree."""
    return symbol.rpartition(".")[2].replace("_", "").lower()


def _with_parts(name: str) -> str:
    return f"{name} {camel_parts(name)}"
