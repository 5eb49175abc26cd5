"""The files that well-known programs read and write."""

import glob
import os
from collections.abc import Iterator
from itertools import islice
from pathlib import Path

from sayso.policy.bash.programs import names
from sayso.policy.bash.script import FileTarget, SimpleCommand
from sayso.policy.bash.words import Glob, has_option, operands, program_of

MAX_MATCHES = 2000  # of one glob
SHOW_FILES = names("""
    . base64 cat cmp cp curl cut diff head hexdump less more nl od paste sort source strings tac
    tail uniq xxd
""")
PATTERN_FIRST = names("awk egrep fgrep grep jq rg sed")
NAME_FILTERS = names("--exclude --exclude-dir --include --glob -g")
CHANGE_NAMES = names("mv rm rmdir unlink")  # of a link itself, not of where it leads
CHANGE_FILES = names("chgrp chmod chown mkdir shred tee touch truncate")


def targets_of(command: SimpleCommand) -> list[FileTarget]:
    words, program = command.words, program_of(command.words)
    filters = {words[at + 1] for at, word in enumerate(words[:-1]) if word in NAME_FILTERS}
    named = [word for word in operands(words) if word not in filters]
    if program in PATTERN_FIRST and not has_option(words, "ef", "--regexp", "--file"):
        named = named[1:]

    read = named if program in SHOW_FILES | PATTERN_FIRST else []
    written: list[str] = []
    if program in CHANGE_NAMES | CHANGE_FILES:
        written = named
    elif program in ("cp", "ln", "install") and len(named) > 1:
        is_first = has_option(words, "t", "--target-directory")
        written, read = named[:1] if is_first else named[-1:], read[:-1]
    elif program == "sed" and has_option(words, "i", "--in-place"):
        written = [word for word in named if not word.startswith("/") or os.path.exists(word)]
    elif program == "dd":
        written = [word[3:] for word in named if word.startswith("of=")]
    elif program == "curl":
        read = [word.rpartition("@")[2] for word in named]
    follows_link = program not in CHANGE_NAMES and program != "ln"
    return [
        *(FileTarget(word, command.folder, writes=False) for word in read),
        *(FileTarget(word, command.folder, True, follows_link) for word in written),
    ]


def paths_of(target: FileTarget) -> Iterator[tuple[Path, Path]]:
    """Each file that a target stands for: as it is named, and where that really leads."""
    if not (path := target.path):
        return
    matches = list(islice(glob.iglob(path), MAX_MATCHES)) if isinstance(target.word, Glob) else []
    for named in matches or [path]:
        folder, name = os.path.split(named)
        keeps_name = not target.follows_link and name not in ("", ".", "..")
        real = Path(os.path.realpath(folder), name) if keeps_name else Path(os.path.realpath(named))
        yield Path(os.path.normpath(named)), real
