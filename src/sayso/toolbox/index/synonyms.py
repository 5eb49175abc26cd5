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
    child children, find found, choose chosen, hide hidden, run ran, catch caught, throw thrown,
    allocate alloc, compare comparison cmp, equal eq, iterate iterator iter, column col,
    header hdr, signature sig, regex regexp, remove rm, delete del, receive recv, manager mgr,
    administrator admin, permission perm, statement stmt, transaction tx txn, pointer ptr,
    millisecond ms millis, second sec, language lang, count cnt, average avg, button btn,
    literal lit, operator operation op, property prop, element elem, description desc,
    verify verification, resolve resolution, expand expansion, validate valid, index indices,
    split splitter, load loader, match matcher, wrap wrapper, format formatter, encode encoder,
    decode decoder, render renderer, compile compiler, log logger, listen listener, bind bound,
    break broken, begin began, hold held, keep kept, lose lost, show shown, draw drawn,
    freeze frozen, leaf leaves, analyze analyse, behavior behaviour, recognize recognise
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
    guess infer detect, clean normalize sanitize, compare equal, parallel concurrent,
    reply respond response answer, complain warn, forbid block prevent disallow deny,
    allow permit accept, skip ignore omit exclude, trim strip, shorten truncate crop cut,
    pad fill, blank empty, space whitespace, replace substitute, escape quote, break split divide,
    walk visit traverse iterate, loop cycle circular, duplicate repeat twice, unique distinct,
    reset clear, free release dispose, cleanup teardown, setup initialize, restore recover,
    undo revert rollback, cache memoize reuse, expire stale ttl, timeout deadline, duration elapsed,
    time date timestamp, secret sensitive password credential, hash digest checksum,
    compress gzip deflate zip, domain host, url uri link, folder path, template view,
    argument parameter, option flag, field attribute property, item element entry, list array slice,
    dictionary map, text string, type kind, hook callback listener, emit dispatch trigger fire,
    task job, lock mutex, random shuffle, parse tokenize, extract pull, collect gather,
    count number, missing required, invalid bad wrong malformed, similar suggest,
    old previous legacy, exit quit, crash panic, enable activate, disable deactivate,
    terminal console tty, width wide narrow, draw render, disk file, upload multipart,
    inherit parent ancestor
"""
# Words with which a question is framed. They say little of its subject, however rare in code.
VAGUE = """
    after all also another apply before between both come decide down each end every get give go
    happen just keep let like look make many more most much need once one only other out over own
    put same see several some still such take tell than thing through too turn two under up use
    way without work
"""


def is_vague(word: str) -> bool:
    return bool(_sharing_a_group(VAGUE, word))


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
