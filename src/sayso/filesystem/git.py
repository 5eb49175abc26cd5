"""Runs git for sayso's own needs, in such a way that it starts no program of the project's."""

import os
import subprocess
from pathlib import Path

from sayso.filesystem.git_status import LIST_FILTERS, NO_PROGRAMS, as_variables, without_filters
from sayso.protocol import UsageError
from sayso.workspace.executables import find_program


class GitError(UsageError):
    """Git refused, in these words."""


class Git:
    """Git in the repository that holds one folder."""

    def __init__(self, folder: Path, workspace: Path | None = None) -> None:
        """Give the `workspace` if `folder` is only part of it: no git from there may run."""
        if not (program := find_program(workspace or folder, "git")):
            raise GitError("This needs git, which is not on PATH.")
        self._program, self.top = program, folder
        self.variables = as_variables(NO_PROGRAMS)
        if not (top := self.text_or_nothing("rev-parse", "--show-toplevel")):
            raise GitError(f"This needs a git repository, and git finds none at {folder}.")
        self.top = Path(top)
        self.variables = as_variables(without_filters(self.text_or_nothing(*LIST_FILTERS)))

    def run(self, *words: str, given: bytes = b"") -> bytes:
        done = subprocess.run(
            [self._program, *words],
            cwd=self.top,
            env=os.environ | self.variables,
            input=given,
            capture_output=True,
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
