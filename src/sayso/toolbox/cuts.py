"""Cuts text that a model is shown, and keeps the markers of those cuts out of files.

A model that writes back what it saw would replace the real text with its marker.
"""

import re
from collections import Counter
from collections.abc import Callable

from sayso.filesystem.text import BOM, plain
from sayso.redaction.redaction import Redaction
from sayso.workspace.call import Call, ToolError
from sayso.workspace.secrets import Secrets

LINE_CHARACTERS = 2000  # of one line, in a page of Read
LINE_CUT = "[line cut; Grep shows any part of it]"
_CUT_MARKER = re.compile(
    r"""\[(?:
        line\ cut;\ Grep\ shows\ any\ part\ of\ it\]
      | \.\.\.\ [\d,]+\ (?:bytes|characters|lines)\ (?:cut|left\ out)[^\]\n]{0,120}\ \.\.\.\]
      | diff\ cut:\ [\d,]+\ more\ lines\]
      | Cut\.\ Give\ inspect_dom\ a\ selector\.\]
      | Cut\ to\ fit\.\ The\ rest\ is\ in\ the\ file\.\]
      | Left\ out:\ [^\]\n]{1,100}\ bytes\.\]
        # Code can hold a bare [cut], so it counts only as `part_of_line` places it.
      | (?<=.{60}\ \[)cut\]
      | (?<![^\n\t:-]\[)cut\](?=\ .{60})
    )""",
    re.VERBOSE,
)
MAX_WORD = 200  # a longer one may be cut in two
WORD_ENDS = " \t\r\n\"',;"
_BY_FORM = Redaction().text  # it knows no values
_SECRET_MARKER = re.compile(r"\[redacted:[^\]\n]{1,200}\]")


def start_of(text: str, room: int) -> str:
    """It ends between words where it can, since half of a secret would not be redacted."""
    if len(text) <= room:
        return text
    for length in range(room, max(0, room - MAX_WORD), -1):
        if text[length] in WORD_ENDS:
            return text[:length]
    return text[:room]


def end_of(text: str, room: int) -> str:
    """As `start_of`, from the other end."""
    return start_of(text[-room - 1 :][::-1], room)[::-1]


def both_ends(text: str, room: int) -> str:
    if len(text) <= room:
        return text
    start, end = start_of(text, room // 2), end_of(text, room - room // 2)
    return f"{start}\n[... {len(text) - len(start) - len(end):,} characters cut ...]\n{end}"


def part_of_line(
    line: str, column: int, width: int, redact: Callable[[str], str] = _BY_FORM
) -> str:
    """A line, or the `width` characters around `column` with a marker at each end that is cut."""
    if len(line) <= width:
        return line
    # Redacted before the cut, which could halve a secret, or part it from its name.
    far = max(column - LINE_CHARACTERS, 0)
    near = redact(line[far : column + width + LINE_CHARACTERS])
    start = max(len(redact(line[far:column])) - width // 3, 0)
    before = "[cut] " if far or start else ""
    is_to_the_end = start + width >= len(near) and column + width + LINE_CHARACTERS >= len(line)
    return before + near[start : start + width] + ("" if is_to_the_end else " [cut]")


def refuse_lost_text(call: Call, before: str, after: str) -> None:
    """Refuse a file's new text if it was copied from a view with something cut or hidden."""
    refuse_new_markers(call, before, after)
    old_lines = plain(before).removeprefix(BOM).split("\n")
    long_lines = {line for line in old_lines if len(line) > LINE_CHARACTERS}
    if not long_lines:
        return
    new_lines = set(plain(after).removeprefix(BOM).split("\n"))
    added = {line.rstrip() for line in new_lines.difference(old_lines)}
    if any(line[:LINE_CHARACTERS].rstrip() in added for line in long_lines - new_lines):
        raise ToolError(
            f"Nothing was written: a line would end where Read cut it, at {LINE_CHARACTERS:,} "
            "characters, and lose the rest. Use Edit on just the text that must change."
        )


def refuse_new_markers(call: Call, before: str, after: str) -> None:
    """Markers that the file holds already are its own text, and may stay."""
    if secrets := _added(_SECRET_MARKER, before, after):
        call.workspace.part(Secrets).redactor.current().refuse_markers(" ".join(secrets))
    if cuts := _added(_CUT_MARKER, before, after):
        raise ToolError(
            f"Nothing was written: {cuts[0]} marks text that was cut from what you were shown, "
            "and is not in the file. Use Edit on the text before or after it, and leave it out."
        )


def _added(marker: re.Pattern[str], before: str, after: str) -> list[str]:
    found = Counter(marker.findall(after))
    return list(found - Counter(marker.findall(before))) if found else []
