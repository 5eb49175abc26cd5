"""Finds the @mentions in a prompt, and leaves addresses and pasted code alone."""

import re
from collections.abc import Iterator
from typing import NamedTuple

CODE = re.compile(r"^[ \t]*```.*?(?:^[ \t]*```|\Z)|`[^`\n]*`", re.MULTILINE | re.DOTALL)
MENTION = re.compile(
    r"""(?<![^\s(\[{,;:"'“，、])@(?:
        (?P<quote>["'])(?P<quoted>[^\n]{1,1000}?)(?P=quote)(?P<after>[:\#]L?[\dL-]{1,30})?
        | (?P<bare>(?:\\[ ]|(?![,;]@)[^\s，。、；：？！]){1,1000})
    )""",
    re.VERBOSE,
)
LINES = re.compile(r"(.+?)(?::|#L)(\d{1,9})(?:-L?(\d{1,9})|:\d+)?")
TRAILING = re.compile(r"(?:['’]s|[.,;:!?()\]}>\"'”…*])$")
# After the name and any more decorators: open arguments, or a declaration, a method or a field.
DECORATED = re.compile(
    r"""[\w.]++ (?:\(.*\))? (?:\s+(?:\#|//).*+)? (?:\s+@.*+)*+ (?:
        \(\s*$
        | \s+ (?:(?:async\s+)?def\s+\w+\s*[(\[] | class\s+\w+\s*[:({\[] | class\s+\w+\s+extends)
        | \s+ (?:public|private|protected|export) \s [\w <>\[\],]* [(;{=]
        | [ \t\r]*\n\s* (?:[\w<>\[\]]+[ ])* \w+ (?:\(.*[{:;}]\s*$ | [!?]?:[ ]\w.*;)
    )""",
    re.VERBOSE | re.MULTILINE,
)
LOOK_AHEAD = 400


class Spelling(NamedTuple):
    """One way to read a mention: a name, and the lines that it asks for (0 for all)."""

    name: str
    first: int = 0
    last: int = 0


class Mention(NamedTuple):
    """An `@name` in a prompt, before it is looked up."""

    spellings: tuple[Spelling, ...]  # the longest first: a name may end in a full stop, or in `:1`
    decorates: bool  # it stands before a declaration, so only a file's name makes it a mention


def mentions_in(prompt: str) -> Iterator[Mention]:
    text = CODE.sub(lambda code: "`" * len(code[0]), prompt)
    for found in MENTION.finditer(text):
        if found["quoted"]:
            variants = [found["quoted"] + (found["after"] or "")]
        else:
            variants = _less_punctuation(found["bare"].replace("\\ ", " "))
        spellings = tuple(spelling for typed in variants for spelling in _spellings(typed))
        if spellings:
            start = found.start() + 1
            yield Mention(spellings, bool(DECORATED.match(text, start, start + LOOK_AHEAD)))


def _less_punctuation(typed: str) -> list[str]:
    variants = [typed]
    while len(variants) < 8 and (ending := TRAILING.search(variants[-1])):
        variants.append(variants[-1][: ending.start()])
    return variants


def _spellings(typed: str) -> Iterator[Spelling]:
    if typed == "./" or re.search(r"\w", typed):
        yield Spelling(typed)
        if lines := LINES.fullmatch(typed):
            first, last = sorted(max(1, int(number)) for number in (lines[2], lines[3] or lines[2]))
            yield Spelling(lines[1], first, last)
