"""Names the characters that look like others, and so make a name or a text fail to match."""

import os
import unicodedata
from contextlib import suppress
from difflib import get_close_matches
from itertools import islice
from pathlib import Path

from sayso.filesystem.text import valid
from sayso.policy.policy import Policy
from sayso.workspace.call import Call, ToolError

MAX_COMPARED_NAMES = 5000
MAX_NAMED_CHARACTERS = 4
_PLAIN = {
    " ": "\u00a0\u2002\u2003\u2007\u2009\u200a\u202f\u3000",
    "'": "\u2018\u2019",
    '"': "\u201c\u201d",
    "-": "\u2010\u2011\u2012\u2013\u2014\u2212",
    "": "\u00ad\u200b\u200c\u200d\u200e\u200f\u2060\ufeff",
}
_FOLDING = {ord(odd): plain for plain, odd_ones in _PLAIN.items() for odd in odd_ones}


def folded(text: str) -> str:
    """As it looks. Its lines stay where they are."""
    return text if text.isascii() else unicodedata.normalize("NFC", text).translate(_FOLDING)


def odd_characters(text: str, other: str) -> str:
    """The look-alikes that `text` has and `other` lacks, by code and name."""
    odd = [c for c in dict.fromkeys(text) if ord(c) in _FOLDING or unicodedata.combining(c)]
    named = (f"U+{ord(c):04X} ({unicodedata.name(c, '')})" for c in odd if c not in other)
    return ", ".join(islice(named, MAX_NAMED_CHARACTERS))


def refuse_misspelt(call: Call, path: Path) -> None:
    """If a path does not exist and one like it does, fail with that one's name."""
    if os.path.lexists(path) or not (real := _nearest_path(path)):
        return
    if not call.workspace.part(Policy).read_filter(call.caller)(Path(os.path.realpath(real))):
        return
    asked, found = (valid(call.workspace.shown(each)) for each in (path, real))
    message = f"{asked} does not exist. Did you mean {found}?"
    if odd := odd_characters(found, asked):
        message += f" That name has {odd}: {found!a}."
    raise ToolError(message)


def _nearest_path(path: Path) -> Path | None:
    found = next(parent for parent in path.parents if os.path.lexists(parent))
    for part in path.relative_to(found).parts:
        names: dict[str, str] = {}
        with suppress(OSError), os.scandir(found) as entries:
            for entry in islice(entries, MAX_COMPARED_NAMES):
                names[folded(entry.name).casefold()] = entry.name
        wanted = folded(part).casefold()
        close = [wanted] if wanted in names else get_close_matches(wanted, names, 1, cutoff=0.85)
        if not close:
            return None
        found /= part if os.path.lexists(found / part) else names[close[0]]
    return found
