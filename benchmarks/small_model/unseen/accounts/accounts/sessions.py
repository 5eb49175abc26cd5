"""Who is signed in."""

import secrets

LIFETIME_SECONDS = 3600

db = {}


def sign_in(user, now):
    token = secrets.token_hex(16)
    db[token] = (user, now + LIFETIME_SECONDS)
    return token


def user_of(token, now):
    """None if the token is unknown, or too old."""
    user, expires = db.get(token, (None, 0))
    return user if now < expires else None


def sign_out(token):
    db.pop(token, None)
