"""A file that a model has printed with `cat`, or written from a here-document, counts as read."""

from contextlib import suppress
from itertools import islice

from sayso.filesystem.text import decoded
from sayso.policy.bash.script import read_script
from sayso.policy.bash.targets import paths_of, targets_of
from sayso.workspace.call import Call
from sayso.workspace.seen import SeenFiles

MAX_FILES = 20


def note_files_shown(call: Call, command: str, output: str) -> None:
    script, in_view = read_script(command, str(call.workspace.root)), command + output
    targets = [target for each in script.commands for target in targets_of(each)]
    paths = (real for target in targets + script.redirects for _, real in paths_of(target))
    for path in islice(paths, MAX_FILES):
        with suppress(OSError):
            is_inside = path.is_relative_to(call.workspace.root)
            if is_inside and path.is_file() and 0 < path.stat().st_size <= len(in_view) * 4:
                data = path.read_bytes()
                if decoded(data) in in_view:
                    call.workspace.part(SeenFiles).note(call.caller.reader, path, data)
