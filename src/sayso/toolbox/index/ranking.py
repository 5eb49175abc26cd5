"""Decides what a query finds: exact symbols first, then exact wording, then the closest words."""

import re
from collections import Counter
from itertools import islice

from sayso.protocol.text import STOP_WORDS
from sayso.toolbox.index.areas import shares_for
from sayso.toolbox.index.evidence import answer_scores
from sayso.toolbox.index.excerpts import Redact, SearchHit, excerpt
from sayso.toolbox.index.relevance import terms_of
from sayso.toolbox.index.store import IndexStore, Scores, StoredChunk
from sayso.toolbox.index.symbols import IN_FILE, PathFilter, definitions, last_part
from sayso.toolbox.index.wording import CODE_LIKE, QueryWording
from sayso.toolbox.keywords import keywords

CANDIDATES = 60
SCORED_SHARE = 0.07  # of all chunks, the most that a query scores,
MIN_SCORED = 2000  # though never fewer than these
MAX_KEYWORDS = 40
NAME = re.compile(r"[^\W\d][\w$]*(?:(?:\.|::)[^\W\d][\w$]*)*")

# What a match gains, as a share of the best score that words alone earned.
THE_SYMBOL = 20.0  # the query is this symbol
A_SYMBOL = 0.5  # the query names this symbol; shared among its namesakes
DECLARATIONS = 3  # of the best hits, so many pass their score on to the functions that use them,
MAX_USERS = 6  # if there are no more than these
USER_SHARE = 0.9  # of the declaration's score,
OWN_SHARE = 0.5  # and of the function's own
STUB_SHARE = 0.4  # what a stub keeps of the gain for its name
SAME_FILE_SHARE = 0.95  # what a hit keeps for each better one in its file


def search(
    store: IndexStore, query: str, readable: PathFilter, limit: int, redact: Redact
) -> list[SearchHit]:
    wording = QueryWording(query)
    wanted = keywords(wording.text)[:MAX_KEYWORDS]
    if not wanted:
        return []
    shares, terms = shares_for(wanted), terms_of(store, wanted)

    def closest(phrases: list[str]) -> list[StoredChunk]:
        matches = store.matching(phrases, _rarest(store, phrases), shares)
        return list(islice((chunk for chunk in matches if readable(chunk.path)), CANDIDATES))

    named = _named(store, wording.text, readable)
    lookups = [[word for term in terms for word in term.words], *wording.lookups()]
    candidates = [*named, *(chunk for phrases in lookups for chunk in closest(phrases))]
    texts = {chunk: store.text_of(chunk) for chunk in dict.fromkeys(candidates)}
    scores = answer_scores(store, terms, texts, shares)
    for chunk, text in texts.items():
        share = shares[chunk.area]  # tests and docs quote a message whole, so it cuts that twice
        scores[chunk] += share * (named.get(chunk, 0.0) + share * wording.gain(text))
    # A message or an error class is declared in one place, and the question is about another.
    for declared in _declarations(scores, skipping=named):
        users = [user for user in closest([declared.name]) if _may_use(user, declared)]
        for user in users if len(users) <= MAX_USERS else ():
            text = texts.setdefault(user, store.text_of(user))
            if declared.name in text:
                own = scores.get(user, 0.0)
                scores[user] = max(own, USER_SHARE * scores[declared] + OWN_SHARE * own)
    return [
        excerpt(chunk, texts[chunk], wanted, at_name=chunk in named, redact=redact)
        for chunk in _varied(scores)[:limit]
    ]


def _declarations(scores: Scores, skipping: Scores) -> list[StoredChunk]:
    best = _best_first(scores)[:DECLARATIONS]
    return [chunk for chunk in best if chunk.kind in ("value", "type") and chunk not in skipping]


def _may_use(user: StoredChunk, declared: StoredChunk) -> bool:
    is_member = user.symbol.startswith(f"{declared.symbol}.")
    return user.kind == "function" and user.area == declared.area and not is_member


def _rarest(store: IndexStore, phrases: list[str]) -> list[str]:
    """Scoring is the slow part, and a chunk with only the commonest words would not win."""
    if len(phrases) == 1:
        return phrases
    counts = {phrase: store.count([phrase]) for phrase in phrases}
    rarest, scored, most = [], 0, max(MIN_SCORED, SCORED_SHARE * store.size())
    for phrase in sorted(counts, key=counts.__getitem__):
        if scored < CANDIDATES or scored + counts[phrase] <= most:
            rarest.append(phrase)
            scored += counts[phrase]
    return rarest


def _named(store: IndexStore, query: str, readable: PathFilter) -> Scores:
    """The definitions that the query names: as a whole, or by a word that looks like code."""
    names = [name for name in NAME.findall(query) if name.lower() not in STOP_WORDS][:MAX_KEYWORDS]
    whole = {"".join(names), "".join(NAME.findall(query))}  # "get user" is get_user
    if IN_FILE.fullmatch(query.strip()):
        whole = {query.strip()}
    found: Scores = {}
    for name in sorted({*whole, *filter(CODE_LIKE.search, names)} - {""}):
        fits = {chunk: _fit(chunk, name) for chunk in definitions(store, name, readable)}
        gain = THE_SYMBOL if name in whole else A_SYMBOL / (len(fits) or 1) ** 0.5
        for chunk in _best_first(fits)[:CANDIDATES]:
            found[chunk] = max(found.get(chunk, 0.0), gain * fits[chunk])
    return found


def _fit(chunk: StoredChunk, name: str) -> float:
    """1 for a body that is spelt just as the name is."""
    share = STUB_SHARE if chunk.kind == "stub" else 1.0
    if chunk.symbol == name.replace("::", "."):
        return share
    return share * (0.9 if chunk.name == last_part(name) else 0.3)


def _varied(scores: Scores) -> list[StoredChunk]:
    """Best first, with one hit for a definition and its stubs, and other files given a turn."""
    in_file: Counter[str] = Counter()
    seen: set[tuple[str, str]] = set()
    varied: Scores = {}
    for chunk in _best_first(scores):
        is_repeat = chunk.kind in ("stub", "") and (chunk.path, chunk.symbol) in seen
        if not (is_repeat and chunk.symbol):
            varied[chunk] = scores[chunk] * SAME_FILE_SHARE ** in_file[chunk.path]
            in_file[chunk.path] += 1
        seen.add((chunk.path, chunk.symbol))
    return _best_first(varied)


def _best_first(scores: Scores) -> list[StoredChunk]:
    return sorted(scores, key=scores.__getitem__, reverse=True)
