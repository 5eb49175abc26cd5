"""Works out the command that runs a commit's tests."""

import posixpath
import re
import shlex
import shutil
from pathlib import Path

from sayso.workflow.evals.repository import dependencies_of

PLACEHOLDER = "{tests}"
RUNNABLE = re.compile(
    r"(?:^|/)tests?(?:_[^/]*)?\.py$|_test\.(?:py|go)$|[.-](?:test|spec)\.[cm]?[jt]sx?$"
    r"|(?:^|/)(?:tests?|__tests__)/(?:(?!fixtures|support|helpers|utils)[^/]+/)*[^/]+"
    r"\.(?:[cm]?[jt]sx?|rs)$"
)
SCRIPT_RUNNERS = {"vitest": "vitest run", "jest": "jest", "mocha": "mocha"}
MOCHA_SETUP = re.compile(r"\bmocha\b[^\"]*?((?:--require|-r) [\w@./-]+)")


def command_for(top: Path, tests: list[str], template: str | None) -> str:
    """Empty where none of the files is a test that can be run."""
    runnable = list(filter(RUNNABLE.search, tests))
    if template:
        return template.replace(PLACEHOLDER, _quoted(runnable or tests))
    if not runnable:
        return ""
    suffix = posixpath.splitext(runnable[0])[1]
    if suffix not in (".py", ".go", ".rs"):
        scripts = [path for path in runnable if not path.endswith((".py", ".go", ".rs"))]
        return f"{_script_runner(top)} {_quoted(scripts)}"
    files = [path for path in runnable if path.endswith(suffix)]
    if suffix == ".py":
        return f"{_python_runner(top)} {_quoted(files)}"
    if suffix == ".go":
        return f"go test {_quoted(sorted({f'./{posixpath.dirname(path)}' for path in files}))}"
    return f"cargo test --offline --workspace {_cargo_targets(top, files)}"


def _cargo_targets(top: Path, files: list[str]) -> str:
    """A target is tests/NAME.rs, or a folder with a main.rs. Any other file is a module of one."""
    names = set()
    for file in map(Path, files):
        if file.parent.name == "tests":
            names.add(file.stem)
        elif (top / file.parent / "main.rs").exists():
            names.add(file.parent.name)
    return " ".join(f"--test {shlex.quote(name)}" for name in sorted(names)) or "--tests"


def _python_runner(top: Path) -> str:
    """An editable install leads to the repository itself, so the task's files are put first."""
    environments = [folder for folder in dependencies_of(top) if (folder / "bin").is_dir()]
    if environments:
        programs = shlex.quote(f"{environments[0].name}/bin")
        has_pytest = (environments[0] / "bin" / "pytest").exists()
        runner = f"{programs}/python -m {'pytest -q' if has_pytest else 'unittest'}"
    else:
        runner = "pytest -q" if shutil.which("pytest") else "python3 -m unittest"
    return f"PYTHONPATH=src:. {runner}"


def _script_runner(top: Path) -> str:
    manifest = top / "package.json"
    text = manifest.read_text(errors="replace") if manifest.is_file() else ""
    for program, command in SCRIPT_RUNNERS.items():
        if f'"{program}"' in text:
            setup = MOCHA_SETUP.search(text) if program == "mocha" else None
            return f"node_modules/.bin/{command} {setup[1] if setup else ''}".strip()
    return "node --test"


def _quoted(paths: list[str]) -> str:
    return shlex.join(f"./{path}" if path.startswith("-") else path for path in paths)
