"""Email addresses, as people type them."""

import re


def looks_valid(address):
    """Only a message that arrives can prove it."""
    return re.fullmatch(r"[^@\s]+@[^@\s]+\.[^@\s]+", address) is not None


def masked(address):
    # Enough for the owner to recognise it.
    name, _, rest = address.partition("@")
    return f"{name[:1]}***@{rest}"


def without_tag(address):
    """kim+news@example.com becomes kim@example.com."""
    name, _, rest = address.partition("@")
    return f"{name.partition('+')[0]}@{rest}"
