"""Scores chunks as answers: by their words, by the code around them, and by their own shape."""

import re
from collections import Counter
from collections.abc import Mapping
from itertools import islice

from sayso.toolbox.index.areas import Area
from sayso.toolbox.index.relevance import Term, relevance
from sayso.toolbox.index.store import IndexStore, Scores, StoredChunk
from sayso.toolbox.keywords import identifiers_in

MAX_SCORED_CHARACTERS = 30_000

# What a function gains, as a share of the score of the best chunk that
CALLER_SHARE = 0.33  # names it: a caller often has the words that its helper lacks
INNER_SHARE = 0.25  # it holds, such as a closure

# What code keeps of its score. Most questions are about behaviour, and so about code that decides.
DECLARATION_SHARE = 0.65  # all but a function's body
CONSTRUCTOR_SHARE = 0.7  # it names every field, and does little with them
BRANCH_SHARES = (0.76, 0.84, 0.92, 1.0)  # a function, by how many branches and loops it has
BRANCH = re.compile(r"\n[ \t}]*+(?:if|elif|else if|for|while|switch|match|case|try)\b")
CONSTRUCTORS = ("__init__", "constructor")


def answer_scores(
    store: IndexStore,
    terms: list[Term],
    texts: Mapping[StoredChunk, str],
    shares: Mapping[Area, float],
) -> Scores:
    """The best is 1."""
    identifiers = {
        chunk: Counter(identifiers_in(text[:MAX_SCORED_CHARACTERS]))
        for chunk, text in texts.items()
    }
    by_words = relevance(terms, identifiers)
    by_words = {chunk: score * shares[chunk.area] for chunk, score in by_words.items()}
    functions = [chunk for chunk in texts if chunk.kind == "function"]
    callers = _best_callers({chunk.name for chunk in functions}, by_words, identifiers)
    inner = _best_inner(by_words)
    scores = dict(by_words)
    for chunk in functions:
        gain = INNER_SHARE * inner.get((chunk.path, chunk.symbol), 0.0)
        if chunk.name in callers:  # with namesakes, it may be another that is called
            namesakes = store.count_defining(chunk.name) or 1
            gain += CALLER_SHARE * callers[chunk.name] / namesakes**0.5
        scores[chunk] += gain * min(1.0, shares[chunk.area])
    scores = {chunk: score * _shape_share(chunk, texts[chunk]) for chunk, score in scores.items()}
    best = max(scores.values(), default=0) or 1
    return {chunk: score / best for chunk, score in scores.items()}


def _best_callers(
    names: set[str], scores: Scores, identifiers: Mapping[StoredChunk, Counter[str]]
) -> dict[str, float]:
    best: dict[str, float] = {}
    for caller, score in scores.items():
        for name in names.intersection(identifiers[caller]) - {caller.name}:
            best[name] = max(score, best.get(name, 0.0))
    return best


def _best_inner(scores: Scores) -> dict[tuple[str, str], float]:
    """By the path and the symbol of the definition around it."""
    best: dict[tuple[str, str], float] = {}
    for chunk, score in scores.items():
        around = chunk.path, chunk.symbol.rpartition(".")[0]
        best[around] = max(score, best.get(around, 0.0))
    return best


def _shape_share(chunk: StoredChunk, text: str) -> float:
    if chunk.area != Area.CODE:
        return 1.0
    if chunk.kind != "function":
        return DECLARATION_SHARE
    branches = len(list(islice(BRANCH.finditer(text), len(BRANCH_SHARES) - 1)))
    return BRANCH_SHARES[branches] * (CONSTRUCTOR_SHARE if chunk.name in CONSTRUCTORS else 1.0)
