"""Replaces a file's bytes so that a crash or a full disk does not leave half a file."""

import errno
import os
import secrets
import stat
from contextlib import suppress
from pathlib import Path

# A read-only folder, an owner that we cannot give a file to, or a file that is a mount of its own.
_CANNOT_SWAP = (errno.EACCES, errno.EPERM, errno.EINVAL, errno.ENOTSUP, errno.EROFS, errno.EBUSY)


def new_temporary_name() -> str:
    return f".sayso-{secrets.token_hex(6)}.tmp"


def replace_bytes(
    path: Path, data: bytes, mode: int | None = None, temporary_name: str = ""
) -> None:
    """Write to a real path whose folder exists. Raises OSError, with the file as it was.

    A file keeps its owner, hard links, extended attributes and, unless one is given, its mode.
    A caller that names the temporary file can remove it after a crash.
    """
    temporary = path.with_name(temporary_name or new_temporary_name())
    try:
        old = os.stat(path)
    except FileNotFoundError:
        _swap(path, temporary, data, None, mode)
        return
    if old.st_nlink == 1:
        try:
            _swap(path, temporary, data, old, stat.S_IMODE(old.st_mode) if mode is None else mode)
            return
        except OSError as error:
            if error.errno not in _CANNOT_SWAP:
                raise
    overwrite_bytes(path, data)
    if mode is not None:
        os.chmod(path, mode)


def _swap(
    path: Path, temporary: Path, data: bytes, old: os.stat_result | None, mode: int | None
) -> None:
    # A new file gets the user's usual mode; any other stays private until it has its own.
    flags = os.O_WRONLY | os.O_CREAT | os.O_EXCL
    descriptor = os.open(temporary, flags, 0o666 if mode is None else 0o600)
    try:
        with open(descriptor, "wb") as file:
            file.write(data)
            file.flush()
            if old:
                os.fchown(descriptor, old.st_uid, old.st_gid)
                _copy_attributes(path, descriptor)
            if mode is not None:
                os.fchmod(descriptor, mode)
            os.fsync(descriptor)
        os.replace(temporary, path)
    except BaseException:
        os.unlink(temporary)
        raise


def _copy_attributes(path: Path, descriptor: int) -> None:
    """Access lists are among them. Python offers these calls on Linux alone."""
    with suppress(AttributeError, OSError):
        for name in os.listxattr(path):
            os.setxattr(descriptor, name, os.getxattr(path, name))


def is_half_overwritten(data: bytes, one: bytes, other: bytes) -> bool:
    """Whether a crash could have left `data` while one of these was written over the other."""
    for old, new in ((one, other), (other, one)):
        grown = old + new[len(old) :]
        written = len(os.path.commonprefix([data, new]))  # noqa: RUF071 (these are no paths)
        if len(data) >= len(old) and data[written:] == grown[written : len(data)]:
            return True
    return False


def overwrite_bytes(path: Path, data: bytes) -> None:
    """Write into the file itself. A crash can leave it half written."""
    with path.open("r+b") as file:
        size = file.seek(0, os.SEEK_END)
        # Growing comes first, so that a full disk stops the write while the old bytes are whole.
        try:
            end = size
            while end < len(data):
                end += os.pwrite(file.fileno(), data[end:], end)
        except OSError:
            file.truncate(size)
            raise
        file.seek(0)
        file.write(data[:size])
        file.truncate(len(data))
        os.fsync(file.fileno())
