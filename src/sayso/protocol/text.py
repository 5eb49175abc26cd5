"""Rules about text that both processes follow: what is safe to show, and how much fits."""

import re
from collections.abc import Mapping
from typing import TypeVar

Key = TypeVar("Key")

CHARACTERS_A_TOKEN = 3.5  # an estimate for any model; code runs denser than prose
# Control characters, lone surrogates, and the marks that reorder text on the screen.
UNPRINTABLE = re.compile("[\x00-\x08\x0b-\x1f\x7f-\x9f\u202a-\u202e\u2066-\u2069\ud800-\udfff]")
# English words that say nothing of what a text is about.
STOP_WORDS = frozenset(
    """a about an and any are as at be been but by can could did do does for from had has have how
    i if in into is it its me my no not of on or our please s should so t that the their them then
    there these they this those to us was we were what when where whether which while who why will
    with would you your""".split()  # noqa: SIM905
)


def printable(text: str) -> str:
    """Escape whatever a terminal would act on. Nothing is dropped, so nothing can hide."""
    return UNPRINTABLE.sub(lambda found: ascii(found[0])[1:-1], text)


def fair_shares(sizes: Mapping[Key, int], room: int) -> dict[Key, int]:
    """How much of `room` each part gets. Small parts go whole, and leave the rest to the large."""
    shares: dict[Key, int] = {}
    for key in sorted(sizes, key=sizes.__getitem__):
        shares[key] = min(sizes[key], room // (len(sizes) - len(shares)))
        room -= shares[key]
    return shares
