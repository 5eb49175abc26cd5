"""File names, as they come from browsers."""

import re


def extension(name):
    """The part after the last dot, in lower case."""
    stem, dot, ending = name.rpartition(".")
    return ending.lower() if stem and dot else ""


def safe_name(name):
    # Some browsers send the whole path.
    name = name.replace("\\", "/").rsplit("/", 1)[-1]
    return re.sub(r"[^A-Za-z0-9._-]+", "_", name)


def numbered(name, number):
    """report.pdf becomes report-2.pdf."""
    stem, dot, ending = name.rpartition(".")
    return f"{stem}-{number}.{ending}" if dot else f"{name}-{number}"
