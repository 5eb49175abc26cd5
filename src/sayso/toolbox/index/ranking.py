"""Decides what a query finds: exact symbols first, then exact wording, then the closest words."""

import os
import re
from collections import Counter, defaultdict
from collections.abc import Callable
from itertools import islice

from sayso.protocol.text import STOP_WORDS
from sayso.toolbox.index.excerpts import SearchHit, excerpt
from sayso.toolbox.index.store import IndexStore, StoredChunk
from sayso.toolbox.index.wording import QueryWording
from sayso.toolbox.keywords import keywords, with_synonyms

Readable = Callable[[str], bool]

CANDIDATES = 60
SCORED_SHARE = 0.07  # of all chunks, the most that a query scores,
MIN_SCORED = 1000  # though never fewer than these
MAX_KEYWORDS = 40
HITS_A_FILE = 2  # before every other file has had its turn
NAME = re.compile(r"[^\W\d][\w$]*(?:(?:\.|::)[^\W\d][\w$]*)*")
CODE_LIKE = re.compile(r"_|\w[.:]+\w|[a-z][A-Z]|[A-Z]{2}[a-z]{2}")

# What a match gains, as a share of the best score that words alone earned.
THE_SYMBOL = 20.0  # the query is this symbol
A_SYMBOL = 1.0  # the query names this symbol; shared among its namesakes
NEIGHBOURS = 0.2  # times the scores of the file's next best chunks
TEST_SHARE = 0.6  # what tests keep of their score, unless tests are asked for


def search(store: IndexStore, query: str, readable: Readable, limit: int) -> list[SearchHit]:
    wording = QueryWording(query)
    wanted = keywords(wording.text)[:MAX_KEYWORDS]
    if not wanted:
        return []
    test_share = TEST_SHARE if {"test", "tests"}.isdisjoint(wanted) else 1.0

    def closest(phrases: list[str]) -> dict[StoredChunk, float]:
        matches = store.matching(phrases, _rarest(store, phrases), test_share)
        return dict(islice((match for match in matches if readable(match[0].path)), CANDIDATES))

    scores = _with_neighbours(closest(with_synonyms(wanted)))
    for phrase in wording.phrases:
        scores = dict.fromkeys(closest([phrase]), 0.0) | scores
    if fixed := keywords(wording.template)[:MAX_KEYWORDS]:
        scores = dict.fromkeys(closest(fixed), 0.0) | scores
    named = _named(store, wording.text, readable)
    texts = {entry: store.text_of(entry) for entry in (*scores, *named)}
    for entry, text in texts.items():
        gain = named.get(entry, 0.0) + wording.gain(text)
        scores[entry] = scores.get(entry, 0.0) + gain * (test_share if entry.is_test else 1)
    return [
        excerpt(entry, texts[entry], wanted, at_name=entry in named)
        for entry in _varied(sorted(scores, key=scores.__getitem__, reverse=True))[:limit]
    ]


def definitions(store: IndexStore, name: str, readable: Readable) -> list[StoredChunk]:
    """Where `name`, `Class.name` or `module.name` is defined, in any spelling of `name`."""
    *owners, last = name.replace("::", ".").split(".")
    return [
        entry for entry in store.defining(last) if _lies_in(entry, owners) and readable(entry.path)
    ]


def _lies_in(entry: StoredChunk, owners: list[str]) -> bool:
    module = os.path.splitext(entry.path)[0].split("/")
    around = iter([*module, *entry.symbol.split(".")[:-1]])
    return all(owner in around for owner in owners)  # in this order, with gaps allowed


def _rarest(store: IndexStore, phrases: list[str]) -> list[str]:
    """Scoring is the slow part, and a chunk with only the commonest words would not win."""
    if len(phrases) == 1:
        return phrases
    counts = {phrase: store.count(phrase) for phrase in phrases}
    rarest, scored, most = [], 0, max(MIN_SCORED, SCORED_SHARE * store.size())
    for phrase in sorted(phrases, key=counts.__getitem__):
        if scored < CANDIDATES or scored + counts[phrase] <= most:
            rarest.append(phrase)
            scored += counts[phrase]
    return rarest


def _with_neighbours(matches: dict[StoredChunk, float]) -> dict[StoredChunk, float]:
    """A file that matches in several places is more likely to be about the query."""
    best, by_file = max(matches.values(), default=1.0), defaultdict(list)
    for entry, score in matches.items():
        by_file[entry.path].append(score)
    return {
        entry: (score + NEIGHBOURS * sum(by_file[entry.path][1:3])) / best
        for entry, score in matches.items()
    }


def _named(store: IndexStore, query: str, readable: Readable) -> dict[StoredChunk, float]:
    """The definitions that the query names: as a whole, or by a word that looks like code."""
    names = [name for name in NAME.findall(query) if name.lower() not in STOP_WORDS][:MAX_KEYWORDS]
    whole = {"".join(names), "".join(NAME.findall(query))}  # "get user" is get_user
    found: dict[StoredChunk, float] = {}
    for name in sorted({*whole, *filter(CODE_LIKE.search, names)} - {""}):
        spelt = {entry: _spelling(entry, name) for entry in definitions(store, name, readable)}
        gain = THE_SYMBOL if name in whole else A_SYMBOL / (len(spelt) or 1) ** 0.5
        for entry in sorted(spelt, key=spelt.__getitem__, reverse=True)[:CANDIDATES]:
            found[entry] = max(found.get(entry, 0.0), gain * spelt[entry])
    return found


def _spelling(entry: StoredChunk, name: str) -> float:
    if entry.symbol == name.replace("::", "."):
        return 1.0
    return 0.9 if entry.symbol.rpartition(".")[2] == re.split("[.:]", name)[-1] else 0.5


def _varied(ranked: list[StoredChunk]) -> list[StoredChunk]:
    seen: Counter[str] = Counter()

    def is_surplus(entry: StoredChunk) -> bool:
        seen[entry.path] += 1
        return seen[entry.path] > HITS_A_FILE

    return sorted(ranked, key=is_surplus)
