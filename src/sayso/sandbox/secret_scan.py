"""Finds the secret files and the repositories in a workspace, before each command."""

import filecmp
import os
import stat
import threading
import time
from collections import deque
from collections.abc import Iterable, Iterator
from contextlib import suppress
from dataclasses import dataclass, field
from pathlib import Path
from typing import NamedTuple

from sayso.protocol import Caller
from sayso.sandbox.repositories import Repositories, Repository
from sayso.storage import read_document, write_document
from sayso.workspace.call import ToolError
from sayso.workspace.news import Audience, News
from sayso.workspace.secrets import Secrets
from sayso.workspace.stamps import FileStamp
from sayso.workspace.workspace import Workspace

FORMAT = 1
TEMPLATE_ENDINGS = (".example", ".sample", ".template", ".dist")
MAX_SECONDS = 5.0
MAX_FINDINGS = 1000  # each is a mount
MAX_PATH_BYTES = 3500  # past 4096, a file can be neither looked at nor masked
SETTLED_NANOSECONDS = 2 * 10**9  # a folder can change again within one tick of its disk's clock


@dataclass
class Findings:
    """What a scan found that the sandbox must hide or protect."""

    # For each secret: whether its place makes it one, so that it must not be moved.
    secrets: dict[Path, bool] = field(default_factory=dict)
    repositories: list[Repository] = field(default_factory=list)


class ScannedFolder(NamedTuple):
    """What one folder held when it was last read."""

    stamp: FileStamp | None
    folders: list[str]
    secrets: list[str]  # a folder's path ends with a slash
    has_git: bool


