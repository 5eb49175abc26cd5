"""Learns each check's own exit status, which `pytest | tail` or `pytest; echo done` would hide.

The check is run through a shell function, which notes the status in a file that has no name.
"""

import fcntl
import os
import re
from pathlib import Path
from tempfile import TemporaryFile

from sayso.policy.bash.checks import Check, checks_in, gives_status
from sayso.policy.bash.misreadings import offset_as_written
from sayso.policy.bash.script import read_script
from sayso.protocol import Json

LOWEST_DESCRIPTOR = 130  # clear of those that scripts choose for themselves
MAX_RUNS = 20  # the latest, where a loop repeats a check
# It notes "INDEX" at the start and "INDEX STATUS" at the end. On one line, to keep line numbers.
FUNCTION = (
    'sayso_check() {{ local sayso_status=0; echo "$1" >&{fd}; "${{@:2}}" {fd}>&- || '
    'sayso_status=$?; echo "$1 $sayso_status" >&{fd}; return $sayso_status; }}; '
)
TIMED = re.compile(rb"(time +(-p +)?)?")
# What would mean something else as the argument of a function.
SHELL_SYNTAX = re.compile(rb"(time|eval|exec|coproc|trap|alias)\b|\w+=|[-!({]")


class CheckStatuses:
    """The checks of one command line. Run `script` in its place, with `descriptors` open."""

    def __init__(self, command: str, root: Path, state: Path) -> None:
        self.script, self._root = command, root
        self.descriptors: tuple[int, ...] = ()
        self._checks: list[Check] = []
        self._noted = b""
        parsed, line = read_script(command, str(root)), os.fsencode(command)
        checks = checks_in(parsed)
        places = [_place_of(check, line) for check in checks]
        is_alone = [check.command.source.text for check in checks] == [command.strip()]
        is_plain = all(gives_status(parsed, check) for check in checks) and None not in places
        if not checks or is_alone or not is_plain:
            return
        with TemporaryFile("a+b", dir=state) as file:
            descriptor = fcntl.fcntl(file, fcntl.F_DUPFD_CLOEXEC, LOWEST_DESCRIPTOR)
        self._checks, self.descriptors = checks, (descriptor,)
        for place, index in sorted(((p or 0, i) for i, p in enumerate(places)), reverse=True):
            line = b"%bsayso_check %d %b" % (line[:place], index, line[place:])
        self.script = FUNCTION.format(fd=descriptor) + os.fsdecode(line)

    def close(self) -> None:
        for descriptor in self.descriptors:
            start = max(0, os.fstat(descriptor).st_size - 4096)
            self._noted = os.pread(descriptor, 4096, start)
            os.close(descriptor)
        self.descriptors = ()

    def fields(self) -> Json:
        """For the result, once closed: each check that started. One cut short has no status."""
        if self.descriptors or not self._checks:
            return {}
        runs: list[Json] = []
        latest: dict[int, Json] = {}
        for index, status in re.findall(rb"(?m)^(\d{1,5})(?: (\d{1,3}))?$", self._noted):
            if status and int(index) in latest:
                latest[int(index)]["exit_code"] = int(status)
            elif int(index) < len(self._checks):
                latest[int(index)] = self._described(self._checks[int(index)])
                runs.append(latest[int(index)])
        return {"checks": runs[-MAX_RUNS:]}

    def _described(self, check: Check) -> Json:
        folder = os.path.relpath(check.command.folder or self._root, self._root)
        return {"command": check.command.source.text} | ({} if folder == "." else {"in": folder})


def _place_of(check: Check, line: bytes) -> int | None:
    """Where the function's name goes: before the program, and after any `time`."""
    place = offset_as_written(line, check.command.source.program_at)
    timed = TIMED.match(line, place)
    place = timed.end() if timed else place
    return None if SHELL_SYNTAX.match(line, place) else place
