"""The SQLite file behind the index. Every value is bound, and every searched word is quoted."""

import os
import re
import sqlite3
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from contextlib import closing, suppress
from functools import cache
from pathlib import Path
from typing import Any, Literal, NamedTuple, TypeVar

from sayso.storage import open_for_append
from sayso.toolbox.index.areas import Area, area_of
from sayso.toolbox.index.chunks import Chunk
from sayso.toolbox.index.definitions import DefinitionKind
from sayso.toolbox.keywords import camel_parts

T = TypeVar("T")

FORMAT = 2
BUSY_SECONDS = 30  # another sayso may be writing to it
SYMBOL_WEIGHT = 4  # a word of the symbol counts as so many of the text
NOT_A_WORD = re.compile(r"\W+")
SCHEMA = f"""
BEGIN IMMEDIATE;
CREATE TABLE IF NOT EXISTS files (path BLOB PRIMARY KEY, stamp INTEGER) WITHOUT ROWID;
CREATE TABLE IF NOT EXISTS chunks (
    id INTEGER PRIMARY KEY, path BLOB, line INTEGER, symbol TEXT, area INTEGER,
    key TEXT, named_at INTEGER, first INTEGER, last INTEGER, kind TEXT  -- of what it opens
);
CREATE INDEX IF NOT EXISTS chunks_by_path ON chunks (path);
CREATE INDEX IF NOT EXISTS chunks_by_key ON chunks (key) WHERE key IS NOT NULL;
CREATE VIRTUAL TABLE IF NOT EXISTS words USING fts5(
    symbol, path, text, parts, tokenize = 'porter unicode61'
);
PRAGMA user_version = {FORMAT};
COMMIT;
"""
DEFINED = "SELECT type, name, tbl_name, rootpage, sql FROM sqlite_master"


class StoredChunk(NamedTuple):
    """A stored chunk, less its text."""

    id: int
    path: str
    line: int
    symbol: str
    area: Area
    named_at: int  # this and the two below are 0 unless it opens a definition
    first: int
    last: int
    kind: DefinitionKind | Literal[""]  # of the definition that it opens

    @property
    def name(self) -> str:
        return self.symbol.rpartition(".")[2]


Scores = dict[StoredChunk, float]
COLUMNS = ", ".join(f"chunks.{column}" for column in StoredChunk._fields)


class IndexStore:
    """One connection to the index's database: files, their chunks, and the words in those."""

    def __init__(self, path: Path, start_from: Path | None = None) -> None:
        is_copied = start_from and start_from.exists() and not path.exists()
        os.close(open_for_append(path))  # for the owner alone
        self._path, self._inode = path, path.stat().st_ino
        self._db = sqlite3.connect(path, timeout=BUSY_SECONDS, check_same_thread=False)
        if start_from and is_copied:
            with suppress(sqlite3.Error), closing(sqlite3.connect(start_from)) as other:
                other.backup(self._db)
        self._stamps: dict[str, int] = {}
        self._version = None

    def prepare(self) -> None:
        # It is a cache: a power cut may cost a rebuild, and that is all.
        self._db.executescript("PRAGMA synchronous = OFF; PRAGMA mmap_size = 268435456;")
        found = self._value("PRAGMA user_version")
        if found == 0:
            self._db.executescript(SCHEMA)
        elif found != FORMAT:
            raise sqlite3.DatabaseError(f"the index has format {found}")
        # SQLite checks no page's bytes, and a schema with a wrong one may still parse.
        if self._db.execute(DEFINED).fetchall() != _defined_when_whole():
            raise sqlite3.DatabaseError("the index's schema is damaged")

    def is_replaced(self) -> bool:
        """Whether another process has discarded the file since it was opened."""
        try:
            return self._path.stat().st_ino != self._inode
        except FileNotFoundError:
            return True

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

    def read(self, question: Callable[["IndexStore"], T]) -> T:
        """Answer from one state of the file, whatever another process writes."""
        with self._db:
            self._db.execute("BEGIN")
            return question(self)

    def defining(self, name: str) -> Iterator[StoredChunk]:
        """The definitions of a name, whatever its case and underscores."""
        found = f"SELECT {COLUMNS} FROM chunks WHERE key = ? ORDER BY path, line"
        return map(_stored, self._db.execute(found, (key_of(name),)))

    def count_defining(self, name: str) -> int:
        return int(self._value("SELECT count(*) FROM chunks WHERE key = ?", key_of(name)))

    def files_holding(self, phrases: list[str]) -> list[str]:
        """Those with any of the phrases: code first, and then by path."""
        found = """
            SELECT DISTINCT chunks.path FROM words(?) CROSS JOIN chunks ON id = words.rowid
            ORDER BY area, chunks.path
        """
        return [
            os.fsdecode(path) for (path,) in self._db.execute(found, (_any_of(phrases or [""]),))
        ]

    def size(self) -> int:
        return int(self._value("SELECT count(*) FROM chunks"))

    def count(self, phrases: list[str]) -> int:
        return int(self._value("SELECT count(*) FROM words(?)", _any_of(phrases)))

    def matching(
        self, phrases: list[str], needed: list[str], shares: Mapping[Area, float]
    ) -> Iterator[StoredChunk]:
        """The chunks that hold one of `needed`, by their BM25 score for all the phrases."""
        cases = " ".join(f"WHEN {area:d} THEN {share:f}" for area, share in shares.items())
        ranked = f"""
            SELECT {COLUMNS}, -bm25(words, {SYMBOL_WEIGHT}) * CASE area {cases} END AS score
            FROM words(?) CROSS JOIN chunks ON id = words.rowid
            WHERE +words.rowid IN (SELECT rowid FROM words(?)) ORDER BY score DESC
        """  # without the plus, SQLite would run the outer search again for each row
        rows = self._db.execute(ranked, (_any_of(phrases), _any_of(needed)))
        return (_stored(row[:-1]) for row in rows)

    def text_of(self, chunk: StoredChunk) -> str:
        return str(self._value("SELECT text FROM words WHERE rowid = ?", chunk.id))

    def _value(self, query: str, *values: object) -> Any:
        rows = self._db.execute(query, values).fetchall()
        if not rows:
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
        area = area_of(os.fsdecode(path))
        entries, texts = [], []
        for number, (line, text, symbol, opens) in enumerate(chunks, start):
            definition = (key_of(symbol), *opens[1:]) if opens else (None, 0, 0, 0, "")
            entries.append((number, path, line, symbol, area, *definition))
            texts.append((number, _with_parts(symbol), place, text, camel_parts(text)))
        self._db.executemany("INSERT INTO chunks VALUES (?, ?, ?, ?, ?, ?, ?, ?, ?, ?)", entries)
        self._db.executemany(
            "INSERT INTO words (rowid, symbol, path, text, parts) VALUES (?, ?, ?, ?, ?)", texts
        )


@cache
def _defined_when_whole() -> list[Any]:
    with closing(sqlite3.connect(":memory:")) as database:
        return database.executescript(SCHEMA).execute(DEFINED).fetchall()


def key_of(symbol: str) -> str:
    """The last name of a symbol, spelt so that `getUser` and `get_user` agree."""
    return symbol.rpartition(".")[2].replace("_", "").lower()


def _stored(row: Sequence[Any]) -> StoredChunk:
    return StoredChunk(row[0], os.fsdecode(row[1]), *row[2:])


def _any_of(phrases: list[str]) -> str:
    return " OR ".join(f'"{NOT_A_WORD.sub(" ", phrase)}"' for phrase in phrases)


def _with_parts(name: str) -> str:
    return f"{name} {camel_parts(name)}"
