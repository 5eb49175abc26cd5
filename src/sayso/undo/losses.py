"""Reads from a command line what it would destroy that undo could not bring back.

It knows the usual programs. What any other does is named after the turn.
"""

import fnmatch
import os
from collections.abc import Iterator
from contextlib import suppress
from itertools import islice, pairwise
from pathlib import Path
from typing import NamedTuple

from sayso.filesystem.git import Git, GitError
from sayso.policy.bash.programs import plain_form
from sayso.policy.bash.script import FileTarget, SimpleCommand
from sayso.policy.bash.targets import paths_of, targets_of
from sayso.policy.bash.words import Words, has_option, operands, program_of
from sayso.policy.command_line import CommandLine
from sayso.undo.rebuildable import looks_rebuildable
from sayso.undo.recorder import Recorder
from sayso.undo.states import HUGE, IGNORED_OVER_LIMIT, OVER_LIMIT, UNREADABLE

# The sandbox already keeps secrets and `.git` from a command.
AT_RISK = (HUGE, OVER_LIMIT, IGNORED_OVER_LIMIT, UNREADABLE)
REMOVERS = ("rm", "shred", "unlink")
OVERWRITERS = ("cp", "dd", "install", "ln", "mv", "sed", "tee", "truncate")
DISCARDING_OPTIONS = ("--hard", "--force", "--discard-changes")
MAX_SEARCHED_FOLDERS = 2000


class Victim(NamedTuple):
    """A real path that a command deletes or overwrites, with all or some of what is under it."""

    path: Path
    name_patterns: Words = ()  # as in `find -name`
    git_words: Words = ()  # of `git clean`, `reset` or the like, which choose for themselves


def loss_from(line: CommandLine, recorder: Recorder) -> str:
    """In words, or "" if all of it could be undone."""
    if not (victims := [victim for victim in _victims(line) if os.path.lexists(victim.path)]):
        return ""
    for name, reason in recorder.uncovered(victim.path for victim in victims).items():
        if reason not in AT_RISK:
            continue
        uncovered = Path(recorder.real_path(name))
        for victim in victims:
            if victim.path.is_relative_to(uncovered):
                lost = victim.path
            elif uncovered.is_relative_to(victim.path):
                lost = uncovered
            else:
                continue
            if _is_destroyed(lost, victim, recorder.workspace.root):
                shown = recorder.workspace.shown(lost)
                return f"This would destroy {shown}, which undo cannot bring back: it is {reason}."
    return ""


def pushes(line: CommandLine) -> bool:
    commands = (_git_words(command.words) for command in line.commands)
    return any(
        words[:1] == ("push",) and not has_option(words, "n", "--dry-run") for words in commands
    )


def _victims(line: CommandLine) -> Iterator[Victim]:
    overwritten = list(line.outputs)
    for command in line.commands:
        program, written = program_of(command.words), [t for t in targets_of(command) if t.writes]
        if program in REMOVERS:
            yield from (Victim(real) for target in written for _, real in paths_of(target))
        elif program in OVERWRITERS:
            overwritten += written[-1:] if program == "mv" else written
            if program == "mv":
                yield from _moved_away(written, line)
        elif program == "find":
            yield from _found_and_deleted(command)
        elif program == "git" and command.folder:
            yield from _discarded_by_git(command.words, command.folder, line.workspace.root)
    reals = (real for target in overwritten if not target.appends for _, real in paths_of(target))
    yield from (Victim(real) for real in reals if os.path.isfile(real))


def _moved_away(named: list[FileTarget], line: CommandLine) -> Iterator[Victim]:
    """Outside the workspace a command writes only to places that do not last, such as its /tmp."""
    folders = line.workspace.folders
    places = [real for target in named[-1:] for _, real in paths_of(target)]
    if any(not any(map(Path(place).is_relative_to, folders)) for place in places):
        yield from (Victim(real) for source in named[:-1] for _, real in paths_of(source))


def _found_and_deleted(command: SimpleCommand) -> Iterator[Victim]:
    words = command.words
    if "-delete" not in words and set(words).isdisjoint(REMOVERS):
        return
    first_test = next(at for at, word in enumerate((*words, "-")) if word[:1] in ("-", "(", "!"))
    is_negated = "!" in words or "-not" in words
    patterns = tuple(value for option, value in pairwise(words) if option in ("-name", "-iname"))
    for start in words[1:first_test] or ["."]:
        for _, real in paths_of(FileTarget(start, command.folder, writes=True)):
            yield Victim(real, () if is_negated else patterns)


def _discarded_by_git(whole: Words, start: str, root: Path) -> Iterator[Victim]:
    words = _git_words(whole)
    folder = Path(start, *(value for option, value in pairwise(whole) if option == "-C"))
    named = [folder / operand for operand in operands(words)]
    paths: list[Path] = []
    match words[:1]:
        case ("clean",) if not has_option(words, "n", "--dry-run"):
            # An operand that is no path may be a pattern, and then anything in the folder may go.
            paths = named if named and all(map(os.path.lexists, named)) else [folder]
        case ("reset" | "checkout" | "switch",) if has_option(words, "f", *DISCARDING_OPTIONS):
            paths = [root]
        case ("checkout",):
            paths = named
        case ("restore",) if has_option(words, "W", "--worktree") or "--staged" not in words:
            paths = named
    yield from (Victim(Path(os.path.realpath(path)), git_words=words) for path in paths)


def _git_words(words: Words) -> Words:
    """From the subcommand on. Empty for another program."""
    return plain_form(words)[1:] if program_of(words) == "git" else ()


def _is_destroyed(path: Path, victim: Victim, root: Path) -> bool:
    if looks_rebuildable(str(path), path.is_dir()):
        return False
    if victim.git_words:
        return _is_discarded(path, victim.git_words, root)
    if not victim.name_patterns:
        return True
    folders = islice(os.walk(path), MAX_SEARCHED_FOLDERS)
    names = [
        *path.parts[len(victim.path.parts) - 1 :],
        *(n for _, _, files in folders for n in files),
    ]
    precious = [name.lower() for name in names if not looks_rebuildable(name, is_folder=False)]
    return any(fnmatch.filter(precious, pattern.lower()) for pattern in victim.name_patterns)


def _is_discarded(path: Path, words: Words, root: Path) -> bool:
    """Whether it holds what this git command removes, and git itself has no copy of."""
    if words[0] != "clean":
        question = ["diff", "--name-only", "--no-ext-diff", "--ignore-submodules", "HEAD"]
    elif has_option(words, "x"):
        question = ["ls-files", "--others"]
    else:
        only_ignored = ["--ignored"] if has_option(words, "X") else []
        question = ["ls-files", "--others", "--exclude-standard", *only_ignored]
    with suppress(GitError):  # where git cannot answer, that command fails too
        return bool(Git(path.parent, root).run("--literal-pathspecs", *question, "--", str(path)))
    return False
