"""After an edit, finds the errors that are new. Those that take too long come later, as news."""

import asyncio
import os
import time
from collections import Counter
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path

from sayso.filesystem.text import BOM, decoded, valid
from sayso.policy.policy import Policy
from sayso.protocol import Caller, Json
from sayso.protocol.result_fields import DIAGNOSTICS
from sayso.sandbox.sandbox import Sandbox
from sayso.toolbox.language.connection import ServerFailed
from sayso.toolbox.language.languages import Language, language_of
from sayso.toolbox.language.server import CodeError, LanguageServer
from sayso.workspace.call import ToolError
from sayso.workspace.news import Audience, News
from sayso.workspace.secrets import Secrets
from sayso.workspace.workspace import Workspace

STEP_SECONDS = 1.8  # all that the edits of one step may wait
MAX_FILE_BYTES = 1 << 20
MAX_ERRORS = 10
MESSAGE_CHARACTERS = 300
MAX_LATE_CHECKS = 100

ErrorsByFile = dict[Path, list[CodeError]]


@dataclass(frozen=True)
class EditCheck:
    """The check of one edit. Its task gives the errors from before that edit."""

    reader: str
    server: LanguageServer
    task: asyncio.Task[ErrorsByFile]


class LanguageServers:
    """A workspace's servers. Each starts at the first edit in its language, and fails only once."""

    def __init__(self, workspace: Workspace) -> None:
        self._workspace = workspace
        workspace.part(Sandbox)  # built first, so that it is closed after this
        workspace.part(News).sources.append(self._news)
        self._servers: dict[str, LanguageServer | None] = {}  # by language; None once it has failed
        self._checks: list[EditCheck] = []  # that nobody has heard of yet
        self._notices: list[str] = []
        self._has_asked_for_trust = False
        # By reader: its latest step, and the seconds that its edits have waited.
        self._waited: dict[str, tuple[tuple[str, str], float]] = {}

    async def check_edit(self, caller: Caller, path: Path, before: bytes | None) -> Json:
        language = language_of(path)
        is_inside = path.is_relative_to(self._workspace.root)
        if not (language and is_inside and self._workspace.part(Policy).read_filter(caller)(path)):
            return {}
        if not (server := self.server_for(language)) or (after := _text_of(path)) is None:
            return {}
        task = asyncio.create_task(self._check(server, language, path, before, after))
        self._checks = [*self._checks[-MAX_LATE_CHECKS:], EditCheck(caller.reader, server, task)]
        step, started = (caller.turn, caller.step or caller.call), time.monotonic()
        last_step, waited = self._waited.get(caller.reader, (step, 0.0))
        waited = waited if last_step == step else 0.0
        await asyncio.wait([task], timeout=max(0, STEP_SECONDS - waited))
        self._waited[caller.reader] = step, waited + time.monotonic() - started
        report = "\n".join(self._news(caller, "model"))
        return {DIAGNOSTICS: report} if report else {}

    def server_for(self, language: Language) -> LanguageServer | None:
        """None if there is none that may run. It has not started yet, the first time."""
        settings = self._workspace.settings
        if language.name in self._servers or not settings.language_servers:
            return self._servers.get(language.name)
        if not (command := language.find_command(self._workspace.root)):
            return None
        server = LanguageServer(self._workspace, language, command)
        if settings.approved:
            return self._servers.setdefault(language.name, server)
        if not self._has_asked_for_trust:
            self._has_asked_for_trust = True
            self._notices.append(
                f"{server.name} could check each edit, but it may run this folder's code. "
                "To allow that, run `sayso trust`, and start sayso again."
            )
        return None

    async def close(self) -> None:
        for check in self._checks:
            check.task.cancel()
        await asyncio.gather(*(check.task for check in self._checks), return_exceptions=True)
        for server in filter(None, self._servers.values()):
            await server.close()

    async def _check(
        self,
        server: LanguageServer,
        language: Language,
        path: Path,
        before: bytes | None,
        after: str,
    ) -> ErrorsByFile:
        async with server.lock:
            if not self._servers[language.name]:
                return {}
            try:
                await server.start()
                old_errors = await _errors_before(server, path, before)
                server.show(path, after)
                await server.settle()
                return {path: []} | old_errors
            except (ServerFailed, ToolError, OSError, LookupError, TypeError) as error:
                self._servers[language.name] = None
                why = error if isinstance(error, ServerFailed) else f"could not be used ({error})"
                self._notices.append(f"{server.name} {why}, so {language.name} edits go unchecked.")
                await server.close()
                return {}

    def _news(self, caller: Caller, audience: Audience) -> Iterator[str]:
        if audience == "user":
            while self._notices:
                yield self._notices.pop(0)
            return
        # A server that is at work on a later edit has no errors that can be relied on.
        busy = {check.server for check in self._checks if not check.task.done()}
        due = [c for c in self._checks if c.reader == caller.reader and c.server not in busy]
        self._checks = [check for check in self._checks if check not in due]
        for server in dict.fromkeys(check.server for check in due):
            before: ErrorsByFile = {}
            for check in due:
                if check.server is server and not check.task.cancelled():
                    before = check.task.result() | before  # the earliest state of each file
            if lines := list(self._new_lines(caller, server, before)):
                more = [f"and {len(lines) - MAX_ERRORS:,} more"] if len(lines) > MAX_ERRORS else []
                yield "\n".join([f"{server.name} finds new errors:", *lines[:MAX_ERRORS], *more])

    def _new_lines(
        self, caller: Caller, server: LanguageServer, before: ErrorsByFile
    ) -> Iterator[str]:
        may_read = self._workspace.part(Policy).read_filter(caller)
        redact = self._workspace.part(Secrets).redact  # before the cut, which could halve a secret
        for path, file in reversed(server.files.items()):
            if path in before and may_read(path):
                for error in new_errors(before[path], file.errors):
                    message = redact(error.message)[:MESSAGE_CHARACTERS]
                    yield f"{self._workspace.shown(path)}:{error.line}: {message}"


def new_errors(before: list[CodeError], now: list[CodeError]) -> list[CodeError]:
    """Those beyond the old count of their message. One on an unchanged line is the old one."""
    old_counts = Counter(error.message for error in before)
    old_places = {(error.message, error.code) for error in before}
    new = []
    for error in sorted(now, key=lambda error: (error.message, error.code) not in old_places):
        old_counts[error.message] -= 1
        if old_counts[error.message] < 0:
            new.append(error)
    return sorted(new)


async def _errors_before(server: LanguageServer, path: Path, before: bytes | None) -> ErrorsByFile:
    """Bring the server to how things stood just ahead of the edit, with what commands changed."""
    for other in [other for other in server.files if other != path or before is None]:
        if other == path or (text := _text_of(other)) is None:
            server.forget(other)
        else:
            server.show(other, text)
    if before is not None:
        server.show(path, _as_text(before))
    is_current = all(file.is_checked for file in server.files.values())
    has_changes = await server.notice_changes_on_disk()
    if server.files and (has_changes or not is_current):
        await server.settle()
    return {other: file.errors for other, file in server.files.items()}


def _text_of(path: Path) -> str | None:
    if not os.path.isfile(path) or path.stat().st_size > MAX_FILE_BYTES:
        return None
    return _as_text(path.read_bytes())


def _as_text(data: bytes) -> str:
    return valid(decoded(data)).removeprefix(BOM)
