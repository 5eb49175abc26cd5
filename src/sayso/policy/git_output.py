"""The files whose lines a git command may print without naming them, as `git log -p` does."""

import os
from contextlib import suppress
from pathlib import Path
from subprocess import TimeoutExpired

from sayso.filesystem.git import Git, GitError
from sayso.policy.bash.local_git import folders_of, split_git
from sayso.policy.bash.script import SimpleCommand
from sayso.policy.bash.words import Unknown, Words, has_option, operands, program_of

SECONDS = 2  # for history too long to list, the files of today stand in
PATCH_OPTIONS = ("--patch", "--patch-with-stat", "--patch-with-raw", "--unified", "--word-diff")
ONLY_NAMES = {
    *("--stat", "--shortstat", "--numstat", "--name-only", "--name-status", "--summary"),
    *("--no-patch", "-s", "--quiet"),
}
TRACKED = ("ls-files", "-z", "--full-name")
UNCOMMITTED = (
    *("diff", "-z", "--name-only", "--no-renames", "--no-relative"),
    *("--no-ext-diff", "--ignore-submodules=all", "HEAD"),
)
EVER_COMMITTED = (
    *("log", "-z", "--name-only", "--no-renames", "--no-relative", "--no-show-signature"),
    *("--all", "--reflog", "--full-history", "--root", "--format="),
)


def files_in_output(command: SimpleCommand, workspace: Path) -> list[tuple[Path, str]]:
    """Each with its repository. There may be too many: the commits are not worked out."""
    if program_of(command.words) != "git" or not command.folder:
        return []
    _, action = split_git(command.words)
    if not _prints_lines(action):
        return []
    folder = Path(command.folder, *map(os.path.expanduser, folders_of(command.words)))
    revisions, paths = _revisions_and_paths(action, folder)
    if action[0] == "show" and revisions and all(":" in word for word in revisions):
        return []  # as in HEAD:a, which names its file
    listing: Words = EVER_COMMITTED
    if action[0] in ("diff", "grep") and set(revisions) <= {"HEAD"}:
        listing = UNCOMMITTED if action[0] == "diff" else TRACKED
    with suppress(GitError, OSError, ValueError, TimeoutExpired):
        git = Git(folder, workspace, SECONDS)
        try:
            listed = git.text("-C", str(folder), *listing, "--", *paths)
        except (GitError, TimeoutExpired):
            listed = git.text("-C", str(folder), *TRACKED, "--", *paths)
        return [(git.top, name) for name in dict.fromkeys(listed.split("\0")) if name]
    return []


def _prints_lines(action: Words) -> bool:
    # A value such as -Supdate is no cluster of options.
    options = tuple(word[:2] if word[:2] in ("-S", "-G") else word for word in action)
    asks_for_patch = has_option(options, "puU", *PATCH_OPTIONS)
    match action:
        case ("log" | "reflog" | "diff-tree", *_) | ("stash", "show" | "list", *_):
            return asks_for_patch
        case ("diff" | "show", *_):
            return asks_for_patch or ONLY_NAMES.isdisjoint(w.partition("=")[0] for w in action)
        case ("grep", *_):
            return {"-l", "-L", "-c", "-q", "--name-only"}.isdisjoint(action)
    return False


def _revisions_and_paths(action: Words, folder: Path) -> tuple[list[str], list[str]]:
    end = action.index("--") if "--" in action else len(action)
    words = operands(action[:end])[1 if action[0] == "grep" else 0 :]
    paths = list(action[end + 1 :])
    # Without `--`, paths come last. A word right after a short option may be its value.
    while end == len(action) and words and os.path.lexists(folder / words[-1]):
        if action[-len(paths) - 2] in ("-S", "-G", "-e", "--grep", "--author"):
            break
        paths.insert(0, words.pop())
    is_unsure = Unknown in map(type, paths) or "--full-diff" in action
    return words, [] if is_unsure else paths
