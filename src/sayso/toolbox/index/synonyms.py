"""What people say, and what code often says instead."""

from functools import cache

from sayso.toolbox.keywords import stem

# Each group is one word, spelt in several ways.
SPELLINGS = """
    address addr, application app, argument arg, asynchronous async, attribute attr,
    authentication authenticate authorization auth, boolean bool, buffer buf, calculate calc,
    certificate cert, character char, colour color, command cmd, configuration config conf cfg,
    connection conn, context ctx, current cur, database db, definition def, destination dest dst,
    dictionary dict, directory dir, document doc, environment env, error err, exception exc,
    execute exec, expression expr, extension ext, format fmt, function func fn, generate gen,
    identifier id, image img, index idx, information info, initialize initialise init, integer int,
    length len, library lib, maximum max, message msg, minimum min, number num, object obj,
    option opt, package pkg, parameter param, password passwd pwd, position pos, previous prev,
    reference ref, repository repo, request req, response resp res, separator sep, source src,
    specification spec, string str, synchronous sync, temporary temp tmp, utility util,
    value val, variable var, normalize normalise, serialize serialise, parse parser, route router,
    handle handler, write written writer, read reader, build built builder, send sent,
    child children, find found, choose chosen, hide hidden, run ran, catch caught, throw thrown
"""
# Each group is several words with nearly one meaning.
MEANINGS = """
    delete remove drop strip discard, folder directory, settings config option, login auth,
    create make build new generate, find lookup search resolve locate, get fetch retrieve,
    check validate verify ensure, convert turn transform cast, choose select pick decide determine,
    run execute invoke call, start begin launch, stop abort cancel halt terminate,
    show print display render, write save store, read load, compute calculate, size length,
    raise throw, error exception failure, reject refuse deny, join merge combine concat,
    split separate, add append insert register, change update modify, ask prompt, big large,
    limit max, copy clone duplicate, hide mask redact, serialize encode dump marshal,
    deserialize decode unmarshal, close shutdown, wait sleep delay, retry attempt, sort order,
    guess infer detect, clean normalize sanitize, compare equal, parallel concurrent
"""


def related(word: str) -> tuple[frozenset[str], frozenset[str]]:
    """The word's spellings, itself among them, and the other words that mean nearly the same."""
    spellings = _sharing_a_group(SPELLINGS, word) | {word}
    return spellings, _sharing_a_group(MEANINGS, word) - spellings


def _sharing_a_group(groups: str, word: str) -> frozenset[str]:
    return _by_stem(groups).get(stem(word), frozenset())


@cache
def _by_stem(groups: str) -> dict[str, frozenset[str]]:
    found: dict[str, frozenset[str]] = {}
    for words in map(str.split, groups.split(",")):
        for word in words:
            found[stem(word)] = found.get(stem(word), frozenset()).union(words)
    return found
