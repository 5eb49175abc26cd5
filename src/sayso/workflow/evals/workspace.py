"""A throwaway workspace, with its own state and its own real tool server."""

import asyncio
import glob
import io
import json
import os
import tarfile
import tempfile
import zlib
from collections.abc import AsyncIterator, Mapping, Sequence
from contextlib import asynccontextmanager
from dataclasses import replace
from itertools import accumulate
from pathlib import Path

from sayso.client.launcher import ToolServer
from sayso.client.tools import ToolClient
from sayso.protocol import Caller, Json, Mode, SaysoError
from sayso.protocol.operations.base import Operation, Result
from sayso.settings import Settings
from sayso.storage import write_private
from sayso.workflow.evals.repository import MAX_TREE_BYTES, dependencies_of, git, holders_of_history


class TemporaryWorkspace:
    """A folder made for one task, and the client of its tool server."""

    def __init__(self, settings: Settings) -> None:
        self.settings, self.root = settings, settings.workspace
        self.start()

    def start(self) -> None:
        # Bytecode would show in the diff, and could outlive an edit made in the same second.
        variables = {"PYTHONDONTWRITEBYTECODE": "1"}
        variables |= dict.fromkeys(("SAYSO_HOME", "CLAUDE_CONFIG_DIR"), str(self.settings.state))
        self.client = ToolClient(ToolServer(self.settings, variables))

    async def stop(self) -> None:
        await self.client.disconnect()
        self.client.server.close()
        await asyncio.to_thread(self.client.server.wait)

    async def call(self, tool: str, mode: Mode = "auto", /, **arguments: object) -> Json:
        return await self.client.call_unattended(tool, arguments, Caller("eval", "eval", mode=mode))

    async def ask(self, request: Operation[Result]) -> Result:
        return await self.client.ask(request, Caller("eval"))


@asynccontextmanager
async def temporary_workspace(
    user: Settings,
    files: Mapping[str, str],
    hidden: Sequence[Path] = (),
    start: bytes = b"",
    repository: Path | None = None,
) -> AsyncIterator[TemporaryWorkspace]:
    """None of the user's rules, memory or history applies in it, and none is changed."""
    with tempfile.TemporaryDirectory(prefix="sayso-eval-", ignore_cleanup_errors=True) as folder:
        root, home = Path(folder).resolve() / "project", Path(folder).resolve() / "home"
        root.mkdir()
        if start:
            await asyncio.to_thread(_unpack, start, root)
        if repository:
            await asyncio.to_thread(_as_repository, root, dependencies_of(repository))
            hidden = [*hidden, *holders_of_history(repository)]
        for name, text in files.items():
            (root / name).parent.mkdir(parents=True, exist_ok=True)
            (root / name).write_bytes(text.encode())

        # A sandboxed command can read the whole disk, except for what is secret.
        private = (*hidden, user.state, user.config, user.folder / ".env")
        hide = [f"/{glob.escape(str(path))}" for path in private if not root.is_relative_to(path)]
        hide += [pattern for pattern in user.secrets if pattern.startswith(("~/", "/"))]
        config = f"secrets.hide = {json.dumps(hide, ensure_ascii=False)}\n"
        write_private(home / "config.toml", config.encode())

        settings = Settings(folder=root, workspace=root, state=home, config=home)
        workspace = TemporaryWorkspace(
            replace(settings, profiles=user.profiles, max_cost=user.max_cost)
        )
        try:
            yield workspace
        finally:
            await workspace.stop()


def _unpack(archive: bytes, root: Path) -> None:
    try:
        with tarfile.open(fileobj=io.BytesIO(archive)) as files:
            sizes = accumulate(member.size for member in files)
            if any(size > MAX_TREE_BYTES for size in sizes):
                raise SaysoError(f"The task's files are over {MAX_TREE_BYTES >> 20} MiB.")
            _write_members(files, root)
    except (tarfile.TarError, EOFError, KeyError, OSError, zlib.error) as error:
        raise SaysoError(f"The task's start cannot be unpacked: {error}") from None


def _write_members(files: tarfile.TarFile, root: Path) -> None:
    """By hand, since Debian 12's Python 3.11.2 has no `filter` to keep `extractall` inside."""
    links = {}
    for member in files:
        place = Path(os.path.normpath(root / member.name.lstrip("/")))
        if not place.is_relative_to(root):
            raise tarfile.TarError(f"{member.name!r} leads out of the folder.")
        (place if member.isdir() else place.parent).mkdir(parents=True, exist_ok=True)
        if member.issym():
            links[place] = member.linkname
        elif content := files.extractfile(member):
            place.write_bytes(content.read())
            place.chmod(0o755 if member.mode & 0o100 else 0o644)
            os.utime(place, (member.mtime, member.mtime))
    for place, text in links.items():  # last, so that nothing is written through one
        place.symlink_to(text)
    for place in links:
        if not Path(os.path.realpath(place)).is_relative_to(root):
            raise tarfile.TarError(f"{place.name!r} leads out of the folder.")


def _as_repository(root: Path, dependencies: list[Path]) -> None:
    """With one commit, so that `git diff` works and `git log` tells nothing."""
    author = ("-c", "user.name=sayso", "-c", "user.email=sayso@localhost")
    for words in (
        ("init", "--template="),
        ("add", "--force", "."),
        (*author, "commit", "-m", "Start"),
    ):
        git(root, *words, own_config=False)
    lent = [folder for folder in dependencies if not os.path.lexists(root / folder.name)]
    for folder in lent:
        if folder.name != "node_modules":
            (root / folder.name).symlink_to(folder)
            continue
        # Vite and others keep a cache in it, so the folder itself has to be the task's own.
        (root / folder.name).mkdir()
        for package in folder.iterdir():
            if package.name == ".bin" or not package.name.startswith("."):
                (root / folder.name / package.name).symlink_to(package)
    write_private(root / ".git/info/exclude", b"".join(os.fsencode(f"/{f.name}\n") for f in lent))
