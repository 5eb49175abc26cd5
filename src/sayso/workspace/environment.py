"""The variables that a command starts with."""

import os
import re
import sys
from collections.abc import Collection
from fnmatch import fnmatchcase
from pathlib import Path

from sayso.redaction.names import is_secret_name
from sayso.redaction.variables import is_secret_variable
from sayso.settings import SECRET_VARIABLES
from sayso.workspace.redactor import dotenv_variables
from sayso.workspace.workspace import Workspace

# Installers cannot work without these, so they are passed on, and their passwords are redacted.
PACKAGE_SOURCE = re.compile(r".*(PROXY|INDEX|INDEX_URL|REGISTRY)", re.IGNORECASE)
ENV_FILES = (".env", ".env.local")  # the weaker first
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
        if not is_secret_variable(name, value) or PACKAGE_SOURCE.fullmatch(name)
    }


def passed_variables(workspace: Workspace) -> dict[str, str]:
    """What --pass-env and sandbox.env name, from the environment or else the workspace's .env."""
    settings = workspace.settings
    if not settings.pass_env:
        return {}
    saved = [pair for name in ENV_FILES for pair in dotenv_variables(str(workspace.root / name))]
    return {
        name: value
        for name, value in (*saved, *os.environ.items())
        if name not in settings.secret_variables
        and any(fnmatchcase(name, pattern) for pattern in settings.pass_env)
    }


def withheld_names(workspace: Workspace, given: Collection[str]) -> list[str]:
    """The variables that the user's own shell or a .env would give a program, and sayso did not."""
    saved = [n for name in ENV_FILES for n, _ in dotenv_variables(str(workspace.root / name))]
    names = {*saved, *(name for name in os.environ if is_secret_variable(name, os.environ[name]))}
    return sorted(names - set(given) - workspace.settings.secret_variables)


def _leave_own_virtualenv(variables: dict[str, str], workspace: Path) -> None:
    """`uv run sayso` activates sayso's virtualenv, where a project's packages do not belong."""
    is_by_accident = "VIRTUAL_ENV" in variables and "VIRTUAL_ENV_PROMPT" not in variables
    if not is_by_accident or sys.prefix == sys.base_prefix:  # `activate` sets that prompt
        return
    own = Path(sys.prefix).resolve()
    if os.path.realpath(variables["VIRTUAL_ENV"]) == str(own) and not own.is_relative_to(workspace):
        del variables["VIRTUAL_ENV"]
        folders = variables.get("PATH", os.defpath).split(os.pathsep)
        kept = (folder for folder in folders if Path(folder).parent not in (own, Path(sys.prefix)))
        variables["PATH"] = os.pathsep.join(kept)
