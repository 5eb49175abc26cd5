"""Where a search looks, and which of the files there it may show."""

import os
import re
import time
from collections.abc import Callable, Iterable, Iterator
from functools import cached_property, partial
from pathlib import Path

from sayso.filesystem.globs import expand_braces, glob_regex
from sayso.filesystem.ignores import Ignores, ignores_above
from sayso.filesystem.listing import WalkedFile, walk
from sayso.filesystem.text import valid
from sayso.policy.policy import Policy
from sayso.policy.visibility import is_never_seen, is_own_temp, unseen_places
from sayso.toolbox.files.access import explaining
from sayso.toolbox.files.lookalikes import refuse_misspelt
from sayso.workspace.call import Call, ToolError

TIME_LIMIT_SECONDS = 20.0
LEFT_OUT = "Secret and ignored files are left out; to look in an ignored folder, give it as path."


class SearchScope:
    """The file or folder that one call searches, as that caller may see it."""

    def __init__(self, call: Call, path: str) -> None:
        self.root = call.workspace.root
        self.path = call.workspace.resolve(path)
        self._root_prefix = os.path.join(self.root, "")
        self._is_readable = call.workspace.part(Policy).read_filter(call.caller)
        self._workspace = call.workspace
        self._is_unseen = self._unseen_below(call)
        refuse_misspelt(call, self.path)
        with explaining(self.shown(str(self.path))):
            os.stat(self.path)
        self.is_folder = self.path.is_dir()
        self.prefix = os.path.join(self.path if self.is_folder else self.path.parent, "")

    def shown(self, path: str) -> str:
        if path.startswith(self._root_prefix) or not os.path.isabs(path):
            return valid(path.removeprefix(self._root_prefix))
        return valid(self._workspace.shown(Path(path)) if is_own_temp(Path(path)) else path)

    def may_show(self, real_path: str) -> bool:
        """What `path` itself names has been through the policy already."""
        path = Path(real_path)
        return not self.is_folder or (self._is_readable(path) and not self._is_unseen(path))

    def _unseen_below(self, call: Call) -> Callable[[Path], bool]:
        """A search of / or ~ must not stray into /proc, or another conversation's files."""
        never_seen = partial(is_never_seen, call.workspace)
        holds_state = call.workspace.state.is_relative_to(self.root)
        if self.path.is_relative_to(self.root) and not holds_state:
            return lambda path: False
        is_unseen = unseen_places(call.workspace, call.workspace.part(Policy).mode_of(call.caller))
        # If the folder itself is such a place, then a rule has opened it.
        return never_seen if is_unseen(self.path) else lambda p: never_seen(p) or is_unseen(p)

    def inherited_ignores(self) -> Ignores:
        ignores = ignores_above(self.path, self.root)
        # A line like `out/*` hides all that is in a folder without naming the folder.
        return Ignores() if self.ignores_itself or self._hides_all(ignores) else ignores

    @cached_property
    def ignores_itself(self) -> bool:
        """As `.venv` does, with a `*` in its own `.gitignore`. To name it is to want to see in."""
        return self.path != self.root and self._hides_all(Ignores().entering(str(self.path)))

    def _hides_all(self, ignores: Ignores) -> bool:
        return all(ignores.cover(self.prefix + "\0", "\0", kind) for kind in (True, False))

    def walk(self, enter: Callable[[str], bool]) -> Iterator[WalkedFile]:
        inherited = self.inherited_ignores()
        return walk(self.path, enter=enter, inherited=inherited, with_ignored=self.ignores_itself)

    def globs(self, pattern: str) -> list[str]:
        """A pattern's alternatives, each from the searched folder."""
        globs = [glob.removeprefix(self.prefix).removeprefix("./") for glob in _expanded(pattern)]
        if any(glob.startswith(("/", "~/")) or ".." in glob.split("/") for glob in globs):
            raise ToolError("A pattern cannot leave the searched folder. Give the folder as path.")
        return [glob + "**" if glob.endswith("/") else glob for glob in globs]


class Deadline:
    """The time limit of one stage of a search."""

    def __init__(self) -> None:
        self._end = time.monotonic() + TIME_LIMIT_SECONDS

    def seconds_left(self) -> float:
        """Raises TimeoutError when there are none."""
        left = self._end - time.monotonic()
        if left <= 0:
            raise TimeoutError
        return left


def out_of_time() -> str:
    return f"Stopped at the time limit of {TIME_LIMIT_SECONDS:g} s. Narrow the path or the pattern."


def matcher(globs: Iterable[str]) -> Callable[[str], object]:
    return re.compile("|".join(map(glob_regex, globs)) or "(?!)").fullmatch


def _expanded(pattern: str) -> list[str]:
    try:
        return expand_braces(pattern)
    except ValueError as error:
        raise ToolError(str(error)) from None
