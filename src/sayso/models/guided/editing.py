"""Asks a small model for the new text of a file, apart from the loop, and as code."""

import re
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from pathlib import PurePosixPath

from sayso.events import Notice, Waiting, ignore
from sayso.models.guided.client import NO_THINKING, Asker, ChatLine, GuidedQuestion
from sayso.models.guided.regions import ranked, regions_of
from sayso.models.guided.splicing import (
    code_in,
    defined_by,
    fenced,
    lost_lines,
    renamed_throughout,
    spliced,
    trimmed,
)
from sayso.syntax import cause_of, parse_error

REGION_ROOM = 1200  # characters; a file of no more is written whole
NEW_TOKENS = 600  # beyond those of the text that is replaced
MAX_TRIES = 3
MAX_LOST_LINES = 3
RETRY_TEMPERATURE = 0.6
BLOCK_END = "\n```\n\n"
FIXED = (
    ChatLine(
        "system",
        "You edit files. Make the change that is asked for, and no other. "
        f"Reply with one code block and no other words. {NO_THINKING}",
    ),
)


@dataclass(frozen=True)
class EditWish:
    """What is to be done to one file."""

    path: str
    lines: Sequence[str]  # none, for a new file
    request: str
    evidence: str  # what has been seen that bears on it, such as a failing test's output
    varied: bool  # it was tried before, so the likeliest text is not wanted again


async def rewritten(asker: Asker, wish: EditWish) -> list[str] | None:
    """The file's new lines, or None if no try gave a change that can be saved."""
    regions = _regions(wish)
    region, complaint, varied = next(regions), list[ChatLine](), wish.varied
    for _ in range(MAX_TRIES):
        asker.emit(Waiting(f"Writing {wish.path}"))
        old = wish.lines[region.start : region.stop]
        text = "\n".join(old)
        lines = [ChatLine("user", _question(wish, region, text)), *complaint]
        answer, code = await _ask_for_code(asker, wish.path, lines, text, varied)
        new = spliced(wish.lines, region, code or [])
        if code is None:
            fault = "it is not one whole code block"
        elif list(filter(None, new)) == list(filter(None, wish.lines)):
            # The fault may lie elsewhere. If it were pressed, it would change what is right.
            if not (following := next(regions, None)):
                return None
            region, complaint = following, []
            continue
        elif not (fault := _loss(old, code, wish.evidence) or _syntax_fault(wish, new)):
            return renamed_throughout(wish.lines, region, new, wish.request)
        asker.emit(Notice(f"A new text of {wish.path} was not saved: {fault}."))
        again = ChatLine("user", f"That cannot be saved: {fault}. Do the task again.")
        complaint, varied = [ChatLine("assistant", answer), again], True
    return None


async def _ask_for_code(
    asker: Asker, path: str, lines: Sequence[ChatLine], old: str, varied: bool
) -> tuple[str, list[str] | None]:
    """The reply, and the code in it."""
    may_hold_fences = "```" in old or path.endswith(".md")
    question = GuidedQuestion(
        FIXED,
        lines,
        max_tokens=len(old) // 2 + NEW_TOKENS,
        temperature=RETRY_TEMPERATURE if varied else 0,
        stop="" if may_hold_fences else BLOCK_END,  # or it may go on to other versions
    )
    reply = await asker.ask(question, ignore)
    text = reply.text + (question.stop if reply.ending != "length" else "")
    return reply.text, code_in(text, may_hold_fences)


def _regions(wish: EditWish) -> Iterator[range]:
    """The likeliest first."""
    regions = list(regions_of(wish.lines, REGION_ROOM))
    if len(regions) > 1:
        called = set(re.findall(r"\w+(?=\()", wish.evidence))  # by a failing test, say
        regions = ranked(wish.lines, regions, wish.request)
        regions.sort(key=lambda region: not called & defined_by(wish.lines[region.start]))
    return (trimmed(wish.lines, region) for region in regions)


def _question(wish: EditWish, region: range, old: str) -> str:
    code = fenced(old, PurePosixPath(wish.path).suffix.lstrip("."))
    if not wish.lines:
        shown, wanted = "", f"Give the text that {wish.path} is to hold."
    elif region == trimmed(wish.lines, range(len(wish.lines))):
        shown, wanted = f"{wish.path}:\n{code}", f"Write all of {wish.path} again, with the change."
    else:
        shown = f"A part of {wish.path}:\n{code}"
        wanted = "Write all of that part again, with the change."
    return "\n\n".join(filter(None, (wish.evidence, shown, f"Task: {wish.request}", wanted)))


def _loss(old: Sequence[str], code: Sequence[str], evidence: str) -> str:
    """A model that writes only the lines that it changed does not mean the others to go."""
    written = set(filter(None, code))
    if old and written.isdisjoint(old) and len(written & set(evidence.split("\n"))) > 1:
        return "it is the text of another file"
    lost, is_deletion = lost_lines(old, code), set(code) <= set(old)
    if len(lost) > max(MAX_LOST_LINES, len(old) // 3) and not is_deletion:
        return f"it leaves out {len(lost)} lines"
    return ""


def _syntax_fault(wish: EditWish, new: Sequence[str]) -> str:
    """A file that did not parse before, such as JSON with comments, is not judged."""
    before, after = (
        parse_error(PurePosixPath(wish.path), "\n".join(lines).encode(errors="replace"))
        for lines in (wish.lines, new)
    )
    return f"it does not parse ({cause_of(after)})" if after and not (wish.lines and before) else ""
