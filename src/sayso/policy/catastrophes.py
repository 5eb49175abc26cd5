"""Commands that no mode runs. This guards against a slip; it is the sandbox that confines."""

import os
import re
from pathlib import Path

from sayso.policy.bash.script import FileTarget, Script, SimpleCommand
from sayso.policy.bash.targets import targets_of
from sayso.policy.bash.words import Unknown, has_option, operands, program_of

DISK = re.compile(r"/dev/([shv]d[a-z]|xvd[a-z]|nvme\d|mmcblk\d|r?disk|mapper/|md\d|dm-\d|mem$)")
DISK_TOOLS = re.compile(r"mkfs.*|mke2fs|mkswap|wipefs|blkdiscard")
POWER = ("shutdown", "reboot", "halt", "poweroff")
FORK_BOMB = re.compile(r"(?<![\w:])([\w:]{1,40}) ?\(\) ?\{ ?\1 ?\| ?\1 ?&")
SYSTEM_FOLDER = re.compile(
    "/(usr/|private/)?(bin|boot|dev|etc|home|lib(64)?|opt|root|sbin|srv|usr|var"
    "|Applications|Library|System|Users)"
)


def catastrophe(line: str, script: Script, root: Path) -> str:
    """What the line would do, if that is past any undo. Otherwise empty."""
    if FORK_BOMB.search(line) and len({c.words for c in script.commands}) < len(script.commands):
        return "start processes without end"
    targets = [*script.redirects, *(t for command in script.commands for t in targets_of(command))]
    if any(target.writes and DISK.match(target.path or "") for target in targets):
        return "overwrite a disk"
    return next(filter(None, (_harm_of(command, root) for command in script.commands)), "")


def _harm_of(command: SimpleCommand, root: Path) -> str:
    words, program = command.words, program_of(command.words)
    if DISK_TOOLS.fullmatch(program) and any(word.startswith("/dev/") for word in words):
        return "erase a disk"
    if program in POWER or (program == "systemctl" and any(word in POWER for word in words)):
        return "stop the machine"
    if program == "kill" and len(words) > 2 and words[-1] == "-1":
        return "end every process"
    sweeps = program in ("rm", "chmod", "chown", "chgrp") and has_option(words, "rR", "--recursive")
    if sweeps or (program == "find" and "-delete" in words and len(operands(words)) == 1):
        for word in operands(words):
            if folder := _vital_folder(word, command.folder, root):
                return f"delete or change everything in {folder}"
    return ""


def _vital_folder(word: str, folder: str | None, root: Path) -> Path | None:
    whole = re.sub(r"(^|/)\*/?$", r"\1.", word)  # all that is in a folder is as good as the folder
    path = FileTarget(Unknown(whole) if isinstance(word, Unknown) else whole, folder, True).path
    if not path:
        return None
    home = Path(os.path.realpath(os.path.expanduser("~")))
    for found in (Path("/", os.path.normpath(path).lstrip("/")), Path(os.path.realpath(path))):
        is_system = found != root and SYSTEM_FOLDER.fullmatch(str(found))
        if is_system or home.is_relative_to(found) or found in root.parents:
            return found
    return None
