"""What is known of a command line before it runs, whatever the mode and the rules."""

import os
from collections.abc import Iterator
from pathlib import Path

from sayso.policy.bash.programs import LOCAL_ADDRESS, Reach, only_fetches, reach_of
from sayso.policy.bash.script import Command, Target, read_script
from sayso.policy.bash.targets import paths_of, targets_of
from sayso.policy.files import guarded_as
from sayso.protocol import Refusal
from sayso.workspace.workspace import Workspace

MAX_BYTES = 128 * 1024  # of one argument, on Linux
CHANGES = "This command can change the workspace."


class Line:
    def __init__(self, workspace: Workspace, text: str) -> None:
        _check(text)
        self.workspace, self.text = workspace, text.strip(" \t\n")
        self.script = read_script(text, str(workspace.root))
        self.commands = [command for command in self.script.commands if not command.only_wraps]
        self.outputs = [target for target in self.script.redirects if target.writes]
        targets = [*self.script.redirects, *(t for c in self.commands for t in targets_of(c))]
        self.files = [(t, *paths) for t in targets for paths in paths_of(t)]
        # In words, each write that the sandbox would stop.
        self.strays = [why for file in self.files if (why := self._stray(*file))]
        self.reach, self.why = max(self._reaches(), key=lambda pair: pair[0])

    @property
    def changes_nothing(self) -> bool:
        looks = (reach(c) is Reach.READ or only_fetches(c.words) for c in self.commands)
        return not (self.script.doubt or self.outputs) and all(looks)

    def _reaches(self) -> Iterator[tuple[Reach, str]]:
        """How far each part reaches, and that in words."""
        yield Reach.READ, "This command only reads."
        if self.script.doubt or self.outputs:
            yield Reach.WORKSPACE, CHANGES
        for command in self.commands:
            name = " ".join([*command.words[:1], *filter(str.isalpha, command.words[1:2])])[:60]
            why = {
                Reach.OUTSIDE: f"`{name}` needs the network, or more than the workspace.",
                Reach.GIT: f"`{name}` changes git's history or index, which undo does not cover.",
            }
            yield reach(command), why.get(reach(command), CHANGES)
        for stray in self.strays:
            yield Reach.OUTSIDE, stray

    def _stray(self, target: Target, named: Path, real: Path) -> str:
        root = self.workspace.root
        if target.word.startswith(("/dev/tcp/", "/dev/udp/")):
            return "" if LOCAL_ADDRESS.match(target.word[9:]) else "This command uses the network."
        if not target.writes:
            return ""
        if real.is_relative_to(root):
            # Nobody means to approve the loss of .git itself, so the sandbox is left to stop that.
            what = "" if real.name == ".git" else guarded_as(self.workspace, named, real)
        else:
            # The sandbox has a /tmp and a /dev of its own. `../z` means neither, wherever it leads.
            from_inside = Path(target.path or "").is_relative_to(root)
            is_private = named.parts[1:2] in (("tmp",), ("dev",)) and not from_inside
            what = "" if is_private else "outside the workspace"
        return what and f"This command changes {self.workspace.shown(real)}, which is {what}."


def reach(command: Command) -> Reach:
    return max(reach_of(command.words), Reach.WORKSPACE if command.assignments else Reach.READ)


def _check(text: str) -> None:
    try:
        size = len(os.fsencode(text))
    except UnicodeError:
        raise Refusal(400, "The command is not valid Unicode. Use printf for odd bytes.") from None
    if size >= MAX_BYTES:
        raise Refusal(400, "The command is over 128 KiB. Write it to a file, and run that.")
    if "\0" in text:
        raise Refusal(400, "A command cannot hold a NUL character. Use printf '\\0' to make one.")
