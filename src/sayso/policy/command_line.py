"""What is known of a command line before it runs, whatever the mode and the rules."""

import os
import re
from collections.abc import Iterator
from functools import cached_property
from pathlib import Path

from sayso.policy.bash.local_git import EDITOR_VARIABLES, NO_EDITORS, folders_of, signs
from sayso.policy.bash.programs import (
    LOCAL_ADDRESS,
    Access,
    access_of,
    hosts_named,
    only_fetches,
    only_needs_hosts,
)
from sayso.policy.bash.script import FileTarget, SimpleCommand, read_script
from sayso.policy.bash.targets import paths_of, targets_of
from sayso.policy.bash.words import Glob
from sayso.policy.files import guarded_as
from sayso.protocol import Refusal
from sayso.sandbox.repositories import Repositories
from sayso.workspace.workspace import Workspace

MAX_BYTES = 128 * 1024  # of one argument, on Linux
PIECE = re.compile(r"""[^\s"'=;&|<>(){},]+""")
CHANGES = "This command can change the workspace."


class CommandLine:
    """One Bash call's text, with the commands in it, their files, and the access that they need."""

    def __init__(self, workspace: Workspace, text: str) -> None:
        _check(text)
        self.workspace, self.text = workspace, text.strip(" \t\n")
        self.script = read_script(text, str(workspace.root))
        self.commands = [command for command in self.script.commands if not command.only_wraps]
        self.outputs = [target for target in self.script.redirects if target.writes]
        arguments = [target for command in self.commands for target in targets_of(command)]
        self.files = [
            (target, named, real)
            for target in (*self.script.redirects, *arguments)
            for named, real in paths_of(target)
        ]
        self.hosts = [host for command in self.commands for host in hosts_named(command.words)]
        self.downloads = any(map(downloads, self.commands))

    @cached_property
    def outside_writes(self) -> list[str]:
        """In words, each write that the sandbox would stop."""
        return [why for file in self.files if (why := self._outside_write(*file))]

    @cached_property
    def printed_by_git(self) -> list[tuple[Path, str]]:
        from sayso.policy.git_output import files_in_output

        root = self.workspace.root
        return [file for command in self.commands for file in files_in_output(command, root)]

    @cached_property
    def signs(self) -> bool:
        return any(map(self._signs, self.commands))

    @property
    def access(self) -> Access:
        return self._greatest_need[0]

    @property
    def why(self) -> str:
        return self._greatest_need[1]

    @cached_property
    def _greatest_need(self) -> tuple[Access, str]:
        return max(self._needs(), key=lambda need: need[0])

    @property
    def changes_nothing(self) -> bool:
        if self.script.doubt or self.outputs:
            return False
        return all(
            access_needed(command) is Access.READ or only_fetches(command.words)
            for command in self.commands
        )

    def names(self) -> Iterator[tuple[Path, Path]]:
        """Every path that a piece of the text could name, as `paths_of` gives them."""
        pieces = set(PIECE.findall(self.text))
        pieces.update(word for command in self.commands for word in command.words)
        for folder in {command.folder for command in self.commands}:
            for piece in pieces:
                yield from paths_of(FileTarget(Glob(piece), folder, writes=False))

    def _needs(self) -> Iterator[tuple[Access, str]]:
        """The access that each part needs, and that in words."""
        yield Access.READ, "This command only reads."
        if self.script.doubt or self.outputs:
            yield Access.WORKSPACE, CHANGES
        for command in self.commands:
            name = " ".join([*command.words[:1], *filter(str.isalpha, command.words[1:2])])[:60]
            reasons = {
                Access.OUTSIDE: f"`{name}` needs the network, or more than the workspace.",
                Access.LOCAL_GIT: f"`{name}` changes git's history or index.",
                Access.GIT: f"`{name}` may change .git beyond undo, or start a program in it.",
            }
            access = Access.WORKSPACE if downloads(command) else access_needed(command)
            yield access, reasons.get(access, CHANGES)
        for reason in self.outside_writes:
            yield Access.OUTSIDE, reason
        if self.signs:
            yield Access.OUTSIDE, "Git is to sign this, with a key that the sandbox hides."

    def _signs(self, command: SimpleCommand) -> bool:
        if access_of(command.words) is not Access.LOCAL_GIT:
            return False
        folder = Path(command.folder or self.workspace.root, *folders_of(command.words))
        repository = self.workspace.part(Repositories).around(Path(os.path.realpath(folder)))
        return signs(command.words, repository.settings() if repository else {})

    def _outside_write(self, target: FileTarget, named: Path, real: Path) -> str:
        root = self.workspace.root
        if target.word.startswith(("/dev/tcp/", "/dev/udp/")):
            address = target.word[len("/dev/tcp/") :]
            return "" if LOCAL_ADDRESS.match(address) else "This command uses the network."
        if not target.writes:
            return ""
        if self.workspace.may_write(real):
            # Nobody means to approve the loss of .git itself, so the sandbox is left to stop that.
            what = "" if real.name == ".git" else guarded_as(self.workspace, named, real)
        else:
            # The sandbox has a /tmp and a /dev of its own. `../z` means neither, wherever it leads.
            from_inside = Path(target.path or "").is_relative_to(root)
            is_private = named.parts[1:2] in (("tmp",), ("dev",)) and not from_inside
            what = "" if is_private else "outside the workspace"
        if not what:
            return ""
        return f"This command changes {self.workspace.shown(real)}, which is {what}."


def downloads(command: SimpleCommand) -> bool:
    """Whether it needs the network and nothing else, as `npm install` does."""
    return access_of(command.words) is Access.OUTSIDE and only_needs_hosts(command.words)


def access_needed(command: SimpleCommand) -> Access:
    """Setting a variable such as PATH can make any program write."""
    least = Access.WORKSPACE if command.assignments else Access.READ
    access = max(access_of(command.words), least)
    pairs = (assignment.partition("=") for assignment in command.assignments)
    has_editor = any(
        name in EDITOR_VARIABLES and value not in NO_EDITORS for name, _, value in pairs
    )
    return Access.GIT if has_editor and access is Access.LOCAL_GIT else access


def _check(text: str) -> None:
    try:
        size = len(os.fsencode(text))
    except UnicodeError:
        raise Refusal(400, "The command is not valid Unicode. Use printf for odd bytes.") from None
    if size >= MAX_BYTES:
        raise Refusal(400, "The command is over 128 KiB. Write it to a file, and run that.")
    if "\0" in text:
        raise Refusal(400, "A command cannot hold a NUL character. Use printf '\\0' to make one.")
