"""Checks the settings that widen the sandbox, so that none fails in silence."""

import os
from collections.abc import Iterator
from pathlib import Path

from sayso.protocol import UsageError
from sayso.settings.options import SANDBOX_OPTIONS, SECRET_VARIABLES, SettingValue


def check_sandbox_settings(applied: list[SettingValue], folder: Path) -> Iterator[str]:
    """Gives notices. A flag that cannot be obeyed is an error."""
    is_remote = any(found.name == "server_url" for found in applied)
    for found in (found for found in applied if found.name in SANDBOX_OPTIONS):
        is_flag = found.source.startswith("--")
        if is_remote and is_flag:
            yield f"{found.source} is ignored: the tool server runs elsewhere. Pass it to that."
            continue
        for name in found.value:
            is_variable = found.name == "pass_env"
            problem = _variable_problem(name) if is_variable else folder_problem(name, folder)
            if problem and is_flag:
                raise UsageError(f"{found.source} names {name}, {problem}.")
            if problem:
                yield f"{found.source} names {name}, {problem}. It is ignored."


def folder_problem(name: str, start: Path) -> str:
    """Why a folder cannot be added. Empty if it can."""
    named = start / os.path.expanduser(name)
    if not os.path.isdir(named):
        return "which is not a folder"
    folder = named.resolve()
    if folder == folder.parent or folder.parts[1] in ("proc", "dev", "sys"):
        return "which the sandbox cannot hand over"
    return ""


def _variable_problem(name: str) -> str:
    if name in SECRET_VARIABLES:
        return "which is sayso's own key. Export it under another name"
    return ""
