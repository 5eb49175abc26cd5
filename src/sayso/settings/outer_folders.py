"""Keeps a repository's deny and ask rules in force when sayso starts in one of its subfolders."""

import os
import re
from collections.abc import Callable
from pathlib import Path

from sayso.protocol import UsageError
from sayso.settings import rules
from sayso.settings.layers import SettingsLayer
from sayso.settings.places import up_to_git_root

LIMITS = ("deny", "ask")


def add_outer_limits(
    layer: SettingsLayer, folder: Path, read: Callable[[Path], SettingsLayer]
) -> None:
    """`read` gives a folder's own settings. Those that are no rules stay unused, and are named."""
    for outer in up_to_git_root(folder)[1:]:
        if str(outer) == os.path.expanduser("~"):
            continue  # it may be a repository, and its settings are the user's own
        try:
            theirs = read(outer)
        except UsageError as error:
            layer.ask_about_everything(str(error), f"the settings of {outer}")
            continue
        for found in theirs.values:
            if found.name in LIMITS:
                layer.add(
                    found.name, tuple(_from(outer, text) for text in found.value), found.source
                )
        layer.notices += theirs.notices
        if others := [found.source for found in theirs.values if found.name not in LIMITS]:
            listed = "; ".join(dict.fromkeys(others))
            layer.notices.append(f"Not used in this subfolder: {listed}. Start sayso in {outer}.")


def _from(folder: Path, text: str) -> str:
    """The rule, with a path that starts from its own folder."""
    tool, pattern = rules.split(text)
    if tool not in rules.FILE_TOOLS or not pattern or pattern.startswith(("//", "~")):
        return text
    is_anchored = "/" in pattern.rstrip("/")
    inside = pattern.removeprefix("./").lstrip("/") if is_anchored else f"**/{pattern}"
    start = re.sub(r"[\\*?\[\]]", r"\\\g<0>", str(folder).rstrip("/"))
    return f"{text.partition('(')[0]}(/{start}/{inside})"
