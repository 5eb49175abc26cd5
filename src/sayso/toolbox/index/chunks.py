"""Cuts a file into the pieces that a search returns: by symbol, by heading, or by window."""

import re
from collections.abc import Iterator
from typing import NamedTuple

from sayso.toolbox.index.definitions import Definition, definitions_in

WINDOW_LINES = 60
DEFINITION_LINES = 400  # a longer definition is cut, and a shorter one is ranked whole
SHARED_LINE_CHARACTERS = 200
PREAMBLE = re.compile(r"\s*(?://|/\*|\*[ /]|\*$|#[ \[:]|#$|@)")  # comments and decorators
HEADING = re.compile(r"(?:#{1,6}|={1,6}) +(\S.*)")
UNDERLINE = re.compile(r"([-=~^])\1{2,}\s*")
PROSE = (".md", ".mdx", ".markdown", ".rst", ".adoc", ".txt")


class Chunk(NamedTuple):
    """A run of lines that is indexed and ranked as one."""

    line: int
    text: str
    symbol: str = ""  # the definition or the heading that it lies in
    opens: Definition | None = None


def chunks_of(path: str, text: str) -> list[Chunk]:
    lines = text.split("\n")
    if path.lower().endswith(PROSE):
        chunks = _by_heading(lines)
    else:
        chunks = _by_symbol(lines, definitions_in(path, text))
    return [chunk for chunk in chunks if chunk.text.strip()]


def _by_symbol(lines: list[str], definitions: list[Definition]) -> Iterator[Chunk]:
    """Each line goes to the innermost definition around it, so a class keeps only its own."""
    around: list[Definition] = []
    done = 0

    def cut(upto: int) -> Iterator[Chunk]:
        nonlocal done
        while done < upto:
            while around and around[-1].last <= done:
                around.pop()
            owner = around[-1] if around else None
            end = min(owner.last, done + DEFINITION_LINES) if owner else done + WINDOW_LINES
            start, done = done, min(upto, end)
            opens = owner if owner and start < owner.line <= done else None
            symbol = owner.symbol if owner else ""
            yield Chunk(start + 1, "\n".join(lines[start:done]), symbol, opens)

    for definition in definitions:
        opened = around[-1].line if around else 0
        if definition.line <= opened:  # on one line with another, as in minified code
            text = lines[definition.line - 1][:SHARED_LINE_CHARACTERS]
            yield Chunk(definition.line, text, definition.symbol, definition)
            continue
        first = _with_preamble(lines, max(definition.first, opened + 1), max(done, opened))
        yield from cut(first - 1)
        around.append(definition._replace(first=first))
    yield from cut(len(lines))


def _with_preamble(lines: list[str], first: int, taken: int) -> int:
    """The first line of the comments and decorators above line `first`, and below `taken`."""
    if first - 2 > taken and [line.strip() for line in lines[first - 3 : first - 1]] == ["*/", ""]:
        first -= 1  # some styles leave a blank line under a doc comment
    while first - 1 > taken and PREAMBLE.match(lines[first - 2]):
        first -= 1
    return first


def _by_heading(lines: list[str]) -> Iterator[Chunk]:
    start, heading, fenced = 0, "", False
    for number, line in enumerate(lines):
        fenced ^= line.lstrip().startswith("```")
        title = "" if fenced else _title(line, "".join(lines[number + 1 : number + 2]))
        if title or number - start == WINDOW_LINES:
            yield Chunk(start + 1, "\n".join(lines[start:number]), heading)
            start, heading = number, title or heading
    yield Chunk(start + 1, "\n".join(lines[start:]), heading)


def _title(line: str, below: str) -> str:
    if found := HEADING.match(line):
        return found[1].strip("#= \t")[:SHARED_LINE_CHARACTERS]
    return line.strip()[:SHARED_LINE_CHARACTERS] if UNDERLINE.fullmatch(below) else ""
