"""Turns the code that a model wrote for a region into one exact edit of the file."""

import re
from collections.abc import Sequence
from difflib import SequenceMatcher

from sayso.models.guided.regions import indent_of

OPENING_FENCE = re.compile(r"(?m)^[ \t]*(`{3,})[^`\n]*\n")
NAME = re.compile(r"\b[^\W\d]\w*")


def fenced(text: str, language: str = "") -> str:
    longest = max(map(len, re.findall(r"`+", text)), default=0)
    fence = "`" * max(3, longest + 1)
    return f"{fence}{language}\n{text}\n{fence}"


def code_in(reply: str, may_hold_fences: bool) -> list[str] | None:
    """The lines of the first fenced block, or None if none is whole."""
    if not (opening := OPENING_FENCE.search(reply)):
        return None
    rest = reply[opening.end() :]
    closings = list(re.finditer(rf"(?m)^[ \t]*{opening[1]}[ \t]*$", rest))
    if not closings:
        return None
    return rest[: closings[-1 if may_hold_fences else 0].start()].splitlines()


def trimmed(lines: Sequence[str], region: range) -> range:
    """Without the blank lines at its ends."""
    written = [number for number in region if lines[number].strip()]
    return range(written[0], written[-1] + 1) if written else region


def spliced(lines: Sequence[str], region: range, code: Sequence[str]) -> list[str]:
    """The file with `code` in the region's place, indented as the region was."""
    kept = trimmed(code, range(len(code)))
    code = code[kept.start : kept.stop]
    if region and code:
        old, new = indent_of(lines[region.start]), indent_of(code[0])
        if old != new and all(line.startswith(new) for line in code if line.strip()):
            code = [old + line.removeprefix(new) if line.strip() else line for line in code]
    return [*lines[: region.start], *code, *lines[region.stop :]]


def defined_by(line: str) -> set[str]:
    """What a line defines stands before its parameters or its value, among its keywords."""
    return set(NAME.findall(re.split(r"[(=:{]", line)[0]))


def renamed_throughout(
    old: Sequence[str], region: range, new: list[str], request: str
) -> list[str]:
    """If the change only renames what the region defines, the rest of the file follows it."""
    if not region or len(old) != len(new):
        return new
    before, after = defined_by(old[region.start]), defined_by(new[region.start])
    match list(before - after), list(after - before):
        case [gone], [come] if {gone, come} <= set(NAME.findall(request)):
            return [re.sub(rf"\b{gone}\b", come, line) for line in new]
    return new


def lost_lines(old: Sequence[str], new: Sequence[str]) -> list[str]:
    """Those that are gone with nothing in their place."""
    changes = SequenceMatcher(None, old, new, autojunk=False).get_opcodes()
    lost = (old[start + stop - begin : end] for _, start, end, begin, stop in changes)
    return [line for lines in lost for line in lines if line.strip()]


def smallest_edit(old: Sequence[str], new: Sequence[str]) -> tuple[str, str]:
    """The text to replace, which occurs once, and the text to put in its place."""
    shortest = min(len(old), len(new))
    before = next((n for n in range(shortest) if old[n] != new[n]), shortest)
    most = shortest - before
    after = next((n for n in range(most) if old[-1 - n] != new[-1 - n]), most)
    whole, reach = "\n".join(old), 0
    while True:
        start, stop = max(before - reach, 0), max(after - reach, 0)
        taken, put = old[start : len(old) - stop], new[start : len(new) - stop]
        text = "\n".join(taken)
        is_unique = text and whole.find(text) == whole.rfind(text)
        if (put and is_unique) or not (start or stop):
            return text, "\n".join(put)
        reach = 2 * reach + 1
