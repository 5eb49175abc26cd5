"""One Markdown file of memory. People edit it, so what sayso does not change is left as it is."""

import re
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from textwrap import indent

from sayso.storage import StorageError, check_format, locked_folder, write_private, writing

FORMAT = 1
MAX_BYTES = 1_000_000  # past this, sayso adds nothing
MAX_READ_BYTES = 8_000_000
HEADER = re.compile(r"\s*<!-- *sayso memory, format (\d{1,9}) *-->\s*", re.IGNORECASE)
BULLET = re.compile(r" ?(?:[-*+]|\d+[.)])(?:\s|$)")
LAYOUT = re.compile(r" {0,3}(?:#+\s|<!--.*-->\s*$|---+\s*$)")  # a heading, a comment or a rule


class MemoryFile:
    """The notes or the summaries: read whole, and changed under a lock."""

    def __init__(self, path: Path) -> None:
        self.path = path

    @property
    def backup(self) -> "MemoryFile":
        return MemoryFile(self.path.with_suffix(".before-compress.md"))

    def read(self) -> str:
        """The Markdown, less the line that gives its format."""
        try:
            if self.path.stat().st_size > MAX_READ_BYTES:
                raise StorageError(f"{self.path} is over {MAX_READ_BYTES:,} bytes. Shorten it.")
            text = self.path.read_text("utf-8-sig", "surrogateescape")
        except FileNotFoundError:
            return ""
        if header := HEADER.match(text):
            check_format(self.path, {"format": int(header[1])}, FORMAT)
            return text[header.end() :]
        return text

    def write(self, text: str) -> None:
        data = f"<!-- sayso memory, format {FORMAT} -->\n{text}".encode(errors="surrogateescape")
        real = self.path.resolve()  # a link, as into the user's dotfiles, stays a link
        with writing(real):
            write_private(real, data)

    @contextmanager
    def changing(self) -> Iterator[list[str]]:
        """The file's blocks, to change in place. No other sayso writes to it meanwhile."""
        with locked_folder(self.path.parent):
            blocks = blocks_of(self.read())
            before = "".join(blocks)
            yield blocks
            if (after := "".join(blocks)) != before:
                self.write(after)


def require_room(blocks: list[str]) -> None:
    if len("".join(blocks).encode(errors="surrogateescape")) > MAX_BYTES:
        raise StorageError("Memory is full. Make room with `sayso memory compress` or `delete`.")


def blocks_of(markdown: str) -> list[str]:
    """Each list item, paragraph or heading, with the blank lines after it."""
    blocks: list[list[str]] = []
    for line in markdown.removesuffix("\n").split("\n") if markdown else ():
        if not blocks or _starts_block(line, blocks[-1]):
            blocks.append([])
        blocks[-1].append(f"{line}\n")
    return ["".join(lines) for lines in blocks]


def _starts_block(line: str, block: list[str]) -> bool:
    if not line.strip():
        return False
    if LAYOUT.match(block[0]) or not block[0].strip():
        return True
    if line.startswith(("  ", "\t")):
        return False
    return bool(BULLET.match(line) or LAYOUT.match(line) or not block[-1].strip())


def entry_of(block: str) -> str:
    """What a block says, without its bullet and stray blanks. Layout says nothing."""
    if LAYOUT.match(block):
        return ""
    text = block.lstrip()
    text = text[bullet.end() :] if (bullet := BULLET.match(text)) else text
    return "\n".join(filter(None, map(str.strip, text.split("\n"))))


def entries_of(markdown: str) -> list[str]:
    return [entry for block in blocks_of(markdown) if (entry := entry_of(block))]


def as_block(entry: str) -> str:
    return f"- {indent(entry, '  ').lstrip()}\n"
