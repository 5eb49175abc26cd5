"""The rules for accounts."""

MIN_PASSWORD_LENGTH = 8
MAX_FAILED_LOGINS = 8
LOCKOUT_MINUTES = 15
RESERVED_NAMES = {"admin", "root", "support"}


def is_long_enough(password):
    return len(password) >= MIN_PASSWORD_LENGTH


def is_reserved(name):
    return name.lower() in RESERVED_NAMES
