"""The variables that a command starts with."""

import os
import re
import sys
from pathlib import Path

from sayso.redaction.names import is_secret_name
from sayso.redaction.variables import is_secret_variable
from sayso.settings import SECRET_VARIABLES

# Installers cannot work without these, so they are passed on, and their passwords are redacted.
PACKAGE_SOURCE = re.compile(r".*(PROXY|INDEX|INDEX_URL|REGISTRY)", re.IGNORECASE)
# Nobody is there to type, and output is read as it comes.
UNATTENDED = {
    "PAGER": "cat",
    "GIT_PAGER": "cat",
    "EDITOR": "true",
    "VISUAL": "true",
    "GIT_EDITOR": "true",
    "GIT_TERMINAL_PROMPT": "0",
    "DEBIAN_FRONTEND": "noninteractive",
    "PYTHONUNBUFFERED": "1",
    "TERM": "dumb",
}


def command_environment(workspace: Path) -> dict[str, str]:
    """For a program that the user chose, as a hook is. It keeps a URL that has a password."""
    variables = {
        name: value
        for name, value in os.environ.items()
        if name not in SECRET_VARIABLES
        and not (is_secret_name(name) and is_secret_variable(name, value))
    }
    _leave_own_virtualenv(variables, workspace)
    return variables | UNATTENDED | {"PWD": str(workspace)}


def shell_environment(workspace: Path) -> dict[str, str]:
    """For a command that the model chose."""
    return {
        name: value
        for name, value in command_environment(workspace).items()
        if PACKAGE_SOURCE.fullmatch(name) or not is_secret_variable(name, value)
    }


def _leave_own_virtualenv(variables: dict[str, str], workspace: Path) -> None:
    """`uv run sayso` activates sayso's virtualenv, where a project's packages do not belong."""
    own = Path(sys.prefix).resolve()
    if sys.prefix == sys.base_prefix or own.is_relative_to(workspace):
        return
    if os.path.realpath(variables.get("VIRTUAL_ENV", "/")) == str(own):
        if "VIRTUAL_ENV_PROMPT" in variables:
            return  # the user ran `activate`, so it is no accident
        del variables["VIRTUAL_ENV"]
        folders = variables.get("PATH", os.defpath).split(os.pathsep)
        kept = (folder for folder in folders if Path(folder).parent not in (own, Path(sys.prefix)))
        variables["PATH"] = os.pathsep.join(kept)
