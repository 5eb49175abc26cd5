"""One running language server: the files that it has open, and the errors that it sees in them."""

import asyncio
from contextlib import ExitStack, suppress
from dataclasses import dataclass, field
from itertools import islice
from pathlib import Path
from typing import NamedTuple
from urllib.parse import unquote, urlsplit

from sayso.filesystem.listing import walk
from sayso.protocol import Json
from sayso.sandbox.request import SandboxRequest
from sayso.sandbox.sandbox import Sandbox
from sayso.toolbox.language.connection import ANSWER_SECONDS, Connection, ServerFailed
from sayso.toolbox.language.languages import Language
from sayso.workspace.environment import shell_environment
from sayso.workspace.workspace import Workspace

MAX_OPEN_FILES = 20
MAX_WATCHED_FILES = 50_000
QUIET_SECONDS = 0.25  # a server may send a file's errors in several goes
RECHECK_SECONDS = 5.0  # some send nothing if nothing is new
ERROR = 1  # the highest severity
CREATED, CHANGED, DELETED = 1, 2, 3
CAPABILITIES = {
    "textDocument": {"publishDiagnostics": {"versionSupport": True}, "diagnostic": {}},
    "workspace": {"configuration": True, "didChangeWatchedFiles": {"dynamicRegistration": True}},
    "window": {"workDoneProgress": True},
}


class CodeError(NamedTuple):
    """One error in a file."""

    line: int  # from 1
    message: str
    code: str  # the text of that line, by which an error is known again after it has moved


@dataclass
class OpenFile:
    """A file as the server has it."""

    text: str
    version: int = 1
    errors: list[CodeError] = field(default_factory=list)
    is_checked: bool = False  # whether `errors` are those of this version

    def take(self, diagnostics: list[Json]) -> None:
        lines = self.text.split("\n")
        self.errors, self.is_checked = [], True
        for found in diagnostics:
            if found.get("severity", ERROR) == ERROR:
                row = int(found["range"]["start"]["line"])
                code = "".join(lines[row : row + 1]).strip()
                self.errors.append(CodeError(row + 1, " ".join(found["message"].split()), code))


