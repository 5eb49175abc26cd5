"""The variables that a command starts with."""

import os
import re
import sys
from pathlib import Path

from sayso.settings import SECRET_VARIABLES

CREDENTIAL = re.compile(
    r"(KEY|TOKEN|SECRET|PASSWORD|PASSWD|PASSPHRASE|CREDENTIALS|_PAT)$"
    r"|API_?KEY|(ACCESS|SECRET|PRIVATE)_KEY|(AUTH|ACCESS|BEARER)_TOKEN|OTLP_\w*HEADERS",
    re.IGNORECASE,
)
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
    variables = {name: value for name, value in os.environ.items() if not _is_secret(name)}
    _leave_own_virtualenv(variables, workspace)
    return variables | UNATTENDED | {"PWD": str(workspace)}


def _is_secret(name: str) -> bool:
    return name in SECRET_VARIABLES or bool(CREDENTIAL.search(name))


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
