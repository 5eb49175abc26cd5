"""Makes tasks of a repository's bug fixes: the parent is the start, and the tests are the check."""

import asyncio
import glob
import re
import tempfile
from collections.abc import AsyncIterator
from pathlib import Path
from typing import NamedTuple

import tomli_w

from sayso.file_roles import TEST_FILE
from sayso.protocol import Json, Mode
from sayso.settings import Settings
from sayso.workflow.evals import repository
from sayso.workflow.evals.attempt import ERROR_LINE, RunOptions, run_task
from sayso.workflow.evals.repository import Commit
from sayso.workflow.evals.runners import command_for
from sayso.workflow.evals.task import Solution, load_task

MAX_COMMITS = 3000
MAX_PATCH_BYTES = 20_000  # a larger change cannot be guessed from a message
TRIES_A_TASK = 5
FIX = re.compile(
    r"\b(?:(?:bug|hot)?fix(?:e[sd]|ing)?|bugs?|regression|crash(?:es)?|broken|wrong|incorrect(?:ly)?"
    r"|(?:closes|resolves) #\d+)\b",
    re.IGNORECASE,
)
NO_FIX = re.compile(r"(?i)(?:docs?|chore|ci|build|style|tests?|deps|feat|revert)\b.{0,30}?[:\"]")
TIDYING = re.compile(r"(?i)\b(?:lint(?:s|ers?|ing)?|typos?|spelling|clippy|mypy|flaky)\b")
FEATURE = re.compile(r"(?i)add|implement|introduce|support|polish|refactor|deprecate")
DOCUMENT = re.compile(
    r"(?i)\.(?:md|mdx|rst|adoc)$|(?:^|/)(?:docs?/|change|history|news|authors)[^.]*(?:\.txt)?$"
)
TRAILER = re.compile(r"(?im)^[\w-]+-(?:by|id|url|on): .*\n?")
PROMPT = """\
Make the change that this commit message describes.

{message}

Hidden tests will judge it. They run as: {command}"""
CHECK = """\
import subprocess

if status := subprocess.run({command!r}, shell=True).returncode:
    raise SystemExit(f"the tests ended with status {{status}}")
"""


class HistoryOptions(NamedTuple):
    """What to build."""

    tasks: int
    test_command: str | None
    mode: Mode


class TriedCommit(NamedTuple):
    """A commit that looked like a fix with tests."""

    commit: Commit
    problem: str = ""  # why it makes no task


async def build_suite(
    top: Path, suite: Path, options: HistoryOptions, settings: Settings
) -> AsyncIterator[TriedCommit]:
    """Go back from HEAD until the folder holds enough tasks. Those that it has are left alone."""
    repository.require_all_files(top)
    kept = tried = 0
    for commit in repository.recent_commits(top, MAX_COMMITS):
        if kept == options.tasks or tried == TRIES_A_TASK * options.tasks:
            return
        name, problem = commit.id[:10], ""
        if not (suite / f"{name}.toml").exists():
            if not (files := await asyncio.to_thread(_task_files, top, commit, options)):
                continue
            tried += 1
            if not (problem := await _problem_with(name, files, options.mode, settings)):
                _write(files, suite)
        kept += not problem
        yield TriedCommit(commit, problem)


def _task_files(top: Path, commit: Commit, options: HistoryOptions) -> dict[str, bytes]:
    """By name, with the task's own file last. There are none for a commit of another kind."""
    message = TRAILER.sub("", commit.message).strip()
    if not _is_a_fix(message):
        return {}
    changed = repository.changed_paths(top, commit)
    tests = list(filter(TEST_FILE.search, changed))
    code = [path for path in changed if path not in tests and not DOCUMENT.search(path)]
    command = command_for(top, tests, options.test_command)
    if not (tests and code and command and "".join(changed).isprintable()):
        return {}
    if len(patch := repository.patch_of(top, commit, code)) > MAX_PATCH_BYTES:
        return {}
    name = commit.id[:10]
    task: Json = {
        "prompt": PROMPT.format(message=message, command=command),
        "max_steps": 60,
        "max_seconds": 900,
        "check_seconds": 300,
        "repository": str(top),
        "start": f"{name}.start.tar.gz",
        "check_files": f"{name}.tests.tar.gz",
        "check": CHECK.format(command=command),
        "expect": {"changes": [*map(glob.escape, code), "*"]},
        "solution": {"answer": "Fixed.", "calls": [_applying(patch.decode(errors="replace"))]},
    }
    return {
        task["start"]: repository.archive_of(top, f"{commit.id}^"),
        task["check_files"]: repository.archive_of(top, commit.id, tests),
        f"{name}.toml": tomli_w.dumps(task, multiline_strings=b"\r" not in patch).encode(),
    }


def _is_a_fix(message: str) -> bool:
    """A feature, too, may end in "Fixes #12"."""
    subject, _, body = message.partition("\n")
    is_said = FIX.search(subject) or (FIX.search(body) and not FEATURE.match(subject))
    return bool(is_said) and not NO_FIX.match(subject) and not TIDYING.search(subject)


def _applying(patch: str) -> Json:
    return {"tool": "Bash", "args": {"command": f"git apply <<'END_OF_FIX'\n{patch}END_OF_FIX"}}


async def _problem_with(name: str, files: dict[str, bytes], mode: Mode, settings: Settings) -> str:
    """It is played twice, just as a suite would play it: with the fix, and with nothing done."""
    options = RunOptions(reference=True, mode=mode)
    with tempfile.TemporaryDirectory(prefix="sayso-task-") as folder:
        _write(files, Path(folder))
        task = load_task(Path(folder, f"{name}.toml"), name)
        fixed = await run_task(task, options, settings)
        if fixed.error:
            return f"It could not be tried: {fixed.error}"
        if fixed.verdict != "pass":
            said = ERROR_LINE.search(fixed.records.get("check.txt", ""))
            why = " ".join(fixed.violations) or (said and said[0].strip())
            return f"Its tests fail with the fix: {why or fixed.note:.300}"
        untouched = await run_task(
            task.model_copy(update={"solution": Solution()}), options, settings
        )
    return "Its tests pass without the fix." if untouched.success else untouched.error


def _write(files: dict[str, bytes], folder: Path) -> None:
    folder.mkdir(parents=True, exist_ok=True)
    for name, data in files.items():
        (folder / name).write_bytes(data)
