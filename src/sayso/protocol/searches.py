"""Tells a search for callers or importers from a ranked one. Both processes need to know."""

import re
from typing import Literal, NamedTuple

MAX_RESULTS = 500
QUESTION = re.compile(
    r"""(?: (?:who|what|which\s+\w+) \s+ (?P<verb>call|import)s?
          | (?:(?:find|list|show)\s+)? (?:all\s+)? (?:the\s+)? (?P<noun>call|import)(?:er)?s
            \s+ (?:of|to)
          | where\s+is (?=\s+\S+\s+(?P<done>call|import)ed) )
        \s+ [`"']? (?P<name>[\w@./$#][\w@./$#:-]*?) (?:\(\))? [`"']?
        (?:\s+(?:called|imported)(?:\s+from)?)? \s*\??""",
    re.VERBOSE | re.IGNORECASE,
)


class ReferenceQuestion(NamedTuple):
    """A query that asks where something is used."""

    relation: Literal["call", "import"]
    name: str


def reference_question(query: str) -> ReferenceQuestion | None:
    if not (found := QUESTION.fullmatch(query.strip())):
        return None
    is_call = (found["verb"] or found["noun"] or found["done"]).lower() == "call"
    return ReferenceQuestion("call" if is_call else "import", found["name"])
