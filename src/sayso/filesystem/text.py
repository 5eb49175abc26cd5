"""A file's text has two forms: the stored one, and the plain one that a model reads and writes.

The stored form keeps CRLF, and holds each byte that is not UTF-8 as a lone surrogate.
The plain form ends lines with LF alone, and shows each such byte as U+FFFD.
"""

import re
from bisect import bisect_left
from collections import defaultdict, deque
from collections.abc import Iterable

from sayso.workspace.call import ToolError

BOM = "\ufeff"
UNKNOWN = "\ufffd"
_UNKNOWN_BYTE = re.compile("[\udc80-\udcff]")
_LINE = re.compile(r"[^\n]*\n|[^\n]+")
SNIFFED_BYTES = 64 << 10


def is_binary(data: bytes) -> bool:
    return b"\0" in data[:SNIFFED_BYTES]


def decoded(data: bytes) -> str:
    return data.decode("utf-8", "surrogateescape")


def encoded(stored: str) -> bytes:
    return stored.encode("utf-8", "surrogateescape")


def valid(stored: str) -> str:
    return stored if stored.isascii() else _UNKNOWN_BYTE.sub(UNKNOWN, stored)


def plain(stored: str) -> str:
    return valid(stored).replace("\r\n", "\n")


def lines_of(text: str) -> list[str]:
    """With their ends. Unlike `splitlines`, only LF ends a line, as in an editor."""
    return _LINE.findall(text)


def spliced(stored: str, spans: Iterable[tuple[int, int]], new: str) -> str:
    """Put `new` in place of each span, which counts characters of the plain form."""
    crlfs = [found.start() - n for n, found in enumerate(re.finditer("\r\n", stored))]
    line_ends = [found.start() for found in re.finditer("\n", stored)] if crlfs else []
    parts: list[str] = []
    done = 0
    for span in spans:
        start, end = (offset + bisect_left(crlfs, offset) for offset in span)
        nearest = line_ends[min(bisect_left(line_ends, end), len(line_ends) - 1)] if crlfs else 0
        line_end = "\r\n" if stored.endswith("\r\n", 0, nearest + 1) else "\n"
        parts += stored[done:start], restyled(new, stored[start:end], line_end)
        done = end
    return "".join(parts) + stored[done:]


def restyled(new: str, old: str, line_end: str) -> str:
    """The stored form of `new`, which takes the place of the stored text `old`.

    A line that stays keeps its bytes. Any other ends as the line that it replaces did.
    """
    if line_end == "\n" and plain(old) == old:
        return new
    old_lines, has_unknown_bytes = lines_of(old), valid(old) != old
    places: defaultdict[str, deque[int]] = defaultdict(deque)
    for place, line in enumerate(old_lines):
        places[plain(line)].append(place)
    lines, place = [], -1
    for line in lines_of(new):
        if places.get(line):
            place = places[line].popleft()
            lines.append(old_lines[place])
            continue
        if has_unknown_bytes and UNKNOWN in line:
            raise ToolError(
                f"{UNKNOWN} stands for a byte that is not UTF-8, and writing it would lose that "
                f"byte. Use Edit, with an old_string that leaves {UNKNOWN} out."
            )
        place += 1
        replaced = old_lines[place] if place < len(old_lines) else ""
        wants_crlf = (replaced if replaced.endswith("\n") else line_end).endswith("\r\n")
        lines.append(line.replace("\n", "\r\n") if wants_crlf and "\r\n" not in line else line)
    return "".join(lines)
