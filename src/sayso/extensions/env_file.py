"""Reads the variables that SessionStart hooks set for commands, in $CLAUDE_ENV_FILE."""

from sayso.extensions.hook_command import run_hook
from sayso.protocol import Json
from sayso.settings import Settings
from sayso.settings.hooks import Hook

# It may hold any bash, such as `source .venv/bin/activate`, so it is run as a hook is.
READER = r"""env -0; printf '\0'; . "$CLAUDE_ENV_FILE" >/dev/null || exit 2; env -0"""
SHELLS_OWN = ("_", "PWD", "OLDPWD", "SHLVL")


async def read_env_file(event: Json, settings: Settings) -> tuple[dict[str, str], str]:
    """The variables that it sets, and a notice if it fails."""
    reply = await run_hook(Hook(event="SessionStart", command=READER), event, settings)
    if reply.effect or reply.notice:
        return {}, f"$CLAUDE_ENV_FILE failed, and sets nothing. {reply.reason or reply.notice}"
    before, _, after = reply.context.partition("\0\0")
    pairs = (entry.partition("=") for entry in set(after.split("\0")) - set(before.split("\0")))
    variables = {
        name: value for name, _, value in pairs if name.isidentifier() and name not in SHELLS_OWN
    }
    return variables, ""
