"""Reads a file of settings, or says in a UsageError why it cannot."""

import os
import re
from pathlib import Path

from sayso.protocol import UsageError

MAX_MEBIBYTES = 1


def read_settings_file(path: Path, max_mebibytes: int = MAX_MEBIBYTES) -> str:
    """Empty if there is no such file."""
    if os.path.isdir(path) or not os.path.lexists(path):  # a virtualenv is often called .env
        return ""
    if not os.path.isfile(path):
        raise NotAFile(f"{path} is a pipe, a device or a broken link, so it is not read.")
    limit = max_mebibytes << 20
    try:
        with path.open(encoding="utf-8-sig", errors="surrogateescape") as file:
            text = file.read(limit + 1)
    except OSError as error:
        raise UsageError(f"Cannot read {path}: {error.strerror}. Check its mode.") from None
    if len(text) > limit:
        raise UsageError(f"{path} is over {max_mebibytes} MiB, too large for settings. Shorten it.")
    if "\0" in text:
        raise UsageError(f"{path} is not UTF-8 text. Save it again as UTF-8.")
    return text


class NotAFile(UsageError):
    """Something that could block a reader stands where a file of settings would."""


def plain_key(written: str) -> str:
    """One spelling for `disableAllHooks`, `disable_all_hooks` and `Disable-All-Hooks`."""
    return re.sub(r"[\s_-]", "", written).lower()
