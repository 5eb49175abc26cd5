"""Opens a file for a tool, and puts what goes wrong in words that say what to do."""

import errno
import os
import stat
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Annotated, BinaryIO

from pydantic import AfterValidator

from sayso.workspace.call import ToolError

MAX_FILE_BYTES = 32 << 20  # of a file that is held in memory whole
_ADVICE = {
    errno.ENOENT: "does not exist. Glob finds files by name.",
    errno.ENOTDIR: "cannot exist: a part of that path is a file, not a folder.",
    errno.ENAMETOOLONG: "is too long a name. Use a shorter one.",
    errno.ELOOP: "is a loop of symbolic links. Name the file itself.",
    errno.EACCES: "is closed to this user. Its permissions, or its folder's, must change first.",
    errno.ENOSPC: "was not changed: the disk is full. Free some space, then retry.",
    errno.EDQUOT: "was not changed: the disk quota is used up. Free some space, then retry.",
}


def _checked_text(text: str) -> str:
    try:
        text.encode()
    except UnicodeEncodeError as error:
        raise ValueError(f"character {error.start} is half a surrogate pair; remove it") from None
    return text


def _checked_name(text: str) -> str:
    if "\0" in text or len(text) > 4096:
        raise ValueError("it must hold no NUL character, and at most 4096 characters")
    return _checked_text(text)


TextArgument = Annotated[str, AfterValidator(_checked_text)]
PathArgument = Annotated[str, AfterValidator(_checked_name)]  # a path or a pattern


@contextmanager
def explaining(shown: str) -> Iterator[None]:
    try:
        yield
    except OSError as error:
        advice = _ADVICE.get(error.errno or 0, f"cannot be used: {error.strerror}.")
        raise ToolError(f"{shown:.300} {advice}") from error


def open_regular(path: Path, shown: str) -> BinaryIO:
    mode = os.stat(path).st_mode
    if stat.S_ISDIR(mode):
        raise ToolError(f"{shown} is a folder. Name a file; Glob lists what a folder holds.")
    if not stat.S_ISREG(mode):
        raise ToolError(f"{shown} is a pipe, socket or device. Name a regular file.")
    # It may have become a pipe this very moment, and opening one would wait for ever.
    return open(os.open(path, os.O_RDONLY | os.O_NONBLOCK), "rb")
