"""Takes known secret values out of text: the net under the rule that hides secret files."""

import io
import os
import re
import time
from collections import deque
from collections.abc import AsyncIterator, Callable, Iterator
from contextlib import asynccontextmanager, suppress
from itertools import islice
from typing import Any, NamedTuple

from sayso.settings import SECRET_VARIABLES
from sayso.workspace.call import Output, ToolError, discard
from sayso.workspace.stamps import FileStamp
from sayso.workspace.workspace import Workspace

MAX_SCANNED = 5000  # names looked at in the search for .env files, the shallowest first
RESCAN_SECONDS = 5
MAX_FILE_CHARACTERS = 1 << 18
ENV_FILE = re.compile(r"\.env([.-].*|rc)?|.*\.env", re.IGNORECASE)
SECRET_NAME = re.compile(r"(KEY|TOKEN|SECRET|PASS|PASSWORD|PASSWD|PWD|SALT)S?$", re.IGNORECASE)
RANDOM_RUN = re.compile(r"(?=[a-z\d]{16})[a-z]\d{1,9}[a-z]{1,20}\d", re.IGNORECASE)  # as in a key
URL_PASSWORD = re.compile(r"://[^/:@\s]*:([^/@\s]+)@")
TRIVIAL = re.compile(
    r"true|false|yes|no|on|off|none|null|[\d.]{0,5}|\$[{(A-Z_]+[})]?|[.~]?/[a-z_./-]+",
    re.IGNORECASE,
)


class Known(NamedTuple):
    value: str
    name: str
    anywhere: bool  # or only as `NAME=value`, since the value alone may be an ordinary word

    @property
    def marker(self) -> str:
        return f"[redacted:{self.name}]"


class Redaction:
    """Redacts the values that were known at one moment."""

    def __init__(self, known: set[Known]) -> None:
        self._known = sorted(known, key=lambda secret: (-len(secret.value), secret))

    def text(self, text: str) -> str:
        for secret in self._known:
            if secret.value not in text:
                continue
            if secret.anywhere:
                text = text.replace(secret.value, secret.marker)
            else:
                name, value = re.escape(secret.name), re.escape(secret.value)
                assignment = rf"""(\b{name} ?= ?["']?){value}(?!\w)"""
                text = re.sub(assignment, rf"\1{secret.marker}", text)
        return text

    def json(self, value: Any) -> Any:
        if not self._known:
            return value
        if isinstance(value, dict):
            return {name: self.json(part) for name, part in value.items()}
        if isinstance(value, list | tuple):
            return [self.json(part) for part in value]
        return self.text(value) if isinstance(value, str) else value

    def refuse_markers(self, text: str) -> None:
        """A model that writes back what it read would put a marker in place of the real value."""
        for secret in self._known:
            if secret.marker in text:
                raise ToolError(
                    f"Nothing was written: {secret.marker} stands for a secret that you are not "
                    "shown. Use Edit on the text before or after it, and leave it out."
                )

    @asynccontextmanager
    async def stream(self, output: Output) -> AsyncIterator[Output]:
        """Redacts live output, where a secret can come in two pieces."""
        held = ""

        async def show(text: str) -> None:
            nonlocal held
            ready, held = self._split(held + text)
            if ready:
                await output(ready)

        yield show if self._known and output is not discard else output
        if held:
            await output(held)

    def _split(self, text: str) -> tuple[str, str]:
        """What can be shown now, and an end that may be the start of a secret."""
        text = self.text(text)
        cut = len(text)
        for secret in self._known:
            leads = [""] if secret.anywhere else [f"{secret.name}={q}" for q in ("", '"', "'")]
            cut = min(cut, *(_start_of_unfinished(lead + secret.value, text) for lead in leads))
        return text[:cut], text[cut:]


class Redactor:
    """Keeps up with the values in the workspace's .env files."""

    def __init__(self, workspace: Workspace, is_secret: Callable[[str], bool]) -> None:
        self._root, self._is_secret = str(workspace.root), is_secret
        self._known: set[Known] = set()  # never shrinks: a value stays secret once its file is gone
        self._redaction = Redaction(self._known)
        self._files: list[str] = []
        self._stamps: object = None
        self._scanned = 0.0
        for name in SECRET_VARIABLES:
            self.learn(name, os.environ.get(name, "").strip())

    def learn(self, name: str, value: str) -> None:
        self._add(set(_worth_hiding(name, value)))

    def current(self) -> Redaction:
        if self._stamps != self._stamp() or time.monotonic() - self._scanned > RESCAN_SECONDS:
            self._files, self._scanned = list(_env_files(self._root)), time.monotonic()
            stamps = self._stamp()
            self._add(self._read_files())
            self._stamps = stamps
        return self._redaction

    def _add(self, found: set[Known]) -> None:
        if not found <= self._known:
            self._known = self._known | found
            self._redaction = Redaction(self._known)

    def _stamp(self) -> list[FileStamp]:
        stamps = []
        for path in (self._root, *self._files):
            with suppress(OSError):
                stamps.append(FileStamp.of(os.stat(path)))
        return stamps

    def _read_files(self) -> set[Known]:
        secret: set[tuple[str, str]] = set()
        public: set[tuple[str, str]] = set()  # such as what was copied from .env.example
        for path in self._files:
            (secret if self._is_secret(path) else public).update(_variables(path))
        return {known for pair in secret - public for known in _worth_hiding(*pair)}


def _worth_hiding(name: str, value: str) -> Iterator[Known]:
    if TRIVIAL.fullmatch(value) or not re.fullmatch(r"[\w.-]+", name):
        return
    named_secret = bool(SECRET_NAME.search(name))
    if RANDOM_RUN.search(value) or (named_secret and _is_distinctive(value)):
        yield Known(value, name, anywhere=True)
    elif named_secret or (re.search(r"\d", value) and re.search("[A-Za-z]", value)):
        yield Known(value, name, anywhere=False)
    for part in (*URL_PASSWORD.findall(value), *filter(RANDOM_RUN.search, value.splitlines())):
        if _is_distinctive(part):
            yield Known(part, name, anywhere=True)


def _is_distinctive(value: str) -> bool:
    """Whether ordinary text is unlikely to hold it, as it may hold `postgres` or `test-key`."""
    is_wordy = re.fullmatch(r"[A-Z]?[a-z_ -]+|[A-Z_]+|\d+", value)
    return len(value) >= (12 if is_wordy else 6)


def _start_of_unfinished(secret: str, text: str) -> int:
    start = text.find(secret[0], max(0, len(text) - len(secret) + 1))
    while start >= 0 and not secret.startswith(text[start:]):
        start = text.find(secret[0], start + 1)
    return start if start >= 0 else len(text)


def _env_files(root: str) -> Iterator[str]:
    yield os.path.join(root, ".env")
    folders, room = deque([root]), MAX_SCANNED
    while folders and room:
        with suppress(OSError), os.scandir(folders.popleft()) as entries:
            for entry in islice(entries, room):
                room -= 1
                if entry.is_dir(follow_symlinks=False):
                    if entry.name[0] != "." and entry.name not in ("node_modules", "venv"):
                        folders.append(entry.path)
                elif ENV_FILE.fullmatch(entry.name):
                    yield entry.path


def _variables(path: str) -> list[tuple[str, str]]:
    if not (os.path.isfile(path) and os.access(path, os.R_OK)):
        return []
    from dotenv.parser import parse_stream

    with open(path, encoding="utf-8-sig", errors="surrogateescape") as file:
        lines = parse_stream(io.StringIO(file.read(MAX_FILE_CHARACTERS)))
    return [(line.key, line.value) for line in lines if line.key and line.value]
