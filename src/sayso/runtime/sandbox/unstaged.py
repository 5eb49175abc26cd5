"""Makes `git add -A` pass over hidden files, on which it would otherwise fail."""

import re

from sayso.runtime.sandbox.survey import Findings

# Adds $0 to the user's own ignore list. It runs in the sandbox, since a setting names that list.
SCRIPT = r"""
own=$(git config --path core.excludesFile || echo "${XDG_CONFIG_HOME:-$HOME/.config}/git/ignore")
list=$(mktemp) n=${GIT_CONFIG_COUNT:-0}
{ cat "$own" 2>/dev/null; printf '\n%s\n' "$0"; } >"$list"
export GIT_CONFIG_COUNT=$((n + 1)) GIT_CONFIG_KEY_$n=core.excludesFile GIT_CONFIG_VALUE_$n="$list"
exec "$@"
"""


def ignoring_secrets(findings: Findings) -> list[str]:
    """The words to put before a command."""
    names = [
        str(path.relative_to(repository.top))
        for repository in findings.repositories
        for path in findings.secrets
        if path.is_relative_to(repository.top)
    ]
    patterns = ("/" + re.sub(r"[][*?\\ ]", r"\\\g<0>", name).replace("\n", "?") for name in names)
    return ["/bin/sh", "-c", SCRIPT, "\n".join(patterns)] if names else []
