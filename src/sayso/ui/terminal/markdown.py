"""Draws Markdown as it streams. Each line is drawn once, so the time is linear.

What it does not know stays as it was written: `List<T>`, `2*3*4` and `__init__` lose nothing.
"""

import io
import re
import shutil
from collections.abc import Iterator

from rich import box
from rich.console import Console, RenderableType
from rich.syntax import Syntax
from rich.table import Table
from rich.text import Text

from sayso.protocol.text import printable

FENCE = re.compile(r"\s*(`{3,}|~{3,})\s*([\w+#.-]*)[^`]*")
HEADING = re.compile(r"#{1,6} +(.*)")
BULLET = re.compile(r"^(\s*)[-*+] ")
LIST_ITEM = re.compile(r" {0,12}(•|\d{1,3}[.)]) ")
TABLE_RULE = re.compile(r"[\s|:-]+")
SPAN = re.compile(
    r"`([^`]+)`|(?<![\w*])\*\*([^\s*][^*]*)\*\*|(?<![\w*])\*([^\W\d][^*]*)\*(?![\w*])"
)
MAX_HELD_LINES = 60  # code and tables are drawn in blocks, since a line's look needs its neighbours
MAX_STYLED_LINE = 5000


class MarkdownStream:
    """One reply: takes its text in pieces, and gives ANSI for each finished line."""

    def __init__(self) -> None:
        self._partial: list[str] = []
        self._held: list[str] = []
        self._fence = self._language = ""
        self._console = Console(file=io.StringIO(), force_terminal=True, color_system="standard")

    @property
    def undrawn(self) -> list[str]:
        """The newest lines that are not drawn yet, for the live area."""
        return [*self._held[-5:], printable("".join(self._partial[-400:]))]

    def feed(self, text: str) -> str:
        """Take more text, and give what can now be drawn for good."""
        *finished, rest = text.split("\n")
        parts: list[RenderableType] = []
        for end in finished:
            line, self._partial = "".join([*self._partial, end]), []
            parts += self._take(printable(line.removesuffix("\r")))
        self._partial.append(rest)
        return self._drawn(parts) if parts else ""

    def finish(self) -> str:
        last_line = self.feed("\n") if any(self._partial) else ""
        return last_line + self._drawn(list(self._release()))

    def _drawn(self, parts: list[RenderableType]) -> str:
        self._console.width = shutil.get_terminal_size().columns
        with self._console.capture() as captured:
            for part in parts:
                self._console.print(part, soft_wrap=isinstance(part, Text) and part.no_wrap)
        return captured.get()

    def _take(self, line: str) -> Iterator[RenderableType]:
        fence = FENCE.fullmatch(line[:MAX_STYLED_LINE])
        if self._fence and fence and fence[1].startswith(self._fence) and not fence[2]:
            yield from self._release()
            self._fence = ""
        elif self._fence or line.startswith("|"):
            self._held.append(line)
            if len(self._held) >= MAX_HELD_LINES:
                yield from self._release()
        else:
            yield from self._release()
            if fence:
                self._fence, self._language = fence[1], fence[2]
            else:
                yield _indented(_prose(line), self._console)

    def _release(self) -> Iterator[RenderableType]:
        lines, self._held = self._held, []
        if lines and self._fence:
            yield _code("\n".join(lines), self._language)
        elif len(lines) > 1 and TABLE_RULE.fullmatch(lines[1]):
            yield _table([lines[0], *lines[2:]])
        else:
            yield from map(_prose, lines)


def _indented(text: Text, console: Console) -> Text:
    """A list item's later rows start under its first word."""
    if not (mark := LIST_ITEM.match(text.plain)):
        return text
    width = shutil.get_terminal_size().columns - mark.end()
    first, *later = text[mark.end() :].wrap(console, max(20, width))
    rows = [text[: mark.end()] + first, *(Text(" " * mark.end()) + row for row in later)]
    for row in rows:
        row.rstrip()
    return Text("\n").join(rows)


def _prose(line: str) -> Text:
    if heading := HEADING.fullmatch(line):
        return _spans(heading[1], "bold underline")
    return _spans(BULLET.sub(r"\1• ", line), "italic" if line.startswith(">") else "")


def _spans(line: str, style: str = "") -> Text:
    text, done = Text(style=style), 0
    for span in SPAN.finditer(line[:MAX_STYLED_LINE]):
        code, bold, italic = span.groups()
        text.append(line[done : span.start()])
        text.append(
            Text(code, "cyan") if code else _spans(bold or italic, "bold" if bold else "italic")
        )
        done = span.end()
    return text.append(line[done:])


def _code(code: str, language: str) -> Text:
    text = Syntax("", language or "text", theme="ansi_dark").highlight(code)
    text.remove_suffix("\n")
    text.no_wrap, text.overflow, text.justify = True, "ignore", "default"  # it copies whole
    return text


def _table(lines: list[str]) -> Table:
    header, *rows = (
        [_spans(cell.strip()) for cell in re.split(r"(?<!\\)\|", line.strip().strip("|"))]
        for line in lines
    )
    table = Table(box=box.SIMPLE_HEAD, show_edge=False, pad_edge=False)
    for title in header:
        table.add_column(title, overflow="fold")
    for row in rows:
        table.add_row(*row)
    return table
