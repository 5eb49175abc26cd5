"""A draft's files as they lie on disk: an overlay's upper folders, or a whole copy.

Paths are named as undo names them: relative in the workspace, and whole outside it.
"""

import os
import stat
from collections.abc import Callable, Iterator
from contextlib import suppress
from dataclasses import asdict, dataclass, field
from pathlib import Path

from sayso.storage import read_document, write_document

FORMAT = 1
WORKSPACE = ""  # its name among an overlay's folders
Skip = Callable[[str], bool]  # whether to leave out a path, with all that it holds


@dataclass
class DraftLayout:
    """How a draft was made. Its server writes this when it first starts."""

    began_ns: int  # by the clock that stamps files
    overlaid: list[str] = field(default_factory=list)  # each has the upper folder of its index
    copy: str = ""  # the path of the copy, where it is one
    why_copy: str = ""

    def write(self, draft: Path) -> None:
        write_document(draft / "layout.json", FORMAT, asdict(self))

    @classmethod
    def read(cls, draft: Path) -> "DraftLayout | None":
        fields = read_document(draft / "layout.json", FORMAT)
        return cls(**fields) if fields else None


class OverlayView:
    """The real folders under the draft's writes, read with no mount."""

    def __init__(self, root: Path, draft: Path, layout: DraftLayout) -> None:
        self._root, self.layout = root, layout
        self._uppers = {
            top: str(upper_folder(draft, number)) for number, top in enumerate(layout.overlaid)
        }

    def own_path(self, path: str) -> str:
        """Where the draft's version is kept, if it has one. Empty outside its folders."""
        for top, upper in self._uppers.items():
            if f"{path}/".startswith(f"{top}/") if top else not os.path.isabs(path):
                return os.path.normpath(f"{upper}/{path[len(top) :]}")
        return ""

    def find(self, path: str) -> str | None:
        """The file on disk that the draft sees at this path. None where it has removed it."""
        if not self.has_touched(path):
            return os.path.join(self._root, path)
        own = self.own_path(path)
        return own if os.path.lexists(own) and not _is_deletion(own) else None

    def has_touched(self, path: str) -> bool:
        if not (own := self.own_path(path)):
            return False
        if os.path.lexists(own):
            return True
        while own not in self._uppers.values():
            if _hides_real_folder(own := os.path.dirname(own)):
                return True
        return False

    def touched(self, skip: Skip) -> Iterator[str]:
        """Every path that may differ from what the draft began with."""
        pending = [(top, False) for top in self._uppers if not skip(top)]
        while pending:
            folder, is_hidden = pending.pop()
            own = self.own_path(folder)
            is_hidden = is_hidden or _hides_real_folder(own)
            names = set(_names_in(own))
            if is_hidden:
                names.update(_names_in(os.path.join(self._root, folder)))
            for path in (os.path.join(folder, name) for name in names):
                if not skip(path):
                    yield path
                    pending.append((path, is_hidden))


class CopyView:
    """A copy at another path, and the stamp that each of its paths had when it was made."""

    def __init__(self, draft: Path, layout: DraftLayout) -> None:
        self._stamps_file, self.layout = draft / "stamps.json", layout

    def own_path(self, path: str) -> str:
        return "" if os.path.isabs(path) else os.path.join(self.layout.copy, path)

    def find(self, path: str) -> str | None:
        own = self.own_path(path)
        return own if os.path.lexists(own) else None

    def has_touched(self, path: str) -> bool:
        return True  # nobody else writes there

    def touched(self, skip: Skip) -> Iterator[str]:
        at_first = read_document(self._stamps_file, FORMAT)["stamps"]
        pending = [""]
        while pending:
            folder = pending.pop()
            now, before = self._stamps_in(folder), at_first.get(folder, {})
            for name in now.keys() | before.keys():
                path = os.path.join(folder, name)
                is_same = now.get(name) == before.get(name)
                if (path in at_first or not is_same) and not skip(path):
                    pending.append(path)
                    if not is_same:
                        yield path

    def note_stamps(self) -> None:
        stamps: dict[str, dict[str, str]] = {}
        for folder, _, _ in os.walk(self.layout.copy):
            name = folder[len(self.layout.copy) + 1 :]
            stamps[name] = self._stamps_in(name)
        write_document(self._stamps_file, FORMAT, {"stamps": stamps})

    def _stamps_in(self, folder: str) -> dict[str, str]:
        own = self.own_path(folder)
        infos = {name: os.lstat(os.path.join(own, name)) for name in _names_in(own)}
        return {name: f"{info.st_ino}:{info.st_ctime_ns}" for name, info in infos.items()}


DraftView = OverlayView | CopyView


def view_of(root: Path, draft: Path) -> DraftView:
    """A draft whose server has never started is an overlay of nothing."""
    layout = DraftLayout.read(draft) or DraftLayout(0)
    return CopyView(draft, layout) if layout.copy else OverlayView(root, draft, layout)


def upper_folder(draft: Path, number: int) -> Path:
    return draft / "layers" / str(number) / "upper"


def _names_in(folder: str) -> list[str]:
    """Nothing, for what is not a real folder."""
    with suppress(FileNotFoundError, NotADirectoryError):
        if os.path.realpath(folder) == folder.rstrip("/"):
            return os.listdir(folder)
    return []


def _is_deletion(own: str) -> bool:
    """An overlay marks one with the character device 0:0."""
    return stat.S_ISCHR(os.lstat(own).st_mode)


def _hides_real_folder(own: str) -> bool:
    """Whether the draft has deleted or replaced a folder, and not merely written in it."""
    with suppress(OSError):
        is_folder = stat.S_ISDIR(os.lstat(own).st_mode)
        return not is_folder or os.getxattr(own, "user.overlay.opaque") == b"y"
    return False
