"""The variables that a hook gets, beside the event on its stdin."""

import os
import re

from sayso.protocol import Json
from sayso.settings import Settings
from sayso.settings.hooks import Hook

PROJECT = ("CLAUDE_PROJECT_DIR", "SAYSO_PROJECT_DIR")
# Claude Code's manual has none of these, but many published hooks read them.
FILE = ("CLAUDE_FILE_PATH", "CLAUDE_FILE_PATHS", "CLAUDE_TOOL_INPUT_FILE_PATH")
TOOL, SESSION = "CLAUDE_TOOL_NAME", "CLAUDE_SESSION_ID"
ENV_FILE = "CLAUDE_ENV_FILE"
# A model chose some of the values. One that no process can take must not keep a guard from running.
FIT_FOR_A_PROCESS = re.compile("[^\0\ud800-\udfff]{1,4096}")
READ_WITH_NO_DEFAULT = re.compile(r"\$\{?(CLAUDE_\w++)(?!:?[-+=])")


def hook_variables(event: Json, settings: Settings) -> dict[str, str]:
    arguments = event.get("tool_input", {})
    path = arguments.get("file_path") or arguments.get("notebook_path")
    facts = dict.fromkeys(FILE, path) | {TOOL: event.get("tool_name"), SESSION: event["session_id"]}
    facts[ENV_FILE] = event.get("env_file")
    return dict.fromkeys(PROJECT, str(settings.project_folder)) | {
        name: value
        for name, value in facts.items()
        if isinstance(value, str) and FIT_FOR_A_PROCESS.fullmatch(value)
    }


def unset_variables(hook: Hook) -> list[str]:
    """Those of Claude Code's that its command line reads, and that it will find empty."""
    known = {*PROJECT, *FILE, TOOL, SESSION, *os.environ}
    known |= {ENV_FILE} if hook.event == "SessionStart" else set()
    read = dict.fromkeys(READ_WITH_NO_DEFAULT.findall(hook.command))
    return [f"${name}" for name in read if name not in known]
