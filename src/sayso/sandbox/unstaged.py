"""Has git pass over what is masked, on which `add -A`, `stash -u` and `clean` would fail."""

import re
import shlex
from pathlib import Path

from sayso.sandbox.layout import CONFIGURATION, Layout
from sayso.sandbox.repositories import Repository

CLEAN = re.compile(r"\bgit (?:-C \S+ )?clean\b(?:[^;&|\n]* -[a-wyz]*(?P<ignored>[xX]))?")
# Adds $0 to the user's own ignore list. It runs in the sandbox, since a setting names that list.
IGNORE_SCRIPT = r"""
own=$(git config --path core.excludesFile || echo "${XDG_CONFIG_HOME:-$HOME/.config}/git/ignore")
list=$(mktemp) n=${GIT_CONFIG_COUNT:-0}
{ cat "$own" 2>/dev/null; printf '\n%s\n' "$0"; } >"$list"
export GIT_CONFIG_COUNT=$((n + 1)) GIT_CONFIG_KEY_$n=core.excludesFile GIT_CONFIG_VALUE_$n="$list"
exec "$@"
"""
# `git clean -x` heeds only the patterns among its arguments. So $0 becomes the first git on PATH.
REPLACE_GIT_SCRIPT = """
SAYSO_GIT=$(command -v git) && bin=$(mktemp -d) && printf %s "$0" >"$bin/git" &&
  chmod +x "$bin/git" && export SAYSO_GIT PATH="$bin:$PATH"
exec "$@"
"""
GIT_WITH_PATTERNS = """#!/bin/sh
case $1/$3 in
clean/*) shift; exec "$SAYSO_GIT" clean {0} "$@";;
-C/clean) folder=$2; shift 3; exec "$SAYSO_GIT" -C "$folder" clean {0} "$@";;
esac
exec "$SAYSO_GIT" "$@"
"""


def passing_over(
    masked: list[Path], repositories: list[Repository], layout: Layout, command: str
) -> list[str]:
    """The words to put before a command, if it may need any."""
    cleans = list(CLEAN.finditer(command))
    if not (cleans or layout.sandbox_level == "git"):
        return []
    only_cleans = layout.sandbox_level != "git"  # at that level, `git add` must see them
    if only_cleans or command.startswith("git stash"):  # neither can remove a settings.local.json
        masked = [*masked, *(layout.root / name for name in CONFIGURATION)]
    if not (patterns := _patterns_of(masked, repositories)):
        return []
    words = ["/bin/sh", "-c", IGNORE_SCRIPT, "\n".join(patterns)]
    if option := next(filter(None, (clean["ignored"] for clean in cleans)), ""):
        sign = "!" if option == "X" else ""  # -X removes just what is ignored
        arguments = shlex.join(f"--exclude={sign}{pattern}" for pattern in patterns)
        words += ["/bin/sh", "-c", REPLACE_GIT_SCRIPT, GIT_WITH_PATTERNS.format(arguments)]
    return words


def _patterns_of(paths: list[Path], repositories: list[Repository]) -> list[str]:
    names = (
        str(path.relative_to(repository.top))
        for repository in repositories
        for path in paths
        if path.is_relative_to(repository.top)
    )
    return ["/" + re.sub(r"[][*?\\ ]", r"\\\g<0>", name).replace("\n", "?") for name in names]
