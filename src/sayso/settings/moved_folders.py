"""Keeps a workspace's state, which is stored by its path, with the folder when that is renamed.

A folder is known by its inode and its time of birth, which a rename keeps and a copy does not.
"""

import os
import shutil
import struct
import sys
import time
from collections.abc import Iterator
from contextlib import suppress
from pathlib import Path
from typing import NamedTuple

from sayso.storage import (
    locked_folder,
    private_folder,
    read_document,
    workspace_state,
    write_document,
)

FORMAT = 1
RECORD = "folder.json"
KEEP_SET_ASIDE_SECONDS = 30 * 24 * 3600
AT_FDCWD, STATX_BTIME = -100, 0x800
STATX = struct.Struct("I76xqI164x")  # its mask, and the time of birth


class FolderIdentity(NamedTuple):
    """An inode alone is not enough: a new folder often gets that of one just deleted."""

    inode: int
    born_ns: int  # 0 where the disk does not say

    @classmethod
    def of(cls, folder: Path) -> "FolderIdentity":
        return cls(folder.stat().st_ino, _born_ns(folder))

    def is_at(self, path: Path) -> bool:
        with suppress(OSError):
            return path.lstat().st_ino == self.inode and _born_ns(path) == self.born_ns
        return False


class FolderRecord(NamedTuple):
    """Which folder some state belongs to."""

    path: Path
    identity: FolderIdentity
    left_behind: list[str]  # the conversations that stayed at that path, while it was not found

    @classmethod
    def read(cls, state: Path) -> "FolderRecord | None":
        with suppress(OSError, KeyError, TypeError):
            fields = read_document(state / RECORD, FORMAT)
            identity = FolderIdentity(*fields["identity"])
            return cls(Path(fields["path"]), identity, fields["left_behind"])
        return None

    def write(self, state: Path) -> None:
        write_document(state / RECORD, FORMAT, self._asdict() | {"path": str(self.path)})


def follow_at_start(state: Path, workspace: Path) -> None:
    """The quick form of `follow_folder`, which makes no state for a folder that has none."""
    with suppress(OSError):
        own, inode = workspace_state(state, workspace), workspace.stat().st_ino
        if (record := FolderRecord.read(own)) and record.identity.inode == inode:
            return
        if own.exists() or any(each.identity.inode == inode for _, each in _records(own.parent)):
            follow_folder(state, workspace)


def follow_folder(state: Path, workspace: Path) -> None:
    """See to it that the undo history at this path is that of the folder which is there now."""
    own = workspace_state(state, workspace)
    if (record := FolderRecord.read(own)) and record.identity == FolderIdentity.of(workspace):
        return
    with locked_folder(own.parent):
        with suppress(OSError):  # in a container's image, a folder is born again when first written
            info = workspace.stat()
            os.utime(workspace, ns=(info.st_atime_ns, info.st_mtime_ns))
        identity = FolderIdentity.of(workspace)
        if (record := FolderRecord.read(own)) and record.identity != identity:
            _set_aside(own, record)
        for other, its_record in list(_records(own.parent)):
            if other != own and _has_moved_to(workspace, identity, its_record):
                _take_over(other, its_record, own, state)
        FolderRecord(workspace, identity, []).write(own)


def _has_moved_to(workspace: Path, identity: FolderIdentity, record: FolderRecord) -> bool:
    if record.identity != identity:
        return False
    return record.path == workspace or bool(identity.born_ns and not identity.is_at(record.path))


def _set_aside(own: Path, record: FolderRecord) -> None:
    """Another folder has this path now. The former one gets its state when it is next opened."""
    aside = own.with_name(f"moved-{record.identity.inode}-{record.identity.born_ns}")
    if record.identity.born_ns and any(map(record.identity.is_at, record.path.parent.iterdir())):
        _merge(own, aside)
        return
    # It may be gone, and this a new clone of it. So conversations stay, until it turns up.
    conversations = sorted(path.name for path in own.glob("conversations/*"))
    record._replace(left_behind=conversations).write(aside)
    _merge(own / "checkpoints", aside / "checkpoints")
    for old in own.parent.glob("moved-*"):
        holds_only_history = set(os.listdir(old)) <= {RECORD, "checkpoints"}
        if holds_only_history and time.time() - old.stat().st_mtime > KEEP_SET_ASIDE_SECONDS:
            shutil.rmtree(old)


def _take_over(other: Path, record: FolderRecord, own: Path, state: Path) -> None:
    former = workspace_state(state, record.path)
    for name in record.left_behind if former != own else ():
        _merge(former / "conversations" / name, own / "conversations" / name)
    if (other / "checkpoints").exists():  # two databases cannot be joined file by file
        shutil.rmtree(own / "checkpoints", ignore_errors=True)
    (other / "server.json").unlink(missing_ok=True)  # that server works at the former path
    _merge(other, own)
    (other / RECORD).unlink(missing_ok=True)
    with suppress(OSError):
        other.rmdir()


def _merge(source: Path, target: Path) -> None:
    """Move a file or a folder. A file that `target` has already stays on both sides."""
    if source.exists() and not target.exists():
        private_folder(target.parent)
        source.rename(target)
    elif source.is_dir():
        for name in os.listdir(source):
            _merge(source / name, target / name)
        with suppress(OSError):
            source.rmdir()


def _records(workspaces: Path) -> Iterator[tuple[Path, FolderRecord]]:
    for state in workspaces.glob("*/"):
        if record := FolderRecord.read(state):
            yield state, record


def _born_ns(folder: Path) -> int:
    if sys.platform != "linux":
        return int(getattr(folder.stat(), "st_birthtime", 0) * 10**9)
    import ctypes  # on Linux, Python does not offer this time

    statx = getattr(ctypes.CDLL(None), "statx", None)
    answer = ctypes.create_string_buffer(STATX.size)
    if not statx or statx(AT_FDCWD, os.fsencode(folder), 0, STATX_BTIME, answer):
        return 0
    mask, seconds, nanoseconds = STATX.unpack(answer.raw)
    return int(seconds * 10**9 + nanoseconds) if mask & STATX_BTIME else 0