class LanguageServer:
    """Runs in the read-only sandbox. Hold `lock` while you use it."""

    connection: Connection

    def __init__(self, workspace: Workspace, language: Language, command: list[str]) -> None:
        self._workspace, self._language, self._command = workspace, language, command
        self.name = Path(command[0]).name
        self._has_started = False
        self.lock = asyncio.Lock()
        self.files: dict[Path, OpenFile] = {}  # the one that was shown longest ago comes first
        self._must_be_asked = False  # for errors; other servers send them unasked
        self._tasks: set[object] = set()  # that it has said it is busy with
        self._modified: dict[str, int] = {}  # each file of the language, as it was last told
        self._heard: asyncio.Future[None] = asyncio.get_running_loop().create_future()
        self._sandboxing = ExitStack()

    async def start(self) -> None:
        """If it has not started yet."""
        if self._has_started:
            return
        root, sandbox = self._workspace.root, self._workspace.part(Sandbox)
        request = SandboxRequest(
            "", "read-only", shell_environment(root), conversation="", network=None, isolated=True
        )
        sandboxed = await sandbox.prepare(request, self._sandboxing)
        variables = sandboxed.variables
        variables["CARGO_TARGET_DIR"] = f"{variables['TMPDIR']}/target"
        self._modified = await asyncio.to_thread(self._modification_times)
        program = [*sandboxed.wrapper, *self._command]
        self.connection = await Connection.open(program, variables, root, self._hear)
        self._has_started = True
        greeting = {
            "processId": None,  # it could not see ours, and would take us for dead
            "rootUri": root.as_uri(),
            "workspaceFolders": [{"uri": root.as_uri(), "name": root.name}],
            "capabilities": CAPABILITIES,
            "initializationOptions": self._language.options,
        }
        if not (answer := await self.connection.ask("initialize", greeting)):
            raise ServerFailed("refused to start")
        self._must_be_asked = bool(answer["capabilities"].get("diagnosticProvider"))
        self.connection.notify("initialized", {})

    def show(self, path: Path, text: str) -> None:
        """Have the server take this as the file's text."""
        document: Json = {"uri": path.as_uri()}
        if not (file := self.files.pop(path, None)):
            file, kind = OpenFile(text), self._language.suffixes[path.suffix]
            document |= {"languageId": kind, "version": file.version, "text": text}
            self.connection.notify("textDocument/didOpen", {"textDocument": document})
        elif file.text != text:
            file.text, file.version, file.is_checked = text, file.version + 1, False
            change = {"textDocument": document | {"version": file.version}}
            self.connection.notify(
                "textDocument/didChange", change | {"contentChanges": [{"text": text}]}
            )
            self.connection.notify("textDocument/didSave", {"textDocument": document})
        self.files[path] = file
        if len(self.files) > MAX_OPEN_FILES:
            self.forget(next(iter(self.files)))

    def forget(self, path: Path) -> None:
        del self.files[path]
        self.connection.notify("textDocument/didClose", {"textDocument": {"uri": path.as_uri()}})

    async def notice_changes_on_disk(self) -> bool:
        """Servers leave it to their client to watch files. Say whether one changed unopened."""
        before, now = self._modified, await asyncio.to_thread(self._modification_times)
        self._modified = now
        kinds = {
            Path(path): DELETED if path not in now else CHANGED if path in before else CREATED
            for path, _ in before.items() ^ now.items()
        }
        if changes := [{"uri": path.as_uri(), "type": kind} for path, kind in kinds.items()]:
            self.connection.notify("workspace/didChangeWatchedFiles", {"changes": changes})
        return bool(kinds.keys() - self.files.keys())

    async def settle(self) -> None:
        """Wait until every open file's errors are up to date."""
        if self._must_be_asked:
            for path, file in list(self.files.items()):
                about = {"textDocument": {"uri": path.as_uri()}}
                if report := await self.connection.ask("textDocument/diagnostic", about):
                    file.take(report["items"])
            return
        with suppress(TimeoutError):
            async with asyncio.timeout(2 * ANSWER_SECONDS):  # for one that never stops talking
                while await self.connection.wait_for(self._heard, self._patience()):
                    self._heard = asyncio.get_running_loop().create_future()
        if self._has_unchecked_files():
            await self.connection.ask("$/sayso/ping", {})  # any answer shows that it has not hung
            for file in self.files.values():
                file.is_checked = True

    async def close(self) -> None:
        if self._has_started:
            await self.connection.close()
        self._sandboxing.close()

    def _has_unchecked_files(self) -> bool:
        return not all(file.is_checked for file in self.files.values())

    def _patience(self) -> float:
        if self._tasks or any(f.version == 1 and not f.is_checked for f in self.files.values()):
            return ANSWER_SECONDS
        return RECHECK_SECONDS if self._has_unchecked_files() else QUIET_SECONDS

    def _hear(self, method: str, parameters: Json) -> object:
        match method:
            case "workspace/configuration":
                return [self._setting(item.get("section")) for item in parameters["items"]]
            case "textDocument/publishDiagnostics" if not self._must_be_asked:
                file = self.files.get(Path(unquote(urlsplit(parameters["uri"]).path)))
                if file and parameters.get("version") in (None, file.version):
                    file.take(parameters["diagnostics"])
            case "$/progress" if parameters["value"].get("kind") == "begin":
                self._tasks.add(parameters["token"])
            case "$/progress" if parameters["value"].get("kind") == "end":
                self._tasks.discard(parameters["token"])
            case _:
                return None
        if not self._heard.done():
            self._heard.set_result(None)
        return None

    def _setting(self, section: object) -> Json:
        """Without the project's own Python, each import of a package would be an error."""
        pythons = (self._workspace.root / folder / "bin/python" for folder in (".venv", "venv"))
        found = next(filter(Path.exists, pythons), None)
        return {"pythonPath": str(found)} if found and section == "python" else {}

    def _modification_times(self) -> dict[str, int]:
        suffixes, times = tuple(self._language.suffixes), {}
        files = walk(self._workspace.root, enter=lambda folder: "node_modules" not in folder)
        for name, entry in islice(files, MAX_WATCHED_FILES):
            if name.endswith(suffixes):
                with suppress(OSError):
                    times[entry.path] = entry.stat().st_mtime_ns
        return times
