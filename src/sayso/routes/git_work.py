"""The user's own changes, as git knows them, for a model to review."""

import os
from pathlib import Path

from sayso.filesystem.diffs import unified_diff
from sayso.filesystem.git import Git
from sayso.filesystem.text import decoded, is_binary, valid
from sayso.policy.policy import Policy
from sayso.protocol import Caller, UsageError
from sayso.protocol.operations.changes import DiffWork, WorkInGit
from sayso.workspace.secrets import Secrets
from sayso.workspace.workspace import Workspace

MAX_NEW_FILE_BYTES = 256 << 10
MAX_DIFF_CHARACTERS = 4 << 20
MAX_MESSAGE_CHARACTERS = 4000
LOG = ("log", "--no-merges", "--no-show-signature", "--max-count=50", "--format=%h %B")
DIFF = ("diff", "--no-ext-diff", "--no-textconv", "--no-color", "--ignore-submodules=dirty")


def diff_work(request: DiffWork, workspace: Workspace, caller: Caller) -> WorkInGit:
    git, root = Git(workspace.root), workspace.root
    since, here = _starting_point(git, request.base), ("-C", str(root))
    compare = (*here, *DIFF, "--relative", since)
    tracked = git.text(*compare, "--name-only", "--no-renames", "-z").split("\0")[:-1]
    new = git.text(*here, "ls-files", "--others", "--exclude-standard", "-z").split("\0")[:-1]
    may_read = workspace.part(Policy).read_filter(caller)
    hidden = {path for path in tracked + new if not may_read(root / path)}
    excluded = (f":(exclude,literal){path}" for path in hidden.intersection(tracked))
    diff = valid(decoded(git.run(*compare, "--", ".", *excluded)))
    for path in new:
        if path not in hidden and len(diff) < MAX_DIFF_CHARACTERS:
            diff += _as_new_file(root, path)
    messages = git.text(*here, *LOG, f"{since}..HEAD", "--", ".") if request.base else ""
    return {
        "diff": workspace.part(Secrets).redact(diff)[:MAX_DIFF_CHARACTERS],
        "paths": sorted({*tracked, *new} - hidden),
        "hidden": sorted(hidden),
        "since": since,
        "messages": workspace.part(Secrets).redact(valid(messages))[:MAX_MESSAGE_CHARACTERS],
    }


def _starting_point(git: Git, base: str) -> str:
    if not base:
        head = git.text_or_nothing("rev-parse", "--verify", "HEAD")
        return head or git.text("hash-object", "-t", "tree", "--stdin")  # nothing is committed yet
    commit = git.text_or_nothing("rev-parse", "--verify", "--end-of-options", f"{base}^{{commit}}")
    if not commit:
        raise UsageError(f"Git knows no branch or commit {base!r:.100}. Check it, or fetch it.")
    if not (shared := git.text_or_nothing("merge-base", commit, "HEAD")):
        raise UsageError(
            f"HEAD shares no history with {base}. In a shallow clone, run `git fetch --unshallow`."
        )
    return shared


def _as_new_file(root: Path, path: str) -> str:
    file = root / path
    is_plain = file.is_file() and not file.is_symlink() and os.access(file, os.R_OK)
    if is_plain and file.stat().st_size <= MAX_NEW_FILE_BYTES:
        data = file.read_bytes()
        if not is_binary(data):
            return unified_diff(path, None, decoded(data))
    return f"{path}: new, and not shown (binary, large, or no plain file)\n"
