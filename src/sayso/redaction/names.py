"""Which names of variables and settings say that their value is a secret."""

import re
from functools import lru_cache

WORD = re.compile(r"[A-Z]+(?![a-z])|[A-Z]?[a-z]+")  # of DB_PASS, authToken or x-api-key
SECRET_WORD = re.compile(
    r"\w*(token|secrets?|password|passwd|passphrase|credentials?|(api|access|secret|private)keys?)"
    r"|(db|ssh)?pass|pwd|pw|pat|creds|salt|authorization"
)
SECRET_ENDING = re.compile(r"(^| )(auth|cookie|otlp( \w+)? headers|access key id)$")
# What these kinds of key open is a table, a cache or a keyboard.
ORDINARY_KEY = re.compile(
    r"(cache|config|foreign|gpg|group|hash|hot|idempotency|index|lookup|meta|object|order"
    r"|partition|primary|pub|public|publishable|range|routing|row|shard|sort|unique) keys?\b"
)
# A name that ends so tells something about a secret, as TOKEN_FILE does.
ABOUT_A_SECRET = re.compile(
    r" (algorithm|backend|bindings|command|count|days|dir|enabled|endpoint|env|expires?|expiry"
    r"|field|file|format|header|helper|hours|id|length|limit|minutes|mode|name|path|prefix"
    r"|provider|rate|seconds|size|sock|store|timeout|ttl|type|uri|url|user|username)$"
)


@lru_cache(maxsize=4096)  # each command's variables are judged
def is_secret_name(name: str) -> bool:
    words = [word.lower() for word in WORD.findall(name)]
    phrase = " ".join(words)
    if SECRET_ENDING.search(phrase):
        return True
    if name == "PWD" or ABOUT_A_SECRET.search(phrase):
        return False
    if "key" in words or "keys" in words:
        return not ORDINARY_KEY.search(phrase) or "secret" in words
    return any(map(SECRET_WORD.fullmatch, words))
