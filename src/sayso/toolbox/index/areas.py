"""Tells a project's code from its tests, docs, examples and change log, by a file's path."""

import re
from enum import IntEnum

from sayso.toolbox.index.chunks import PROSE


class Area(IntEnum):
    """What a file is for."""

    CODE = 0
    TESTS = 1
    DOCS = 2
    EXAMPLES = 3
    HISTORY = 4


PATHS = {  # the first that matches
    Area.TESTS: re.compile(r"(?:^|[/_.-])(?:tests?|specs?|testdata|conftest)[/_.-]|Tests?\."),
    Area.HISTORY: re.compile(r"(?i)(?:^|/)(?:change(?:s|log)|history|news)(?:\.(?:md|rst|txt))?$"),
    Area.EXAMPLES: re.compile(r"(?i)(?:^|/)_?(?:examples|samples|demos|bench(?:es|marks)|vendor)/"),
}
# What a file keeps of its score, unless the query has one of the words that ask for it.
SHARES = {Area.CODE: 1.0, Area.TESTS: 0.38, Area.DOCS: 0.38, Area.EXAMPLES: 0.45, Area.HISTORY: 0.2}
ASKED_FOR_BY = {
    Area.TESTS: {"test", "tests", "tested"},
    Area.DOCS: {"docs", "documentation", "documented", "readme", "guide", "tutorial"},
    Area.EXAMPLES: {"example", "examples", "benchmark", "benchmarks", "demo"},
    Area.HISTORY: {"changelog"},
}
ASKED_SHARE = 1.3


def area_of(path: str) -> Area:
    otherwise = Area.DOCS if path.lower().endswith(PROSE) else Area.CODE
    return next((area for area, pattern in PATHS.items() if pattern.search(path)), otherwise)


def shares_for(words: list[str]) -> dict[Area, float]:
    asked = [area for area, asking in ASKED_FOR_BY.items() if not asking.isdisjoint(words)]
    return SHARES | dict.fromkeys(asked, ASKED_SHARE)
