"""Learns a workspace's secret values: the net under the rule that hides secret files."""

import io
import os
import re
import time
from collections import deque
from collections.abc import AsyncIterator, Callable, Iterator
from contextlib import asynccontextmanager, suppress
from itertools import islice

from sayso.redaction.names import is_secret_name
from sayso.redaction.redaction import Redaction
from sayso.redaction.shapes import PLACEHOLDER
from sayso.redaction.variables import (
    KnownSecret,
    is_secret_variable,
    secrets_of,
    secrets_of_variables,
)
from sayso.workspace.call import Output, ToolError, discard
from sayso.workspace.stamps import FileStamp, stamps_of
from sayso.workspace.workspace import Workspace

MAX_SCANNED = 5000  # names looked at in the search for files with secrets, the shallowest first
RESCAN_SECONDS = 5
MAX_FILE_CHARACTERS = 1 << 18
ENV_FILE = re.compile(r"\.env([.-].*|rc)?|.*\.env|\.dev\.vars.*", re.IGNORECASE)
# Programs need these, so they stay readable, and the secrets among their settings are redacted.
MIXED_NAMES = (".npmrc", ".yarnrc.yml", ".mcp.json")  # at any depth
MIXED_FILES = (
    *(".git/config", ".claude/settings.json", ".claude/settings.local.json", ".cursor/mcp.json"),
    *("~/.bashrc", "~/.bash_profile", "~/.profile", "~/.zshrc", "~/.zshenv", "~/.zprofile"),
    *("~/.gitconfig", "~/.npmrc", "~/.yarnrc.yml", "~/.config/pip/pip.conf", "~/.pip/pip.conf"),
    *("~/.claude/settings.json", "~/.config/uv/uv.toml", "~/.config/fish/config.fish"),
    *(".sayso/settings.json", ".sayso/settings.local.json", ".vscode/mcp.json"),
)
# One setting of a shell script, or of an INI, JSON, TOML or YAML file.
SETTING = re.compile(
    r"""(?<![\w-])([\w-]{1,80})["']? *(?:=|:(?!//|_)) *["']?(?:(?i:bearer|basic) )?([^\s"'`,]+)"""
)
# A flag and its value, on a command line or in a list of arguments; or fish's `set -x NAME VALUE`.
FLAG = re.compile(r"""(?:(?<![\w-])--|\bset -\w+ )([\w-]{1,80})["',\s]{1,40}(\w[^\s"'`,]*)""")
QUERY = re.compile(r"""[?&]([\w-]{1,80})=([^\s"'`&]+)""")  # of a URL


class WorkspaceRedaction(Redaction):
    """A redaction, with what a tool call needs of it."""

    def refuse_markers(self, text: str) -> None:
        """A model that writes back what it read would put a marker in place of the real value."""
        for marker in self.markers:
            if marker in text:
                raise ToolError(
                    f"Nothing was written: {marker} stands for a secret that you are not "
                    "shown. Use Edit on the text before or after it, and leave it out."
                )

    @asynccontextmanager
    async def stream(self, output: Output) -> AsyncIterator[Output]:
        """Redacts live output, where a secret can come in two pieces."""
        held = ""

        async def show(text: str) -> None:
            nonlocal held
            ready, held = self.split(held + text)
            if ready:
                await output(ready)

        yield discard if output is discard else show
        if held:
            await output(self.text(held))


class Redactor:
    """Keeps up with the secret values in the environment, .env files and tools' settings."""

    def __init__(
        self, workspace: Workspace, is_secret: Callable[[str], bool], refresh: Callable[[], None]
    ) -> None:
        """`refresh` brings `is_secret` up to date. Every call begins by asking for `current`."""
        self._refresh = refresh
        self._workspace, self._is_secret = workspace, is_secret
        # It never shrinks: a value stays secret once its file is gone.
        self._known: set[KnownSecret] = set()
        self._redaction = WorkspaceRedaction()
        self._files: list[str] = []
        self._folder_stamps: list[FileStamp] = []
        self._file_stamps: list[FileStamp] = []
        self._scanned = 0.0
        self._add(secrets_of_variables(os.environ))
        for name, key in workspace.settings.keys_to_redact.items():
            self.learn(name, key)

    def learn(self, name: str, value: str) -> None:
        self._add(set(secrets_of(name, value)))

    def learn_passed(self, name: str, value: str) -> None:
        """A command may print what it was given with no name before it, so a word counts too."""
        self.learn(name, value)
        if is_secret_name(name) and len(value) >= 4 and not PLACEHOLDER.fullmatch(value):
            self._add({KnownSecret(value, name, anywhere=True)})

    def current(self) -> WorkspaceRedaction:
        self._refresh()
        is_old = time.monotonic() - self._scanned > RESCAN_SECONDS
        folders = self._workspace.folders
        if (folder_stamps := stamps_of(*folders)) != self._folder_stamps or is_old:
            self._files = [path for top in folders for path in _files_with_secrets(str(top))]
            self._folder_stamps, self._scanned = folder_stamps, time.monotonic()
        if (file_stamps := stamps_of(*self._files)) != self._file_stamps or is_old:
            self._add(self._read_files())
            self._file_stamps = file_stamps
        return self._redaction

    def _add(self, found: set[KnownSecret]) -> None:
        if not found <= self._known:
            self._known = self._known | found
            self._redaction = WorkspaceRedaction(self._known)

    def _read_files(self) -> set[KnownSecret]:
        secret: set[tuple[str, str]] = set()
        public: set[tuple[str, str]] = set()  # such as what was copied from .env.example
        for path in self._files:
            if not ENV_FILE.fullmatch(os.path.basename(path)):
                secret.update(_secret_settings(_text_of(path)))
            else:
                (secret if self._is_secret(path) else public).update(dotenv_variables(path))
        return {known for pair in secret - public for known in secrets_of(*pair)}


def dotenv_variables(path: str) -> list[tuple[str, str]]:
    if not (text := _text_of(path)):
        return []
    from dotenv.parser import parse_stream

    lines = parse_stream(io.StringIO(text))
    return [(line.key, line.value) for line in lines if line.key and line.value]


def _secret_settings(text: str) -> Iterator[tuple[str, str]]:
    for name, value in SETTING.findall(text) + FLAG.findall(text) + QUERY.findall(text):
        if is_secret_variable(name, value) and not PLACEHOLDER.fullmatch(value):
            yield name, value


def _files_with_secrets(root: str) -> Iterator[str]:
    places = (os.path.join(root, os.path.expanduser(name)) for name in (".env", *MIXED_FILES))
    yield from filter(os.path.isfile, places)
    folders, room = deque([root]), MAX_SCANNED
    while folders and room:
        with suppress(OSError), os.scandir(folders.popleft()) as entries:
            for entry in islice(entries, room):
                room -= 1
                if entry.is_dir(follow_symlinks=False):
                    if entry.name[0] != "." and entry.name not in ("node_modules", "venv"):
                        folders.append(entry.path)
                elif entry.name in MIXED_NAMES or ENV_FILE.fullmatch(entry.name):
                    yield entry.path


def _text_of(path: str) -> str:
    if not (os.path.isfile(path) and os.access(path, os.R_OK)):
        return ""
    with open(path, encoding="utf-8-sig", errors="surrogateescape") as file:
        return file.read(MAX_FILE_CHARACTERS)
