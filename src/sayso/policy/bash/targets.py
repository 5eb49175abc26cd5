"""The files that well-known programs read and write."""

import glob
import os
import re
from collections.abc import Iterator
from itertools import islice
from pathlib import Path

from sayso.filesystem.git_places import repository_top
from sayso.policy.bash.local_git import folders_of, split_git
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
GIT_SHOWS_FILES = names("annotate blame cat-file diff grep show")
REVISION_BEFORE_PATH = re.compile(r":[0-3]:|[^:]*:")
CHANGE_NAMES = names("mv rm rmdir unlink")  # of a link itself, not of where it leads
CHANGE_FILES = names("chgrp chmod chown mkdir shred tee touch truncate")


def targets_of(command: SimpleCommand) -> list[FileTarget]:
    words, program = command.words, program_of(command.words)
    if program == "git":
        return list(_shown_by_git(command))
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
    appends = program == "tee" and has_option(words, "a", "--append")
    follows_link = program not in CHANGE_NAMES and program != "ln"
    return [
        *(FileTarget(word, command.folder, writes=False) for word in read),
        *(
            FileTarget(word, command.folder, True, follows_link, appends=appends)
            for word in written
        ),
    ]


def _shown_by_git(command: SimpleCommand) -> Iterator[FileTarget]:
    """The files whose lines it would print, as in `git show HEAD:a` or `git diff -- a`."""
    _, action = split_git(command.words)
    prints_patches = action[:1] == ("log",) and has_option(action, "pu", "--patch")
    if not (command.folder and action and (action[0] in GIT_SHOWS_FILES or prints_patches)):
        return
    folder = os.path.join(command.folder, *map(os.path.expanduser, folders_of(command.words)))
    for word in operands(action)[1 if action[0] == "grep" else 0 :]:
        if not (revision := REVISION_BEFORE_PATH.match(word)):
            is_path = "--" in action and word in action[action.index("--") :]
            yield FileTarget(word, folder, writes=False, from_history=is_path)
            continue
        path = type(word)(word[revision.end() :])
        top = None if path.startswith(("./", "../")) else repository_top(Path(folder))
        yield FileTarget(path, str(top or folder), writes=False, from_history=True)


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
