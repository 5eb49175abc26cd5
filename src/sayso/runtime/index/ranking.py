"""Decides what a query finds: exact symbols first, then exact wording, then the closest words."""

import os
import re
from collections import Counter, defaultdict
from collections.abc import Callable
from itertools import islice, pairwise

from sayso.runtime.index.excerpts import Hit, excerpt
from sayso.runtime.index.store import Entry, Store
from sayso.runtime.words import FILLER, keywords, words_in

Readable = Callable[[str], bool]

CANDIDATES = 80
MAX_KEYWORDS = 40
HITS_A_FILE = 2  # before every other file has had its turn
NAME = re.compile(r"[^\W\d][\w$]*(?:(?:\.|::)[^\W\d][\w$]*)*")
CODE_LIKE = re.compile(r"_|\w[.:]+\w|[a-z][A-Z]|[A-Z]{2}[a-z]{2}")
TESTS = re.compile(r"(?:^|[/_.-])(?:tests?|specs?|testdata|vendor)[/_.-]|Tests?\.")

# What a match gains, as a share of the best score that words alone earned.
THE_SYMBOL = 8.0  # the query is this symbol
THE_WORDING = 4.0  # the query stands here word for word
A_SYMBOL = 2.0  # times the share of the query that this symbol makes up
WORD_ORDER = 1.5  # times the share of the query's word pairs that stand here
NEIGHBOURS = 0.15  # times the scores of the file's next best chunks
TEST_SHARE = 0.6  # what tests keep of their score, unless tests are asked for


def search(store: Store, query: str, readable: Readable, limit: int) -> list[Hit]:
    wanted = keywords(query)[:MAX_KEYWORDS]
    if not wanted:
        return []
    wording = re.findall(r"[^\W_]+", query.lower())
    scores = _closest(store, wanted, readable)
    _add_neighbours(scores)
    if len(wording) > 1:
        for entry in _closest(store, [" ".join(wording)], readable):
            scores.setdefault(entry, 0.0)
    named = _named(store, query, readable)
    texts = {entry: store.text_of(entry) for entry in (*scores, *named)}
    for entry, text in texts.items():
        scores[entry] = scores.get(entry, 0.0) + named.get(entry, 0.0) + _wording(query, text)
        if TESTS.search(entry.path) and not {"test", "tests"} & set(wanted):
            scores[entry] *= TEST_SHARE
    return [
        excerpt(entry, texts[entry], wanted, at_name=entry in named)
        for entry in _varied(sorted(scores, key=scores.__getitem__, reverse=True))[:limit]
    ]


def definitions(store: Store, name: str, readable: Readable) -> list[Entry]:
    """Where `name`, `Class.name` or `module.name` is defined, in any spelling of `name`."""
    *owners, last = name.replace("::", ".").split(".")
    return [
        entry for entry in store.defining(last) if _lies_in(entry, owners) and readable(entry.path)
    ]


def _lies_in(entry: Entry, owners: list[str]) -> bool:
    module = os.path.splitext(entry.path)[0].split("/")
    around = iter([*module, *entry.symbol.split(".")[:-1]])
    return all(owner in around for owner in owners)  # in this order, with gaps allowed


def _closest(store: Store, phrases: list[str], readable: Readable) -> dict[Entry, float]:
    allowed = (match for match in store.matching(phrases) if readable(match[0].path))
    found = dict(islice(allowed, CANDIDATES))
    best = max(found.values(), default=1.0)
    return {entry: score / best for entry, score in found.items()}


def _add_neighbours(scores: dict[Entry, float]) -> None:
    """A file that matches in several places is more likely to be about the query."""
    by_file = defaultdict(list)
    for entry, score in scores.items():
        by_file[entry.path].append(score)
    for entry in scores:
        scores[entry] += NEIGHBOURS * sum(by_file[entry.path][1:3])


def _named(store: Store, query: str, readable: Readable) -> dict[Entry, float]:
    """The definitions that the query names: as a whole, or by a word that looks like code."""
    names = [name for name in NAME.findall(query) if name.lower() not in FILLER][:MAX_KEYWORDS]
    gains = {name: A_SYMBOL / len(names) for name in names if CODE_LIKE.search(name)}
    gains["".join(names)] = gains["".join(NAME.findall(query))] = THE_SYMBOL
    found: dict[Entry, float] = {}
    for name, gain in gains.items():
        spelt = {entry: _spelling(entry, name) for entry in definitions(store, name, readable)}
        for entry in sorted(spelt, key=spelt.__getitem__, reverse=True)[:CANDIDATES]:
            found[entry] = max(found.get(entry, 0.0), gain * spelt[entry])
    return found


def _spelling(entry: Entry, name: str) -> float:
    if entry.symbol == name.replace("::", "."):
        return 1.0
    return 0.9 if entry.symbol.rpartition(".")[2] == re.split("[.:]", name)[-1] else 0.75


def _wording(query: str, text: str) -> float:
    """An error message matches its source pair by pair, though its values are filled in."""
    words, held = words_in(query.lower()), f" {' '.join(words_in(text.lower()))} "
    if len(words) < 2:
        return 0.0
    if f" {' '.join(words)} " in held and (len(words) > 2 or query.strip() in text):
        return THE_WORDING
    pairs = sum(f" {first} {second} " in held for first, second in pairwise(words))
    return WORD_ORDER * (pairs / (len(words) - 1)) ** 2


def _varied(ranked: list[Entry]) -> list[Entry]:
    seen: Counter[str] = Counter()

    def is_surplus(entry: Entry) -> bool:
        seen[entry.path] += 1
        return seen[entry.path] > HITS_A_FILE

    return sorted(ranked, key=is_surplus)
