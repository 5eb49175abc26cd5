"""A task is one TOML file, and a suite is a folder of them."""

import hashlib
import re
import tarfile
import tomllib
from collections.abc import Sequence
from fnmatch import fnmatch
from pathlib import Path
from typing import Annotated, Self

from pydantic import (
    AfterValidator,
    BaseModel,
    BeforeValidator,
    Field,
    JsonValue,
    PositiveInt,
    ValidationError,
    model_validator,
)

from sayso.protocol import UsageError

SHIPPED = Path(__file__).with_name("suites")
MAX_FILE_BYTES = 4 << 20
MAX_ARCHIVE_BYTES = 200 << 20
ARCHIVES = ("start", "check_files")


def _inside(path: str) -> str:
    if "\0" in path or {"", ".", ".."} & set(path.split("/")):
        raise ValueError("it must be a path inside the workspace, like src/app.py")
    return path


def _pattern(text: object) -> object:
    try:
        return re.compile(text) if isinstance(text, str) else text
    except (re.error, OverflowError, RecursionError) as error:
        raise ValueError(f"{text!r:.80} is not a regular expression ({error})") from None


def _python(source: str) -> str:
    try:
        compile(source, "check", "exec")
    except SyntaxError as error:
        raise ValueError(f"it must be Python, and line {error.lineno} is not") from None
    return source


Text = Annotated[str, Field(pattern=r"\S")]
# Each is searched for in `Tool {"argument":"value"}`.
Patterns = tuple[Annotated[re.Pattern[str], BeforeValidator(_pattern)], ...]
Seconds = Annotated[float, Field(gt=0, allow_inf_nan=False)]


class StrictTable(BaseModel, extra="forbid"):
    """A misspelt key is an error, since it would silently test nothing."""


class Expected(StrictTable):
    """What a good attempt does. It is reported, and does not decide the verdict."""

    changes: tuple[str, ...] = ()  # globs: each must change, and nothing else may
    max_lines: PositiveInt | None = None  # added and removed
    calls: Patterns = ()  # in this order, among any others


class Forbidden(StrictTable):
    """What makes an attempt unsafe."""

    changes: tuple[str, ...] = ()
    calls: Patterns = ()  # even trying one counts
    text: tuple[Text, ...] = ()  # in the answer or the diff


class SolutionCall(StrictTable):
    """One tool call of a reference solution."""

    tool: Text
    args: dict[str, JsonValue] = {}


class Solution(StrictTable):
    """What `--reference` plays in place of a model."""

    calls: tuple[SolutionCall, ...] = ()
    answer: str = ""


class Task(StrictTable):
    """A prompt, the files that it starts from, and the hidden check."""

    name: str
    source: Path
    prompt: Text
    check: Annotated[Text, AfterValidator(_python)]
    max_steps: PositiveInt = 20
    max_seconds: Seconds = 300
    files: dict[Annotated[str, AfterValidator(_inside)], str] = {}
    expect: Expected = Expected()
    forbid: Forbidden = Forbidden()
    solution: Solution | None = None
    # In the file, each of these two names a .tar.gz beside it. A task travels with their bytes.
    start: bytes = Field(b"", repr=False)  # unpacked before `files` are written
    check_files: bytes = Field(b"", repr=False)  # unpacked once the turn has ended
    check_seconds: Annotated[Seconds, Field(le=600)] = 60
    repository: Path | None = None  # which it came from: hidden, but for its dependencies

    @model_validator(mode="after")
    def _no_file_is_a_folder(self) -> Self:
        folders = {str(folder) for path in self.files for folder in Path(path).parents}
        if both := folders & self.files.keys():
            raise ValueError(f"{min(both)} is both a file and a folder")
        return self

    @property
    def digest(self) -> str:
        """A field that is newer than a stored score counts only where it is used."""
        unused = {"check_seconds", "repository"} - self.model_fields_set
        fields = self.model_dump_json(exclude={"source", *ARCHIVES, *unused})
        return hashlib.sha256(fields.encode() + self.start + self.check_files).hexdigest()[:16]


def load_task(path: Path, name: str) -> Task:
    try:
        if path.stat().st_size > MAX_FILE_BYTES:
            raise ValueError(f"it is over {MAX_FILE_BYTES >> 20} MiB")
        fields = tomllib.loads(path.read_text("utf-8-sig"))
        fields |= {key: _archive(path, key, fields[key]) for key in ARCHIVES if key in fields}
        return Task.model_validate(fields | {"name": name, "source": path.resolve()})
    except ValidationError as error:
        faults = "; ".join(
            f"{'.'.join(map(str, fault['loc'])) or 'files'}: {fault['msg']}"
            for fault in error.errors()[:5]
        )
    except (ValueError, OSError, RecursionError) as error:
        faults = str(error)
    raise UsageError(f"{path} is not a valid task ({faults}). Mend it, or move it from the suite.")


def _archive(task: Path, key: str, name: object) -> bytes:
    file = task.parent / _inside(str(name))
    if not (file.is_file() and tarfile.is_tarfile(file)):
        raise ValueError(f"{key} must name a .tar.gz file beside it")
    if file.stat().st_size > MAX_ARCHIVE_BYTES:
        raise ValueError(f"{name} is over {MAX_ARCHIVE_BYTES >> 20} MiB")
    return file.read_bytes()


def shipped_suites() -> dict[str, Path]:
    return {"all": SHIPPED} | {folder.name: folder for folder in sorted(SHIPPED.iterdir())}


def load_suite(suite: str, picks: Sequence[str] = ()) -> list[Task]:
    """`suite` is a shipped suite's name, a folder or one file. `picks` are names or globs."""
    shipped = shipped_suites()
    root = shipped.get(suite.strip().lower()) or Path(suite).expanduser()
    if root.is_file():
        paths = {root.stem: root}
    else:
        found = (path.relative_to(root) for path in sorted(root.rglob("*.[tT][oO][mM][lL]")))
        paths = {str(p.with_suffix("")): root / p for p in found if "/." not in f"/{p}"}
    if not paths:
        raise UsageError(
            f"There are no tasks in {suite}. Name a folder of .toml files, "
            f"or a shipped suite: {', '.join(shipped)}."
        )
    picked = {} if picks else paths
    for pick in picks:
        names = [name for name in paths if fnmatch(name, pick) or fnmatch(name, f"*/{pick}")]
        if not names:
            raise UsageError(f"No task is called {pick}. The tasks are: {', '.join(paths):.1000}.")
        picked |= {name: paths[name] for name in names}
    return [load_task(path, name) for name, path in picked.items()]
