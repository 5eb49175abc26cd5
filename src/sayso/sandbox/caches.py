"""Build caches that last between commands, and that never reach the user's own."""

import fcntl
import hashlib
import os
import sys
from collections.abc import Iterator
from contextlib import ExitStack
from pathlib import Path
from typing import NamedTuple

from sayso.storage import private_folder


class Cache(NamedTuple):
    """Where a tool keeps its cache, and the variable that moves it."""

    variable: str
    default: str = ""  # empty where it lies in another cache unless it is moved
    # Such a cache serves a build while it is read-only, and an empty one would not.
    holds_downloads: bool = False

    @property
    def folder(self) -> Path | None:
        named = os.path.expanduser(os.environ.get(self.variable) or self.default)
        return Path(os.path.realpath(named)) if os.path.isabs(named) else None


PNPM_STORE = Cache("pnpm_config_store_dir", "~/.local/share/pnpm/store")
CACHES = (
    Cache("XDG_CACHE_HOME", "~/.cache"),
    *map(Cache, ("UV_CACHE_DIR", "NPM_CONFIG_CACHE", "CCACHE_DIR")),
    Cache("GOCACHE", "~/Library/Caches/go-build" if sys.platform == "darwin" else ""),
    Cache("PIP_CACHE_DIR", "~/Library/Caches/pip" if sys.platform == "darwin" else ""),
    Cache("npm_config_cache", "~/.npm"),
    Cache("BUN_INSTALL_CACHE_DIR", "~/.bun/install/cache"),
    Cache("YARN_GLOBAL_FOLDER", "~/.yarn/berry", holds_downloads=True),
    Cache("CARGO_HOME", "~/.cargo", holds_downloads=True),
    Cache("GOPATH", "~/go", holds_downloads=True),
    Cache("GOMODCACHE", holds_downloads=True),
    Cache("GRADLE_USER_HOME", "~/.gradle", holds_downloads=True),
    Cache("NUGET_PACKAGES", "~/.nuget/packages", holds_downloads=True),
    Cache("", "~/.m2", holds_downloads=True),
    PNPM_STORE,
)
# These say which registry to use, so a cache that is moved needs them too.
SETTINGS_IN_A_CACHE = ("config.toml", "config", "gradle.properties")


class Caches:
    """One workspace's set.

    With overlay mounts, a command sees the user's cache at its usual place, and its writes land
    in the state folder. Without them, or where the user has no such cache, it gets an empty one.
    """

    def __init__(self, parent: Path) -> None:
        self._parent = parent
        self.own = self._parent / "own"
        self._folders = {cache: folder for cache in CACHES if (folder := cache.folder)}
        folders = sorted(set(self._folders.values()))
        usable = [f for f in folders if f.is_dir() and not self._parent.is_relative_to(f)]
        self.users = [f for f in usable if not any(parent in usable for parent in f.parents)]

    def claim(self, until: ExitStack) -> bool:
        """Two overlays cannot share their writes, so only the first server's last."""
        lock = until.enter_context((private_folder(self._parent) / "lock").open("w"))
        try:
            fcntl.flock(lock, fcntl.LOCK_EX | fcntl.LOCK_NB)
        except OSError:
            return False
        return True

    def mounts(self, lasting: bool) -> Iterator[str | Path]:
        """For bubblewrap to make once. Each command then binds `merged` over the user's cache."""
        for folder in self.users:
            merged = private_folder(self.merged(folder))
            upper, work = (private_folder(merged.with_name(name)) for name in ("upper", "work"))
            yield from ("--overlay-src", folder)
            if lasting:
                yield from ("--overlay", upper, work, merged)
            else:  # it still sees what has lasted so far
                yield from ("--overlay-src", upper, "--tmp-overlay", merged)

    def merged(self, folder: Path) -> Path:
        return self._parent / hashlib.sha256(bytes(folder)).hexdigest()[:16] / "merged"

    def as_added(self, path: Path) -> Path:
        """Where a path lies if a command added it to one of the user's caches. Else itself."""
        for folder in filter(path.is_relative_to, self.users):
            added = self.merged(folder).with_name("upper") / path.relative_to(folder)
            if os.path.lexists(added):
                return added
        return path

    def variables(self, writable: list[Path], parent: Path, online: bool) -> dict[str, str]:
        """Moves each cache that is not in a `writable` folder to one in `parent`."""
        moved: dict[str, str] = {}
        tops = tuple(f"{top}/" for top in writable)
        for cache, folder in self._folders.items():
            if not cache.variable:
                continue
            if f"{folder}/".startswith(tops):
                # pnpm would else put its store in the workspace, which is another mount.
                moved |= {cache.variable: str(folder)} if cache is PNPM_STORE else {}
                continue
            own = parent / cache.variable.lower()
            if cache.holds_downloads and folder.is_dir() and not os.path.lexists(own):
                if not (online and parent == self.own):
                    continue
                _link_settings(folder, private_folder(own))
            moved[cache.variable] = str(own)
        return moved


def _link_settings(users: Path, own: Path) -> None:
    for name in SETTINGS_IN_A_CACHE:
        if (users / name).is_file():
            (own / name).symlink_to(users / name)
