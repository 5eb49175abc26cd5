"""Reads and applies a V4A diff, which finds its place by context and has no line numbers."""

from bisect import bisect_left
from collections.abc import Callable, Iterator
from dataclasses import dataclass, field
from itertools import accumulate

from sayso.filesystem.text import BOM, UNKNOWN, lines_of, plain, valid
from sayso.toolbox.files.nearest import nearest_lines
from sayso.workspace.call import ToolError

END_OF_FILE = "*** End of File"
WRAPPING = ("*** Begin Patch", "*** End Patch", "\\ No newline at end of file")
MAX_HUNKS = 2000
# Lines are compared exactly, then without trailing space, then without either end's.
COMPARISONS: tuple[Callable[[str], str], ...] = (str, str.rstrip, str.strip)


@dataclass
class Hunk:
    """One change, with the lines around it."""

    anchors: list[str] = field(default_factory=list)  # lines to pass first, from its @@ lines
    lines: list[tuple[str, str]] = field(default_factory=list)  # each " ", "-" or "+", and a text
    at_end: bool = False

    @property
    def old(self) -> list[str]:
        return [text for sign, text in self.lines if sign != "+"]


def new_file_text(diff: str) -> str:
    lines = list(_lines_in(diff))
    if bad := next((line for line in lines if line and not line.startswith("+")), None):
        raise ToolError(f"Each line of a new file must start with +. This does not: {bad:.200}")
    return "".join(f"{line[1:]}\n" for line in lines)


def parse_hunks(diff: str) -> list[Hunk]:
    hunks = [Hunk()]
    for line in _lines_in(diff):
        if hunks[-1].at_end or (line.startswith("@@") and hunks[-1].lines):
            hunks.append(Hunk())
        if line.startswith("@@"):
            hunks[-1].anchors += [line[2:].removeprefix(" ")] if line[2:].strip() else []
        elif line.rstrip() == END_OF_FILE:
            hunks[-1].at_end = True
        elif line[:1] in ("", " ", "-", "+"):
            hunks[-1].lines.append((line[:1] or " ", line[1:]))
        else:
            raise ToolError(
                f"Each line must start with @@, a space, - or +. This does not: {line:.200}"
            )
    if not any(sign != " " for hunk in hunks for sign, _ in hunk.lines):
        raise ToolError("The diff changes nothing: it has no line that starts with - or +.")
    if len(hunks) > MAX_HUNKS:
        raise ToolError(f"The diff has over {MAX_HUNKS:,} hunks. Send it in parts.")
    return [hunk for hunk in hunks if hunk.lines]


def patched(stored: str, diff: str) -> str:
    """A line that stays keeps its bytes, and a new one ends as its neighbour does."""
    bom = BOM if stored.startswith(BOM) else ""
    lines = lines_of(stored.removeprefix(bom))
    is_open_ended = bool(lines) and not lines[-1].endswith("\n")
    if is_open_ended:
        lines[-1] += "\r\n" if lines[-1].endswith("\r") else _end_near(lines, len(lines) - 2)
    finder, has_unknown_bytes = LineFinder(lines), valid(stored) != stored
    result: list[str] = []
    done = 0
    for number, hunk in enumerate(parse_hunks(diff), 1):
        position = finder.place_of(hunk, done, number)
        result += lines[done:position]
        line_end = _end_near(lines, position)
        for sign, text in hunk.lines:
            if sign == "+":
                if has_unknown_bytes and UNKNOWN in text:
                    raise ToolError(f"{UNKNOWN} stands for a byte that is not UTF-8. Use Edit.")
                result.append(text + line_end)
                continue
            line_end = _end_near(lines, position)
            if sign == " ":
                result.append(lines[position])
            position += 1
        done = position
    result += lines[done:]
    if is_open_ended and result:
        result[-1] = result[-1].removesuffix(_end_near(result, len(result)))
    return bom + "".join(result)


class LineFinder:
    """Finds runs of a file's lines, in time that grows with the file and not with its square."""

    def __init__(self, stored_lines: list[str]) -> None:
        self._lines = [plain(line).removesuffix("\n") for line in stored_lines]
        self._forms: dict[Callable[[str], str], tuple[str, list[int]]] = {}

    def place_of(self, hunk: Hunk, done: int, number: int) -> int:
        """The index of the hunk's first old line, which is `done` or later."""
        start, is_anchored = done, True
        for anchor in hunk.anchors:
            if (found := self._find([anchor], start)) is not None:
                repeats_it = hunk.old[:1] == [anchor] and self._lines[found + 1 :][:1] != [anchor]
                start = found if repeats_it else found + 1
            elif self._find([anchor], 0) is None:  # else an earlier hunk has passed it
                is_anchored = False
        if not hunk.old and is_anchored:
            return start if hunk.anchors and not hunk.at_end else len(self._lines)
        place = self._find_hunk(hunk, start)
        if place is None and hunk.lines[-1] == (" ", "") and len(hunk.old) > 1:
            hunk.lines.pop()  # a model takes the file's last newline for an empty line
            place = self._find_hunk(hunk, start)
        if place is None:
            raise self._not_found(hunk, number)
        if not is_anchored and (not hunk.old or self._find(hunk.old, place + 1) is not None):
            raise ToolError(
                f"Nothing was changed: the @@ line of hunk {number} is not in the file, and the "
                "hunk fits in several places. Copy that line exactly, or give more context."
            )
        return place

    def _find_hunk(self, hunk: Hunk, start: int) -> int | None:
        last = max(start, len(self._lines) - len(hunk.old))
        return self._find(hunk.old, last if hunk.at_end else start) if hunk.old else start

    def _find(self, wanted: list[str], start: int) -> int | None:
        for form in COMPARISONS:
            if form not in self._forms:
                lines = [form(line) for line in self._lines]
                offsets = list(accumulate((len(line) + 1 for line in lines), initial=0))
                self._forms[form] = "".join(f"\n{line}" for line in lines) + "\n", offsets
            text, offsets = self._forms[form]
            sought = "".join(f"\n{form(line)}" for line in wanted) + "\n"
            if (offset := text.find(sought, offsets[start])) >= 0:
                return bisect_left(offsets, offset)
        return None

    def _not_found(self, hunk: Hunk, number: int) -> ToolError:
        problem = f"Nothing was changed: the lines of hunk {number}"
        if self._find(hunk.old, 0) is not None:
            where = "at the file's end" if hunk.at_end else "after its @@ line and the hunk before"
            return ToolError(f"{problem} are not {where}. Give hunks in order, with no overlap.")
        if nearest := nearest_lines("\n".join(self._lines), "\n".join(hunk.old)):
            return ToolError(
                f"{problem} are not in the file. The nearest, from line {nearest[0]}:\n{nearest[1]}"
            )
        return ToolError(f"{problem} are not in the file. Read it, and copy them exactly.")


def _lines_in(diff: str) -> Iterator[str]:
    lines = diff.replace("\r\n", "\n").rstrip("\n").split("\n") if diff.strip("\n") else []
    return (line for line in lines if line.rstrip() not in WRAPPING)


def _end_near(lines: list[str], index: int) -> str:
    nearest = lines[max(0, min(index, len(lines) - 1))] if lines else ""
    return "\r\n" if nearest.endswith("\r\n") else "\n"
