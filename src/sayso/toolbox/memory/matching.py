"""Finds the entries of memory that share words with a prompt or a query."""

from collections import Counter

from sayso.toolbox.keywords import keywords, stem, stems_in

MAX_KEYWORDS = 200


def bearing_on(words: str, entries: list[str], least: int = 1) -> list[str]:
    """The entries with at least so many of the words, the best first. Rare words count most."""
    stems = set(map(stem, keywords(words)[:MAX_KEYWORDS]))
    shared = {entry: stems.intersection(stems_in(entry)) for entry in entries}
    spread = Counter(word for each in shared.values() for word in each)
    found = [entry for entry in shared if len(shared[entry]) >= least]
    return sorted(found, key=lambda entry: -sum(1 / spread[word] for word in shared[entry]))


def search(query: str, entries: list[str]) -> list[str]:
    """Those that hold the query's very letters come first, so part of a word is found too."""
    holding = [entry for entry in entries if query.strip().lower() in entry.lower()]
    return list(dict.fromkeys([*holding, *bearing_on(query, entries)]))
