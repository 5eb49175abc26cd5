"""Has git pass over what is masked, on which `add -A`, `stash -u` and `clean` would fail."""

import re
from pathlib import Path

from sayso.sandbox.repositories import Repository

# Adds $0 to the user's own ignore list. It runs in the sandbox, since a setting names that list.
SCRIPT = r"""
own=$(git config --path core.excludesFile || echo "${XDG_CONFIG_HOME:-$HOME/.config}/git/ignore")
list=$(mktemp) n=${GIT_CONFIG_COUNT:-0}
{ cat "$own" 2>/dev/null; printf '\n%s\n' "$0"; } >"$list"
export GIT_CONFIG_COUNT=$((n + 1)) GIT_CONFIG_KEY_$n=core.excludesFile GIT_CONFIG_VALUE_$n="$list"
exec "$@"
"""


def ignoring(paths: list[Path], repositories: list[Repository]) -> list[str]:
    """The words to put before a command."""
    names = [
        str(path.relative_to(repository.top))
        for repository in repositories
        for path in paths
        if path.is_relative_to(repository.top)
    ]
    patterns = ("/" + re.sub(r"[][*?\\ ]", r"\\\g<0>", name).replace("\n", "?") for name in names)
    return ["/bin/sh", "-c", SCRIPT, "\n".join(patterns)] if names else []
