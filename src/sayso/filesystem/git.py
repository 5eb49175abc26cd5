"""Runs git for sayso's own needs, in such a way that it starts no program of the project's."""

import os
import subprocess
from pathlib import Path

from sayso.protocol import UsageError
from sayso.safe_git import SAFE_OPTIONS, SAFE_VARIABLES
from sayso.workspace.executables import find_program

LIST_FILTERS = ("config", "-z", "--name-only", "--get-regexp", r"^filter\.")


class GitError(UsageError):
    """Git refused, in these words."""


class Git:
    """Git in the repository that holds one folder."""

    def __init__(
        self, folder: Path, workspace: Path | None = None, seconds: float | None = None
    ) -> None:
        """Give the `workspace` if `folder` is only part of it: no git from there may run.

        Each run that takes over `seconds` raises subprocess.TimeoutExpired.
        """
        if not (program := find_program(workspace or folder, "git")):
            raise GitError("This needs git, which is not on PATH.")
        self._program, self._seconds, self.top = program, seconds, folder
        self.variables = dict(SAFE_VARIABLES)
        if not (top := self.text_or_nothing("rev-parse", "--show-toplevel")):
            raise GitError(f"This needs a git repository, and git finds none at {folder}.")
        self.top = Path(top)
        self.variables |= _emptying(self.text_or_nothing(*LIST_FILTERS).split("\0")[:-1])

    def run(self, *words: str, given: bytes = b"") -> bytes:
        done = subprocess.run(
            [self._program, *SAFE_OPTIONS, *words],
            cwd=self.top,
            env=os.environ | self.variables,
            input=given,
            capture_output=True,
            timeout=self._seconds,
        )
        if done.returncode:
            raise GitError(f"git {words[0]}: {done.stderr.decode(errors='replace').strip()}")
        return done.stdout

    def text(self, *words: str, given: bytes = b"") -> str:
        return os.fsdecode(self.run(*words, given=given)).removesuffix("\n")

    def text_or_nothing(self, *words: str) -> str:
        try:
            return self.text(*words)
        except GitError:
            return ""


def _emptying(keys: list[str]) -> dict[str, str]:
    """The variables that turn these settings off. `-c` cannot name a key that holds a `=`."""
    variables = {"GIT_CONFIG_COUNT": str(len(keys))}
    for number, key in enumerate(keys):
        variables |= {f"GIT_CONFIG_KEY_{number}": key, f"GIT_CONFIG_VALUE_{number}": ""}
    return variables
