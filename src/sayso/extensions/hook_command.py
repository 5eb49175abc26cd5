"""Runs one hook's command, and reads what it says by Claude Code's conventions."""

import asyncio
import json
import os
import re
import shutil
import signal
from collections.abc import Iterator
from contextlib import suppress
from dataclasses import dataclass
from tempfile import TemporaryFile
from typing import IO

from sayso.extensions.hook_variables import hook_variables
from sayso.protocol import EFFECTS, Effect, Json, as_json
from sayso.settings import Settings
from sayso.settings.hooks import Hook
from sayso.workspace.environment import command_environment
from sayso.workspace.executables import trusted_path

BLOCKS = 2  # the exit status
MAX_OUTPUT_BYTES = 32 << 20  # an updatedInput may hold a whole file
STOPS = ("Stop", "SubagentStop")
OUTPUT_IS_CONTEXT = ("UserPromptSubmit", "SessionStart")
DECISION_KEY = re.compile(r"""["'](permissionDecision|decision)["']\s*:""")
PROJECT_VARIABLE = re.compile(r"\$\{(CLAUDE|SAYSO)_PROJECT_DIR\}|\$(CLAUDE|SAYSO)_PROJECT_DIR\b")


@dataclass(frozen=True)
class HookReply:
    """What one hook said."""

    hook: str = ""  # who says it
    effect: Effect | None = None
    reason: str = ""
    updated_input: Json | None = None
    context: str = ""  # for the model
    notice: str = ""  # for the user


async def run_hook(hook: Hook, event: Json, settings: Settings) -> HookReply:
    name = f"the {hook}"
    if hook.problem:
        return _unclear(hook, f"cannot run. {hook.problem}.")
    try:
        status, stdout, stderr = await _execute(hook, event, settings)
    except TimeoutError:
        return _failed(hook, f"was stopped after {hook.timeout_seconds:g} s.")
    except (OSError, ValueError) as error:
        return _failed(hook, f"could not start: {error}")
    if status == BLOCKS:
        return HookReply(name, "deny", stderr)
    if status:
        return _failed(hook, f"failed (exit {status}). {stderr[-500:]}".strip())
    with suppress(ValueError, RecursionError):
        if isinstance(fields := json.loads(stdout), dict):
            return _from_json(hook, fields)
    if DECISION_KEY.search(stdout) or (hook.blocks_on_failure and stdout.startswith("{")):
        return _unclear(hook, "printed something other than one JSON object.")
    return HookReply(name, context=stdout if hook.event in OUTPUT_IS_CONTEXT else "")


def _failed(hook: Hook, what_happened: str) -> HookReply:
    text = f"The {hook} {what_happened}"
    if hook.blocks_on_failure and hook.event not in STOPS:  # there, it would never let a turn end
        return HookReply(f"the {hook}", "deny", text)
    return HookReply(f"the {hook}", notice=text)


def _unclear(hook: Hook, what_happened: str) -> HookReply:
    """It may have meant no, so a call waits for the user."""
    reply = _failed(hook, what_happened)
    if hook.guards_calls and not reply.effect:
        return HookReply(reply.hook, "ask", reply.notice)
    return reply


def _from_json(hook: Hook, fields: Json) -> HookReply:
    if isinstance(specific := fields.get("hookSpecificOutput"), dict):
        fields = fields | specific
    if isinstance(answer := fields.get("decision"), dict):  # to a PermissionRequest
        fields = fields | {"decision": answer.get("behavior"), "reason": answer.get("message")}
        fields |= {"decision": "ask"} if answer.get("updatedInput") else {}  # no yes to this call

    def text(*keys: str) -> str:
        return next((str(fields[key]).strip() for key in keys if fields.get(key)), "")

    decision = text("permissionDecision", "decision").lower()
    if fields.get("continue") is False:  # the agent is to stop, so a Stop hook has nothing to block
        decision = "" if hook.event in STOPS else "deny"
    decision = {"block": "deny", "approve": "allow"}.get(decision, decision)
    if decision not in ("", *EFFECTS):
        return _unclear(hook, f"decided {decision!r:.40}, which is not deny, ask or allow.")
    updated = fields.get("updatedInput")
    return HookReply(
        f"the {hook}",
        next((effect for effect in EFFECTS if effect == decision), None),
        text("permissionDecisionReason", "reason", "stopReason"),
        updated if isinstance(updated, dict) else None,
        text("additionalContext"),
        text("systemMessage") + "".join(_not_followed(hook, fields)),
    )


def _not_followed(hook: Hook, fields: Json) -> Iterator[str]:
    for key in ("updatedToolOutput", "updatedMCPToolOutput"):
        if key in fields:
            yield f"\nThe {hook} gave {key}, which is ignored: the model saw the real result."
    if fields.get("continue") is False and hook.event == "PostToolUse":
        yield f"\nThe {hook} asked to stop. The model is told, and is not made to."


async def _execute(hook: Hook, event: Json, settings: Settings) -> tuple[int, str, str]:
    # Files, since a pipe would stay open for as long as anything that the hook left running.
    with TemporaryFile() as stdin, TemporaryFile() as stdout, TemporaryFile() as stderr:
        stdin.write(as_json(event).encode() + b"\n")
        stdin.seek(0)
        process = await asyncio.create_subprocess_exec(
            *_command_line(hook, settings),
            stdin=stdin,
            stdout=stdout,
            stderr=stderr,
            cwd=settings.workspace,
            env=command_environment(settings.workspace) | hook_variables(event, settings),
            start_new_session=True,
        )
        try:
            status = await asyncio.wait_for(process.wait(), hook.timeout_seconds)
        finally:
            if process.returncode is None:
                with suppress(ProcessLookupError):
                    os.killpg(process.pid, signal.SIGKILL)
                await process.wait()
        return status, _text_of(stdout), _text_of(stderr)


def _command_line(hook: Hook, settings: Settings) -> list[str]:
    if hook.args is None:
        shell = shutil.which("bash", path=trusted_path(settings.workspace)) or "/bin/sh"
        return [shell, "-c", hook.command]
    words = [os.path.expanduser(hook.command), *hook.args]
    return [PROJECT_VARIABLE.sub(lambda _: str(settings.project_folder), word) for word in words]


def _text_of(file: IO[bytes]) -> str:
    file.seek(0)
    return file.read(MAX_OUTPUT_BYTES).decode(errors="replace").strip()
