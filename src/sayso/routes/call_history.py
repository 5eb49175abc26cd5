"""Reads from the audit log which checks ran, how they ended, and which files were named."""

import os
import re
from collections import Counter
from collections.abc import Iterator
from dataclasses import dataclass
from datetime import datetime, timedelta
from pathlib import Path

from sayso.filesystem.ignores import IgnoresByFolder
from sayso.gate.gate import Gate
from sayso.policy.bash.checks import Check, checks_in, gives_status
from sayso.policy.bash.script import Script, read_script
from sayso.policy.bash.targets import paths_of, targets_of
from sayso.protocol import Json
from sayso.protocol.operations.changes import (
    ChangedPath,
    CheckOutcome,
)
from sayso.protocol.operations.oversight import AuditRecord
from sayso.protocol.results import hidden_failures

BY_PRODUCT = re.compile(
    r"(^|/)(__pycache__|\.\w+_cache|\.cache|\.hypothesis|\.tox|\.nox|\.venv|node_modules|htmlcov"
    r"|[^/]+\.egg-info|\.nyc_output|\.gradle)/|(^|/)\.(coverage|eslintcache)$|\.(pyc|tsbuildinfo)$"
    r"|(^|/)\.git/(?!hooks/.|config$)"
)
LOG_ENDINGS = (".log", ".txt", ".out")  # `pytest | tee run.log` edits nothing that was tested
BROKEN_PIPE = 141  # `pytest | head` says nothing of the tests
NEVER_STARTED = (126, 127)
STOPPED = (None, 137, 143)  # with no status, by SIGKILL or by SIGTERM
STASH_ACTIONS = ("push", "save", "pop", "apply", "list", "show", "drop")


@dataclass(frozen=True)
class RanCheck:
    """One check that a command ran."""

    text: str
    check: Check | None  # None for the user's own command, which covers everything
    outcome: CheckOutcome
    status: int | None
    until: datetime  # it saw the changes up to this moment,
    written_later: frozenset[Path] = frozenset()  # but for those that its own line went on to make

    def settles(self, earlier: "RanCheck") -> bool:
        """Whether this run's outcome takes the place of an earlier one's."""
        if self.outcome == "hidden":
            return False
        if self.text == earlier.text and not (self.check and earlier.check):
            return True
        if earlier.status in NEVER_STARTED or not self.check:
            return self.outcome == "passed"
        return bool(earlier.check and self.check.covers(earlier.check))


class CallHistory:
    """Reads the calls that ran, in order, for their checks and the files that they named."""

    def __init__(self, gate: Gate, check_commands: tuple[str, ...]) -> None:
        self._gate, self._check_commands = gate, check_commands
        self._root, self._tools = gate.workspace.root, gate.catalog.tools
        self._ignores = IgnoresByFolder(self._root)
        self._named: set[Path] = set()
        self._background: dict[str, tuple[str, datetime]] = {}  # by job: its command and start
        self.runs: list[RanCheck] = []

    def add(self, entry: AuditRecord) -> None:
        if not (tool := self._tools.get(entry["tool"])):
            return
        arguments, result = entry["args"], entry["result"]
        took = timedelta(milliseconds=entry["duration_ms"] + 1)  # both are rounded
        ended = datetime.fromisoformat(entry["time"]) + took
        if tool.kind == "edit":
            self._named.add(self._gate.workspace.resolve(str(arguments.get(tool.path))))
        elif tool.command and result.get("running"):
            self._background[result["id"]] = str(arguments[tool.command]), ended
        elif tool.command and "stdout" in result:
            self._add_command(str(arguments[tool.command]), result, ended)
        elif tool.kind == "job" and "exit_code" in result:
            job = self._background.pop(str(arguments.get("id")), None)
            if job and not arguments.get("stop"):
                self._add_command(job[0], result, job[1])

    def is_work(self, row: ChangedPath) -> bool:
        """Whether a change is worth naming: caches, build output and git's own state are not."""
        path = self._root / row["path"]
        if BY_PRODUCT.search(row["path"]):
            return path in self._named and not row["path"].endswith("/")
        if path in self._named or row["kind"] == "deleted" or not path.is_relative_to(self._root):
            return True
        if row["kind"] == "created" and _is_empty_folder(path):  # as a tool leaves .benchmarks/
            return False
        return not self._ignores.cover(str(path), is_folder=row["path"].endswith("/"))

    def _add_command(self, command: str, result: Json, until: datetime) -> None:
        script, status = read_script(command, str(self._root)), result.get("exit_code")
        self._named.update(_written(script, after=-1))
        if command in self._check_commands and not (status == 0 and hidden_failures(result)):
            self.runs.append(RanCheck(command, None, _outcome(status, status), status, until))
            return
        times_run: Counter[str] = Counter()
        for check, own_status in self._statuses(script, result):
            outcome = _outcome(own_status, status)
            if own_status == BROKEN_PIPE or (own_status is None and status == 0):
                outcome = "hidden"
            text = check.command.source.text
            places = [
                each.source.program_at for each in script.commands if each.source.text == text
            ]
            times_run[text] += 1
            place = places[: times_run[text]][-1] if places else None  # a loop repeats one place
            if place is not None and _is_stashed(script, place):
                continue
            later = _written(script, after=place) if place is not None else ()
            code = frozenset(path for path in later if path.suffix not in LOG_ENDINGS)
            self.runs.append(RanCheck(text, check, outcome, own_status, until, code))

    def _statuses(self, script: Script, result: Json) -> Iterator[tuple[Check, int | None]]:
        """Each check that ran, with its own exit status where that is known."""
        if "checks" not in result:
            for check in checks_in(script):
                is_last = gives_status(script, check) and check.command is script.commands[-1]
                yield check, result.get("exit_code") if is_last else None
            return
        for noted in result["checks"]:
            folder = os.path.normpath(self._root / noted.get("in", "."))
            for check in checks_in(read_script(noted["command"], folder))[-1:]:
                yield check, noted.get("exit_code")


def _is_empty_folder(path: Path) -> bool:
    try:
        return not (path.is_symlink() or os.listdir(path))
    except OSError:
        return False


def _outcome(own_status: int | None, line_status: int | None) -> CheckOutcome:
    """A line that timed out has no status, and the check that it was in may show our signal."""
    if own_status == 0:
        return "passed"
    return "unfinished" if line_status is None and own_status in STOPPED else "failed"


def _is_stashed(script: Script, place: int) -> bool:
    """In `git stash; pytest; git stash pop`, what is tested is the code without the changes."""
    before, after = "", ""
    for command in script.commands:
        if command.words[:2] == ("git", "stash"):
            action = next((word for word in command.words[2:] if word in STASH_ACTIONS), "push")
            if command.source.program_at < place:
                before = action
            elif action in ("pop", "apply"):
                after = action
    return before in ("push", "save") and bool(after)


def _written(script: Script, after: int) -> Iterator[Path]:
    """The files that a line is known to write, past one place in it."""
    later = [command for command in script.commands if command.source.program_at > after]
    targets = [target for command in later for target in targets_of(command)]
    targets += [target for target in script.redirects if later and target.redirect_at > after]
    return (real for target in targets if target.writes for _, real in paths_of(target))
