"""The calls that sayso makes of its own tools, where no model chose them."""

from typing import NamedTuple

from sayso.protocol.json_values import Json

BASH = "Bash"
READ = "Read"
GLOB = "Glob"
GREP = "Grep"
SEARCH_CODE = "search_code"
EDIT = "Edit"
WRITE = "Write"
WEB_FETCH = "WebFetch"
REMEMBER = "remember"
APPLY_PATCH = "apply_patch"  # an OpenAI model calls it unlisted, wherever it may use Edit
LTR_EVALUATE = "ltr_evaluate"


class BuiltinCall(NamedTuple):
    name: str
    arguments: Json


def run_command(command: str, timeout_ms: int | None = None) -> BuiltinCall:
    return BuiltinCall(BASH, {"command": command} | ({"timeout": timeout_ms} if timeout_ms else {}))


def command_output(result: Json) -> str:
    """All that a command wrote, and why it failed."""
    parts = (str(result.get(name, "")).rstrip("\n") for name in ("stdout", "stderr", "error"))
    return "\n".join(filter(None, parts))


def exit_status(result: Json) -> int | None:
    """None where the command did not run to its end."""
    return result.get("exit_code")


def evaluate(expression: str) -> BuiltinCall:
    return BuiltinCall(LTR_EVALUATE, {"expr": expression})


def evaluated_value(result: Json) -> str:
    return str(result.get("value_text", result.get("value", "")))
