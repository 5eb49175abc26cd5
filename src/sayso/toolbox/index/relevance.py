"""Scores chunks by a question's words: BM25, with a definition's name and place apart."""

import math
import os
from collections import Counter, defaultdict
from collections.abc import Mapping
from itertools import pairwise
from typing import NamedTuple

from sayso.protocol.text import STOP_WORDS
from sayso.toolbox.index.store import IndexStore, Scores, StoredChunk
from sayso.toolbox.index.synonyms import is_vague, related
from sayso.toolbox.keywords import identifiers_in, stem, stems_of

# How many times a word counts in each place, where once in a text of usual length counts 1.
IN_NAME = 1.5
IN_OWNER = 2.5  # the name of its class, which a method's text seldom repeats
IN_PATH = 1.5
# What a word counts for in place of the query's own.
SYNONYM = 0.4
ABBREVIATION = 0.2  # any start of the word, such as `prio` for priority
MIN_ABBREVIATION_LETTERS = 3
SATURATION = 1.5  # BM25's k1
LENGTH_EFFECT = 0.75  # and its b
USUAL_IDENTIFIERS = 75
# Under 1, since the rarest word of a question is often one that its answer does not use.
RARITY_EXPONENT = 0.65
VAGUE_SHARE = 0.5


class Term(NamedTuple):
    """One word of a query."""

    weight: float  # more for a rarer word
    words: list[str]  # its spellings and synonyms, for the index to look up
    stems: dict[str, float]  # all that counts as the word, and for how much


def terms_of(store: IndexStore, words: list[str]) -> list[Term]:
    chunks, terms = store.size(), []
    distinct = list({stem(word): word for word in words}.values())
    for place, word in enumerate(distinct):
        spellings, synonyms = related(word)
        holders = store.count(sorted(spellings))
        rarity = math.log(1 + (chunks - holders + 0.5) / (holders + 0.5))
        weight = rarity**RARITY_EXPONENT * (VAGUE_SHARE if is_vague(word) else 1)
        spellings |= _joined(distinct, place)
        starts = {word[:end] for end in range(MIN_ABBREVIATION_LETTERS, len(word))} - STOP_WORDS
        forms = ((starts, ABBREVIATION), (synonyms, SYNONYM), (spellings, 1.0))
        stems = {stem(each): share for group, share in forms for each in group}
        terms.append(Term(weight, sorted(spellings | synonyms), stems))
    return terms


def _joined(words: list[str], place: int) -> set[str]:
    """What code may make of a word and its neighbour, as in `filename`."""
    return {first + second for first, second in pairwise(words[max(0, place - 1) : place + 2])}


def relevance(terms: list[Term], identifiers: Mapping[StoredChunk, Counter[str]]) -> Scores:
    """For each chunk, given how often its text has each identifier."""
    labels = {chunk: _labels(chunk) for chunk in identifiers}
    meanings = _meanings(terms, set().union(*identifiers.values(), *labels.values()))
    scores = {}
    for chunk, in_text in identifiers.items():
        length = 1 - LENGTH_EFFECT + LENGTH_EFFECT * in_text.total() / USUAL_IDENTIFIERS
        in_labels, counts = labels[chunk], [0.0] * len(terms)
        for identifier in sorted(meanings.keys() & {*in_text, *in_labels}):
            times = in_text[identifier] / length + in_labels.get(identifier, 0)
            for place, share in meanings[identifier]:
                counts[place] += share * times
        scores[chunk] = sum(
            term.weight * count / (count + SATURATION)
            for term, count in zip(terms, counts, strict=True)
        )
    return scores


def _labels(chunk: StoredChunk) -> dict[str, float]:
    """The identifiers that say what and where it is, and how many times each counts."""
    owner, _, name = chunk.symbol.rpartition(".")
    labels: defaultdict[str, float] = defaultdict(float)
    path = os.path.splitext(chunk.path)[0]
    for text, times in ((name, IN_NAME), (owner, IN_OWNER), (path, IN_PATH)):
        for identifier in set(identifiers_in(text)):
            labels[identifier] += times
    return labels


def _meanings(terms: list[Term], identifiers: set[str]) -> dict[str, list[tuple[int, float]]]:
    """Those that hold a term, each with the places of its terms and what it counts for."""
    by_stem = defaultdict(list)
    for place, term in enumerate(terms):
        for each, share in term.stems.items():
            by_stem[each].append((place, share))
    known = by_stem.keys()
    return {
        identifier: [meaning for each in stems_of(identifier) for meaning in by_stem.get(each, ())]
        for identifier in identifiers
        if not known.isdisjoint(stems_of(identifier))
    }
