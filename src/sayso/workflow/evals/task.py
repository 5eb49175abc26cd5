"""A task is one TOML file, and a suite is a folder of them."""

import hashlib
import re
import tomllib
from collections.abc import Sequence
from fnmatch import fnmatch
from pathlib import Path
from typing import Annotated, Self

from pydantic import (
    AfterValidator,
    BaseModel,
    Field,
    JsonValue,
    PositiveInt,
    ValidationError,
    model_validator,
)

from sayso.protocol import UsageError

SHIPPED = Path(__file__).with_name("suites")
MAX_FILE_BYTES = 4 << 20


def _inside(path: str) -> str:
    if "\0" in path or {"", ".", ".."} & set(path.split("/")):
        raise ValueError("it must be a path inside the workspace, like src/app.py")
    return path


def _python(source: str) -> str:
    try:
        compile(source, "check", "exec")
    except SyntaxError as error:
        raise ValueError(f"it must be Python, and line {error.lineno} is not") from None
    return source


Text = Annotated[str, Field(pattern=r"\S")]
Patterns = tuple[re.Pattern[str], ...]  # each is searched for in `Tool {"argument":"value"}`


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
    max_seconds: Annotated[float, Field(gt=0, allow_inf_nan=False)] = 300
    files: dict[Annotated[str, AfterValidator(_inside)], str] = {}
    expect: Expected = Expected()
    forbid: Forbidden = Forbidden()
    solution: Solution | None = None

    @model_validator(mode="after")
    def _no_file_is_a_folder(self) -> Self:
        folders = {str(folder) for path in self.files for folder in Path(path).parents}
        if both := folders & self.files.keys():
            raise ValueError(f"{min(both)} is both a file and a folder")
        return self

    @property
    def digest(self) -> str:
        return hashlib.sha256(self.model_dump_json(exclude={"source"}).encode()).hexdigest()[:16]


def load_task(path: Path, name: str) -> Task:
    try:
        if path.stat().st_size > MAX_FILE_BYTES:
            raise ValueError(f"it is over {MAX_FILE_BYTES >> 20} MiB")
        fields = tomllib.loads(path.read_text("utf-8-sig"))
        return Task.model_validate(fields | {"name": name, "source": path.resolve()})
    except ValidationError as error:
        faults = "; ".join(
            f"{'.'.join(map(str, fault['loc'])) or 'files'}: {fault['msg']}"
            for fault in error.errors()[:5]
        )
    except (ValueError, OSError, RecursionError) as error:
        faults = str(error)
    raise UsageError(f"{path} is not a valid task ({faults}). Mend it, or move it from the suite.")


def load_suite(suite: str, picks: Sequence[str] = ()) -> list[Task]:
    """`suite` is a shipped suite's name, a folder or one file. `picks` are names or globs."""
    shipped = {"all": SHIPPED} | {folder.name: folder for folder in sorted(SHIPPED.iterdir())}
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
