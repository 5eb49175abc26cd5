"""Finds a guessed number in a small model's reply, where it should have made one more call."""

import re
from collections.abc import Sequence

from sayso.models.guided.grounding import NUMBER, digits_of, text_seen
from sayso.models.guided.history import Exchange

LIST_NUMBER = re.compile(r"(?m)^\s*\d+[.)] ")


def guessed_number(reply: str, exchanges: Sequence[Exchange]) -> str:
    """The first that neither the user nor a tool gave, if any."""
    seen = " ".join(map(text_seen, exchanges))
    known = set(map(digits_of, (*NUMBER.findall(seen), *re.findall(r"\d+", seen))))
    numbers = NUMBER.findall(LIST_NUMBER.sub("", reply))
    return next((number for number in numbers if digits_of(number) not in known), "")
