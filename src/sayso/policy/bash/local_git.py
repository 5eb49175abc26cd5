"""Which git commands keep to what undo can take back, and start no program of their own."""

import re
from itertools import pairwise

from sayso.policy.bash.words import Words, after_options, has_option

GIT_OPTIONS = ("-C", "-c", "--git-dir", "--work-tree", "--namespace", "--config-env")
# Each with the options that would make it run a program, or write a file of the caller's choice.
LOCAL_ACTIONS: dict[str, tuple[str, ...]] = {
    **dict.fromkeys(("add", "stage", "rm", "mv", "restore", "reset", "commit", "tag"), ("",)),
    **dict.fromkeys(("checkout", "switch", "merge", "cherry-pick", "revert", "notes"), ("",)),
    **dict.fromkeys(("init", "update-index", "write-tree", "commit-tree", "hash-object"), ("",)),
    "apply": ("", "--unsafe-paths", "--build-fake-ancestor"),
    "branch": ("", "--edit-description"),
    "rebase": ("x", "--exec", "--edit-todo"),
    "stash": ("", "--output", "--ext-diff"),
}
HARMLESS_LEAD = re.compile(r"--no-pager|-P|--literal-pathspecs|--no-optional-locks")
HARMLESS_SETTING = re.compile(
    r"(user\.(name|email)|(advice|color)\.[\w.]+|init\.defaultbranch|merge\.conflictstyle"
    r"|core\.(autocrlf|quotepath|safecrlf)|rebase\.auto(squash|stash))=.*"
    r"|(commit\.gpgsign|tag\.gpgsign|submodule\.recurse)=false"
    r"|(core\.editor|sequence\.editor|core\.pager)=(true|:|cat)",
    re.IGNORECASE | re.DOTALL,
)
EDITOR_VARIABLES = ("GIT_EDITOR", "GIT_SEQUENCE_EDITOR")
NO_EDITORS = ("true", ":", "cat")
COMMITTING = ("commit", "merge", "rebase", "cherry-pick", "revert")


def split_git(words: Words) -> tuple[Words, Words]:
    """The options before the action, and the action with its arguments."""
    action = after_options(words[1:], GIT_OPTIONS)
    return words[1 : len(words) - len(action)], action


def is_local_git(words: Words) -> bool:
    lead, action = split_git(words)
    if not action or action[0] not in LOCAL_ACTIONS:
        return False
    for before, word in pairwise(("", *lead)):
        is_value = before == "-C" or (before == "-c" and HARMLESS_SETTING.fullmatch(word))
        if not (is_value or word in ("-C", "-c") or HARMLESS_LEAD.fullmatch(word)):
            return False
    return not has_option(action, *LOCAL_ACTIONS[action[0]])


def folders_of(words: Words) -> list[str]:
    """What `-C` names, in order."""
    return [value for option, value in pairwise(split_git(words)[0]) if option == "-C"]


def signs(words: Words, settings: dict[str, str]) -> bool:
    """Whether it needs a signing key, which the sandbox hides. `settings` are git's own."""
    lead, action = split_git(words)
    if not action or action[0] not in (*COMMITTING, "tag"):
        return False
    kind = "tag" if action[0] == "tag" else "commit"
    options = [word for word in action if re.fullmatch(r"-[\w-]+(=.*)?", word)]
    if {"--no-gpg-sign", "--no-sign", "--abort"} & set(options):
        return False
    asked = ("su", "--sign", "--local-user") if kind == "tag" else ("S", "--gpg-sign")
    if has_option((action[0], *options), *asked):
        return True
    is_turned_off = f"{kind}.gpgsign=false" in map(str.lower, lead)
    is_set = settings.get(f"{kind}.gpgsign", "false").lower() in ("", "true", "yes", "on", "1")
    return is_set and not is_turned_off
