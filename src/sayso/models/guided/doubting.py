"""Finds signs that a small model replies too soon, with a guess in the place of a call."""

import re
from collections.abc import Sequence

from sayso.models.guided.grounding import NUMBER, digits_of, text_seen
from sayso.models.guided.history import Exchange
from sayso.models.guided.locating import untouched_files

LIST_NUMBER = re.compile(r"(?m)^\s*\d+[.)] ")


def may_be_doubted(exchanges: Sequence[Exchange]) -> bool:
    """A reply from the model's own knowledge, with no tool or file in play, is taken as it is."""
    return bool(untouched_files(exchanges) or any(move.made for move in exchanges[-1].moves))


def doubt_about(reply: str, exchanges: Sequence[Exchange]) -> str:
    """What to tell the model, if anything."""
    if files := untouched_files(exchanges):
        return f"You have done nothing with {files[0]} yet. Call the tool for that."
    seen = " ".join(map(text_seen, exchanges))
    known = set(map(digits_of, (*NUMBER.findall(seen), *re.findall(r"\d+", seen))))
    for number in NUMBER.findall(LIST_NUMBER.sub("", reply)):
        if digits_of(number) not in known:
            return f"No tool gave {number}. Do not guess: call the tool that can tell you."
    return ""
