"""Scores a chunk against a question's words: BM25, with a definition's name and place apart."""

import math
import os
from collections import Counter
from itertools import filterfalse, pairwise, product
from typing import NamedTuple

from sayso.protocol.text import STOP_WORDS
from sayso.toolbox.index.store import IndexStore, StoredChunk
from sayso.toolbox.index.synonyms import related
from sayso.toolbox.keywords import HUMP, stem, stems_in

MAX_SCORED_CHARACTERS = 30_000

# How many times a word counts in each place, where once in a text of usual length counts 1.
IN_NAME = 1.5
IN_OWNER = 1.0  # the name of its class
IN_PATH = 1.0
SYNONYM = 0.4
SATURATION = 1.5  # BM25's k1
LENGTH_EFFECT = 0.5  # and its b
USUAL_WORDS = 100
# Gains, in shares of the weight of the words that earn them.
WHOLE_NAME = 0.3  # the query has every word of the name
ADJACENT = 0.15  # two words stand together, as they do in the query
# A question about behaviour is answered by a function more often than by a declaration.
KIND_SHARES = {"function": 1.0, "type": 0.8, "value": 0.7, "stub": 0.6, "": 0.7}


class Term(NamedTuple):
    """One word of a query."""

    weight: float  # more for a rarer word
    stems: dict[str, float]  # what counts as the word, and for how much
    words: list[str]  # the same, for the index to look up

    def count_in(self, stems: Counter[str]) -> float:
        return sum(share * stems[each] for each, share in self.stems.items() if each in stems)


def terms_of(store: IndexStore, words: list[str]) -> list[Term]:
    chunks, terms = store.size(), []
    distinct = list({stem(word): word for word in words}.values())
    for place, word in enumerate(distinct):
        spellings, synonyms = related(word)
        synonyms |= _joined(distinct, place)
        holders = store.count(sorted(spellings))
        weight = math.log(1 + (chunks - holders + 0.5) / (holders + 0.5))
        stems = {stem(each): SYNONYM for each in synonyms} | {stem(each): 1 for each in spellings}
        terms.append(Term(weight, stems, sorted(spellings | synonyms)))
    return terms


def _joined(words: list[str], place: int) -> set[str]:
    """What code may make of a word and its neighbour, as in `filename`."""
    return {first + second for first, second in pairwise(words[max(0, place - 1) : place + 2])}


def relevance(terms: list[Term], chunk: StoredChunk, text: str) -> float:
    owner, _, name = chunk.symbol.rpartition(".")
    name_stems = [each for each in stems_in(HUMP.sub(" ", name)) if each not in STOP_WORDS]
    text_stems = stems_in(text[:MAX_SCORED_CHARACTERS])
    length = 1 - LENGTH_EFFECT + LENGTH_EFFECT * len(text_stems) / USUAL_WORDS
    places = (
        (1 / length, Counter(text_stems)),
        (IN_NAME, Counter(stems_in(name))),
        (IN_OWNER, Counter(stems_in(owner))),
        (IN_PATH, Counter(set(stems_in(os.path.splitext(chunk.path)[0])))),
    )
    score = 0.0
    for term in terms:
        count = sum(times * term.count_in(stems) for times, stems in places)
        score += term.weight * count / (count + SATURATION)
    score += WHOLE_NAME * _named(terms, name_stems) + ADJACENT * _adjacent(terms, text_stems)
    return score * KIND_SHARES[chunk.kind]


def _named(terms: list[Term], name: list[str]) -> float:
    """The weight of the terms in the name, by the share of the name that they make up."""
    found = [max((term.stems.get(each, 0), term.weight) for term in terms) for each in name]
    whole = sum(share for share, _ in found) / (len(name) or 1)
    return whole * sum(share * weight for share, weight in found)


def _adjacent(terms: list[Term], text: list[str]) -> float:
    pairs = set(pairwise(filterfalse(STOP_WORDS.__contains__, text)))
    return sum(
        min(first.weight, second.weight)
        for first, second in pairwise(terms)
        if not pairs.isdisjoint(product(first.stems, second.stems))
        or not pairs.isdisjoint(product(second.stems, first.stems))
    )
