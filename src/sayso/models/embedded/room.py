"""Checks that this machine has the memory and the disk for a model, before any is spent."""

import shutil
from contextlib import suppress
from pathlib import Path

import psutil

from sayso.models.base import ModelError

WORKING_BYTES = 1_200_000_000  # beside the weights: the window's state, and sayso itself
CONTAINER_LIMIT = Path("/sys/fs/cgroup/memory.max")


def gigabytes(size: int) -> str:
    return f"{size / 1e9:.1f} GB"


def require_memory(model: str, weights_bytes: int) -> None:
    needed, total = weights_bytes + WORKING_BYTES, psutil.virtual_memory().total
    with suppress(OSError, ValueError):  # no container, or one with no limit
        total = min(total, int(CONTAINER_LIMIT.read_bytes()))
    if total < needed:
        raise ModelError(
            f"{model} needs {gigabytes(needed)} of memory, and this machine has "
            f"{gigabytes(total)}. Use a smaller model, or a hosted one."
        )


def require_disk(model: str, folder: Path, needed: int) -> None:
    if (free := shutil.disk_usage(folder).free) < needed:
        raise ModelError(
            f"{model} needs {gigabytes(needed)} of disk in {folder}, which has {gigabytes(free)} "
            "free. Make room, or set XDG_CACHE_HOME to another disk."
        )
