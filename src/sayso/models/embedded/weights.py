"""Finds a model's GGUF file: on disk, or else at its publisher on the Hugging Face hub."""

import logging
import re
import shutil
import time
from collections.abc import Sequence
from contextlib import suppress
from dataclasses import replace
from pathlib import Path

import filelock
import huggingface_hub as hub
from huggingface_hub import constants

from sayso.events import Emit, Notice, Waiting
from sayso.models.base import ModelError
from sayso.models.embedded.cache import cache_folder
from sayso.models.embedded.download import HubFile
from sayso.models.embedded.room import gigabytes, require_disk, require_memory
from sayso.models.embedded.sources import PREFERRED, SMOLLM2, SMOLLM3, WeightsSource
from sayso.protocol import SaysoError, UsageError

QUANTISATIONS = ("q4_k_m", "q8_0", "")  # in order of preference
PROGRESS_SECONDS = 0.1
BETTER_MODEL = (
    f"SmolLM3 answers more questions than SmolLM2, and makes small edits. To move to it, run "
    f"sayso --model local:{SMOLLM3.repo} once. It downloads 6.2 GB."
)


def find_weights(spec: str, emit: Emit) -> Path:
    """A file that is already here wins, so that a second run needs no network."""
    if spec and (path := Path(spec).expanduser()).is_file():
        return path.resolve()
    sources = [_source_named(spec)] if spec else list(PREFERRED)
    for source in sources:
        if cached := _cached(source):
            if source == SMOLLM2 and not spec:
                _tell_once(BETTER_MODEL, cached.with_suffix(".told"), emit)
            return cached
    logging.getLogger("huggingface_hub").setLevel(logging.ERROR)
    *others, last = sources
    for source in others:
        try:
            return _fetch(source, emit)
        except ModelError as error:
            if any(_downloads(source).glob("*")):  # it can be had, so it is worth resuming
                raise
            emit(Notice(f"{error} Trying the next model."))
    return _fetch(last, emit)


def _tell_once(text: str, marker: Path, emit: Emit) -> None:
    with suppress(OSError):
        marker.touch(exist_ok=False)
        emit(Notice(text))


def _source_named(spec: str) -> WeightsSource:
    named = re.fullmatch(r"(\w[\w.-]*/\w[\w.-]*)(?<!\.gguf)(?:/(.+\.gguf))?", spec)
    if not named or ".." in Path(spec).parts:
        raise UsageError(
            f"There is no file {spec}. Use local:FILE.gguf, local:OWNER/REPO "
            "or local:OWNER/REPO/FILE.gguf."
        )
    known = (source for source in PREFERRED if source.repo.lower() == spec.lower())
    return next(known, WeightsSource(named[1], named[2] or ""))


def _downloads(source: WeightsSource) -> Path:
    return cache_folder("models") / source.repo.replace("/", "--")


def _copies(source: WeightsSource) -> list[Path]:
    """The folders that may hold its files: sayso's own, and those of the hub's client."""
    shared = Path(constants.HF_HUB_CACHE, f"models--{source.repo.replace('/', '--')}")
    return [_downloads(source), *shared.glob("snapshots/*")]


def _cached(source: WeightsSource) -> Path | None:
    if source.conversion:
        path = cache_folder("models") / source.file
        return path if path.is_file() else None
    pattern = source.file or "**/*.gguf"
    found = [str(path) for folder in _copies(source) for path in folder.glob(pattern)]
    return Path(best) if (best := _best_of(found)) else None


def _best_of(files: list[str]) -> str:
    """Leaves out vision adapters and models that come in several parts."""
    whole = [
        file
        for file in sorted(files)
        if file.endswith(".gguf") and not re.search(r"mmproj|-of-\d+\.gguf", file)
    ]
    return next((file for kind in QUANTISATIONS for file in whole if kind in file.lower()), "")


def _fetch(source: WeightsSource, emit: Emit) -> Path:
    emit(Waiting(f"Downloading {source.repo}"))
    try:
        with filelock.FileLock(f"{_downloads(source)}.lock"):
            return _cached(source) or _make(source, emit)  # another process may have, meanwhile
    except SaysoError:
        raise
    except Exception as error:  # the hub's client lets the errors of three libraries through
        cause = str(error.__cause__ or error).strip().partition("\n")[0]
        cause = cause.rstrip(".").removesuffix(": None")
        raise ModelError(f"Could not get {source.repo}: {cause}.") from error


def _make(source: WeightsSource, emit: Emit) -> Path:
    repo, conversion = source.repo, source.conversion
    source = replace(source, file=source.file or _best_of(hub.list_repo_files(repo)))
    if not source.file:
        raise UsageError(f"{repo} has no model in one GGUF file. Name a repository that has.")
    names = source.published_files
    whole = (f for f in _copies(source) if all((f / name).is_file() for name in names))
    folder = next(whole, None)
    files = [] if folder else [HubFile.find(repo, name, _downloads(source)) for name in names]
    made = conversion.size if conversion else 0
    require_memory(repo, made or sum(file.size for file in files))
    require_disk(repo, cache_folder("models"), made + sum(f.size - f.bytes_here for f in files))
    if files:
        _download(repo, files, emit)
    if not conversion:
        return (folder or _downloads(source)) / source.file

    from sayso.models.embedded.convert import convert

    target = cache_folder("models") / source.file
    partial = target.with_suffix(".partial")
    emit(Waiting(doing := f"Converting {repo}, once"))
    folder = folder or _downloads(source)
    convert(folder, conversion, partial, lambda done, total: emit(Waiting(doing, done, total)))
    partial.replace(target)
    shutil.rmtree(_downloads(source), ignore_errors=True)
    return target


def _download(repo: str, files: Sequence[HubFile], emit: Emit) -> None:
    total, here = sum(file.size for file in files), sum(file.bytes_here for file in files)
    left = f", of which {gigabytes(total - here)} are left" if here else ""
    emit(Notice(f"Downloading {repo}: {gigabytes(total)}{left}. If it stops, it will resume."))
    shown = 0.0

    def show_progress() -> None:
        nonlocal shown
        if time.monotonic() - shown >= PROGRESS_SECONDS:
            shown = time.monotonic()
            emit(Waiting(f"Downloading {repo}", sum(file.bytes_here for file in files), total))

    for file in files:
        file.download(show_progress)
