"""Finds a model's GGUF file: on disk, or else at its publisher on the Hugging Face hub."""

import io
import logging
import re
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import filelock
import huggingface_hub as hub
from huggingface_hub import constants

from sayso.events import Emit, Notice, Waiting
from sayso.models.base import ModelError
from sayso.models.embedded.cache import cache_folder
from sayso.protocol import UsageError

CHECKPOINT = (
    "config.json",
    "tokenizer.json",
    "tokenizer_config.json",
    "merges.txt",
    "model.safetensors",
)
QUANTISATIONS = ("q4_k_m", "q8_0", "")  # in order of preference


@dataclass(frozen=True)
class WeightsSource:
    """Where on the hub a model is published."""

    repo: str
    file: str = ""  # empty: the best GGUF file there
    converted: bool = False  # published as safetensors, and `file` is made here


PREFERRED = (
    WeightsSource("Qwen/Qwen3-4B-GGUF", "Qwen3-4B-Q4_K_M.gguf"),
    WeightsSource("HuggingFaceTB/SmolLM2-1.7B-Instruct", "SmolLM2-1.7B-Instruct-Q8_0.gguf", True),
)


def find_weights(spec: str, emit: Emit) -> Path:
    """A file that is already here wins, so that a second run needs no network."""
    if spec and (path := Path(spec).expanduser()).is_file():
        return path.resolve()
    sources = [_source_named(spec)] if spec else list(PREFERRED)
    for source in sources:
        if cached := _cached(source):
            return cached
    logging.getLogger("huggingface_hub").setLevel(logging.ERROR)
    *others, last = sources
    for source in others:
        try:
            return _fetch(source, emit)
        except ModelError as error:
            emit(Notice(f"{error} Trying the next model."))
    return _fetch(last, emit)


def _source_named(spec: str) -> WeightsSource:
    named = re.fullmatch(r"(\w[\w.-]*/\w[\w.-]*)(?<!\.gguf)(?:/(.+\.gguf))?", spec)
    if not named:
        raise UsageError(
            f"There is no file {spec}. Use local:FILE.gguf, local:OWNER/REPO "
            "or local:OWNER/REPO/FILE.gguf."
        )
    known = (source for source in PREFERRED if source.repo.lower() == spec.lower())
    return next(known, WeightsSource(named[1], named[2] or ""))


def _cached(source: WeightsSource) -> Path | None:
    if source.converted:
        path = cache_folder("models") / source.file
        return path if path.is_file() else None
    snapshots = Path(constants.HF_HUB_CACHE, f"models--{source.repo.replace('/', '--')}")
    found = [str(path) for path in snapshots.glob(f"snapshots/*/{source.file or '**/*.gguf'}")]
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
    try:
        if source.converted:
            return _convert(source, emit)
        if file := source.file or _best_of(hub.list_repo_files(source.repo)):
            return _download(source.repo, file, emit)
    except Exception as error:  # the hub's client lets the errors of three libraries through
        cause = (
            str(error.__cause__ or error)
            .strip()
            .partition("\n")[0]
            .rstrip(".")
            .removesuffix(": None")
        )
        raise ModelError(f"Could not get {source.repo}: {cause}.") from error
    raise UsageError(f"{source.repo} has no model in one GGUF file. Name a repository that has.")


def _download(repo: str, file: str, emit: Emit) -> Path:
    from huggingface_hub.utils.tqdm import tqdm  # slow, and only a first run needs it

    class Progress(tqdm):
        def __init__(self, *ordered: Any, **named: Any) -> None:
            named |= {"file": io.StringIO(), "disable": False}
            super().__init__(*ordered, **named)  # type: ignore[no-untyped-call]

        def display(self, *_: Any, **__: Any) -> None:
            emit(Waiting(f"Downloading {repo}", int(self.n), int(self.total or 0)))

    emit(Waiting(f"Downloading {repo}"))
    return Path(hub.hf_hub_download(repo, file, tqdm_class=Progress))


def _convert(source: WeightsSource, emit: Emit) -> Path:
    from sayso.models.embedded.convert import convert

    *_, last = [_download(source.repo, file, emit) for file in CHECKPOINT]
    target = cache_folder("models") / source.file
    emit(Waiting(doing := f"Converting {source.repo}, once"))
    with filelock.FileLock(target.with_suffix(".lock")):
        if not target.is_file():  # another process may have made it meanwhile
            partial = target.with_suffix(".partial")
            convert(last.parent, partial, lambda done, total: emit(Waiting(doing, done, total)))
            partial.replace(target)
    return target
