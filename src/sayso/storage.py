"""Where sayso keeps its state, in files that only their owner can read."""

import hashlib
import json
import os
import shutil
import tempfile
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import Any

import platformdirs


class StorageError(OSError):
    """A stored file cannot be used."""


def state_folder(home: str | None) -> Path:
    return Path(home).expanduser().resolve() if home else platformdirs.user_state_path("sayso")


def config_folder(home: str | None) -> Path:
    return Path(home).expanduser().resolve() if home else platformdirs.user_config_path("sayso")


def workspace_state(state: Path, workspace: Path) -> Path:
    """The folder for one workspace's conversations, audit log and checkpoints."""
    return state / "workspaces" / hashlib.sha256(os.fsencode(workspace)).hexdigest()[:16]


def private_folder(path: Path) -> Path:
    """Create a folder, and its missing parents, for the owner alone."""
    if not path.is_dir():
        private_folder(path.parent)
        path.mkdir(mode=0o700, exist_ok=True)
    return path


def remove_tree(folder: Path) -> None:
    """Remove a folder if it is there, with any read-only ones in it."""
    for parent, names, _ in os.walk(folder):
        for path in (Path(parent, name) for name in names):
            if not path.is_symlink():
                path.chmod(0o700)
    if folder.exists():
        folder.chmod(0o700)
        shutil.rmtree(folder)


@contextmanager
def locked_folder(folder: Path) -> Iterator[None]:
    """Wait until no other thread or process holds it."""
    import fcntl  # native Windows must get as far as its error message

    with writing(folder):
        descriptor = os.open(private_folder(folder), os.O_RDONLY)
    try:
        with suppress(OSError):  # a network drive may lock only files
            fcntl.flock(descriptor, fcntl.LOCK_EX)
        yield
    finally:
        os.close(descriptor)


@contextmanager
def writing(path: Path) -> Iterator[None]:
    """Name the file and the fix when the disk is full, or read-only."""
    try:
        yield
    except OSError as error:
        fix = "Make room there, or set SAYSO_HOME to a folder that you can write to."
        raise StorageError(f"Cannot write {path}: {error.strerror}. {fix}") from error


def open_for_append(path: Path) -> int:
    with writing(path):
        private_folder(path.parent)
        return os.open(path, os.O_RDWR | os.O_APPEND | os.O_CREAT, 0o600)


def append_line(descriptor: int, text: str) -> int:
    """Add a line, and give the size that the file had. A line left torn never swallows it."""
    size = os.fstat(descriptor).st_size
    is_torn = size > 0 and os.pread(descriptor, 1, size - 1) != b"\n"
    unwritten = memoryview(("\n" * is_torn + text + "\n").encode())
    while unwritten:
        unwritten = unwritten[os.write(descriptor, unwritten) :]
    return size


def write_private(path: Path, data: bytes) -> None:
    """Replace a file in one step, so that a crash leaves the old one or the new one."""
    descriptor, temporary = tempfile.mkstemp(dir=private_folder(path.parent), prefix=".writing-")
    try:
        with open(descriptor, "wb") as file:
            file.write(data)
        os.replace(temporary, path)
    except BaseException:
        os.unlink(temporary)
        raise


def write_document(path: Path, version: int, content: dict[str, Any]) -> None:
    text = json.dumps({"format": version} | content, indent=2) + "\n"
    with writing(path):
        write_private(path, text.encode())


def read_document(path: Path, version: int) -> dict[str, Any]:
    """Read what `write_document` wrote; a missing file is an empty document."""
    try:
        document = json.loads(path.read_bytes())
    except FileNotFoundError:
        return {}
    except ValueError as error:
        raise StorageError(f"{path} is not valid JSON ({error}). Mend or remove it.") from error
    check_format(path, document, version)
    return {name: value for name, value in document.items() if name != "format"}


def check_format(path: Path, record: object, version: int) -> None:
    found = record.get("format") if isinstance(record, dict) else None
    if not isinstance(found, int):
        raise StorageError(f"{path} has no format version. Mend or remove it.")
    if found > version:
        raise StorageError(f"{path} was written by a newer sayso (format {found}). Upgrade sayso.")