class SecretScan:
    """Reads again only the folders that changed, so that a warm look costs one stat a folder."""

    def __init__(self, workspace: Workspace) -> None:
        self._workspace, self._root = workspace, workspace.root
        self._secrets = workspace.part(Secrets)
        self._patterns = self._secrets.patterns  # those under which the listings were made
        self._listings: dict[str, ScannedFolder] = {}
        self._repositories = workspace.part(Repositories)
        self._record = workspace.own_state / "hidden.json"
        self._hidden: set[str] = set()  # the marks of what the last look hid, by any server
        self._looking = threading.Lock()
        self._readable: frozenset[Path] = frozenset()  # listed as secret by the user, but tracked
        self._told: dict[str, frozenset[Path]] = {}  # by conversation
        workspace.part(News).sources.append(self._news)

    def look(self) -> Findings:
        deadline = time.monotonic() + MAX_SECONDS
        findings = Findings(dict.fromkeys(self._secrets.places(), True))
        with self._looking:
            if self._patterns != self._secrets.patterns:
                self._patterns, self._listings = self._secrets.patterns, {}
            self._hidden = set(read_document(self._record, FORMAT).get("hidden", ()))
            for top in self._workspace.folders:
                self._look_below(top, self._look_above(top, findings), findings, deadline)
            if (hidden := set(_marks(findings.secrets))) != self._hidden:
                write_document(self._record, FORMAT, {"hidden": sorted(hidden)})
        if original := self._workspace.settings.copy_of:  # a draft's commands can see that too
            copied = [path for path in findings.secrets if path.is_relative_to(self._root)]
            findings.secrets |= {original / path.relative_to(self._root): False for path in copied}
        return findings

    def _news(self, caller: Caller, audience: Audience) -> Iterator[str]:
        untold = self._readable - self._told.get(caller.conversation, frozenset())
        if untold and audience == "user":
            self._told[caller.conversation] = self._readable
            names = [self._workspace.shown(p) for p in sorted(untold) if p.parent not in untold]
            yield (
                f"secrets.hide does not keep commands from reading {', '.join(names):.300}, since "
                "git tracks it. `git rm --cached` ends that, though not for git's history."
            )

    def _look_above(self, top: Path, findings: Findings) -> Repository | None:
        """The workspace may be one part of a repository, whose .env lies further up."""
        repository = None
        for folder in map(str, reversed(top.parents)):
            if folder != "/tmp" and (listing := self._list(folder)):
                repository = self._repositories.at(Path(folder)) if listing.has_git else repository
                for path in listing.secrets:
                    self._note_secret(path, repository, findings)
        findings.repositories += [repository] if repository else []
        return repository

    def _look_below(
        self, top: Path, outer: Repository | None, findings: Findings, deadline: float
    ) -> None:
        waiting = deque([(str(top), outer)])
        while waiting:
            folder, repository = waiting.popleft()
            if not (listing := self._list(folder)):
                findings.secrets[Path(folder)] = False  # a command could open it up, and look
                continue
            if listing.has_git:
                repository = self._repositories.at(Path(folder))
                findings.repositories.append(repository)
            for path in listing.secrets:
                if not self._note_secret(path, repository, findings) and path.endswith("/"):
                    waiting.append((path[:-1], repository))
            for child in listing.folders:
                waiting.append((child, repository))
            _check_limits(findings, deadline)

    def _note_secret(self, path: str, repository: Repository | None, findings: Findings) -> bool:
        """Say whether it is to be hidden. What git tracks is not, or a commit would lose it."""
        real = Path(os.path.realpath(path))
        if not os.path.exists(real) or (os.path.islink(path) and os.access(real, os.X_OK)):
            return True  # nothing is there, or a link to a program or a folder
        if _is_copy_of_template(real):
            return False
        # A command could make out that git tracks a secret that it was never able to read.
        was_hidden = not self._hidden.isdisjoint(_marks([real, *real.parents]))
        if repository and repository.tracks(real, exactly=was_hidden):
            if real not in self._readable and self._secrets.is_listed(real):
                self._readable |= {real}
            return False
        moved = f"{self._root}/elsewhere/{real.name}{'/' if path.endswith('/') else ''}"
        findings.secrets[real] = not self._secrets.is_secret(moved)
        return True

    def _list(self, folder: str) -> ScannedFolder | None:
        """None where there is no way in."""
        try:
            status = os.stat(f"{folder}/.")  # which fails where it cannot be entered
            if _shuts_out_root(status):
                return None
            stamp = FileStamp.of(status)
            known = self._listings.get(folder)
            if not known or known.stamp != stamp:
                settled = time.time_ns() - status.st_ctime_ns > SETTLED_NANOSECONDS
                known = self._listings[folder] = self._read(folder, stamp if settled else None)
            return known
        except (FileNotFoundError, NotADirectoryError):
            return ScannedFolder(None, [], [], has_git=False)
        except OSError:
            return None

    def _read(self, folder: str, stamp: FileStamp | None) -> ScannedFolder:
        if len(os.fsencode(folder)) > MAX_PATH_BYTES:
            raise ToolError(f"Not run: the folders in {folder:.200} nest too deep to guard.")
        folders, secrets, has_git = [], [], False
        with os.scandir(folder) as entries:
            for entry in entries:
                is_folder = entry.is_dir(follow_symlinks=False)
                if entry.name == ".git":
                    has_git = True
                elif self._secrets.is_secret(path := entry.path + "/" * is_folder):
                    secrets.append(path)
                elif is_folder:
                    folders.append(entry.path)
        return ScannedFolder(stamp, folders, secrets, has_git)


def _is_copy_of_template(path: Path) -> bool:
    """After `cp .env.example .env` there is nothing to hide, until the user fills it in."""
    for ending in TEMPLATE_ENDINGS:
        template = path.with_name(path.name + ending)
        with suppress(OSError):
            # A link to the secret itself is always its equal.
            if path.is_file() and not template.samefile(path):
                return template.is_file() and filecmp.cmp(path, template, shallow=False)
    return False


def _marks(paths: Iterable[Path]) -> Iterator[str]:
    """A file is known again by its path after a save, and by its inode after a move."""
    for path in paths:
        yield str(path)
        with suppress(OSError):
            yield str(path.stat().st_ino)


def _shuts_out_root(status: os.stat_result) -> bool:
    """In the sandbox, root cannot enter another user's private folder, even to mask a file."""
    return status.st_uid != 0 and not status.st_mode & stat.S_IXOTH and os.geteuid() == 0


def _check_limits(findings: Findings, deadline: float) -> None:
    if time.monotonic() > deadline:
        raise ToolError(
            f"Not run: the search for secret files to hide took over {MAX_SECONDS:g} s. Another "
            "try goes on from there. sayso is quicker in a project's own folder."
        )
    if len(findings.secrets) + len(findings.repositories) > MAX_FINDINGS:
        raise ToolError(
            f"Not run: the sandbox can guard {MAX_FINDINGS} secret files and repositories, and "
            "this workspace has more. Start sayso in a smaller folder, list harmless files under "
            "secrets.show in its configuration, or set outside_sandbox."
        )
