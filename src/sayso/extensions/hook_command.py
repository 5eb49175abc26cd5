"""Runs one hook's command, and reads what it says by Claude Code's conventions."""

import asyncio
import json
import os
import shutil
import signal
from contextlib import suppress
from dataclasses import dataclass
from tempfile import TemporaryFile
from typing import IO

from sayso.protocol import EFFECTS, Effect, Json, as_json
from sayso.settings import Settings
from sayso.settings.hooks import Hook
from sayso.workspace.environment import command_environment
from sayso.workspace.executables import trusted_path

BLOCKS = 2  # the exit status
MAX_OUTPUT_BYTES = 32 << 20  # an updatedInput may hold a whole file


@dataclass(frozen=True)
class HookReply:
    hook: str = ""  # who says it
    effect: Effect | None = None
    reason: str = ""
    updated_input: Json | None = None
    context: str = ""  # for the model
    notice: str = ""  # for the user


async def run_hook(hook: Hook, event: Json, settings: Settings) -> HookReply:
    name = f"the {hook}"
    try:
        status, stdout, stderr = await _execute(hook, event, settings)
    except TimeoutError:
        return HookReply(name, notice=f"The {hook} was stopped after {hook.timeout_seconds:g} s.")
    except (OSError, ValueError) as error:
        return HookReply(name, notice=f"The {hook} could not start: {error}")
    if status == BLOCKS:
        return HookReply(name, "deny", stderr)
    if status:
        return HookReply(name, notice=f"The {hook} failed (exit {status}). {stderr[-500:]}".strip())
    with suppress(ValueError, RecursionError):
        if isinstance(fields := json.loads(stdout), dict):
            return _from_json(name, hook.event, fields)
    return HookReply(name, context=stdout if hook.event == "UserPromptSubmit" else "")


def _from_json(name: str, event: str, fields: Json) -> HookReply:
    if isinstance(specific := fields.get("hookSpecificOutput"), dict):
        fields = fields | specific

    def text(*keys: str) -> str:
        return next((str(fields[key]).strip() for key in keys if fields.get(key)), "")

    decision = text("permissionDecision", "decision").lower()
    if fields.get("continue") is False:  # the agent is to stop, so a Stop hook has nothing to block
        decision = "" if event == "Stop" else "deny"
    decision = {"block": "deny", "approve": "allow"}.get(decision, decision)
    updated = fields.get("updatedInput")
    return HookReply(
        name,
        next((effect for effect in EFFECTS if effect == decision), None),
        text("permissionDecisionReason", "reason", "stopReason"),
        updated if isinstance(updated, dict) else None,
        text("additionalContext"),
        text("systemMessage"),
    )


async def _execute(hook: Hook, event: Json, settings: Settings) -> tuple[int, str, str]:
    project = dict.fromkeys(("CLAUDE_PROJECT_DIR", "SAYSO_PROJECT_DIR"), str(settings.folder))
    # Files, since a pipe would stay open for as long as anything that the hook left running.
    with TemporaryFile() as stdin, TemporaryFile() as stdout, TemporaryFile() as stderr:
        stdin.write(as_json(event).encode() + b"\n")
        stdin.seek(0)
        process = await asyncio.create_subprocess_exec(
            shutil.which("bash", path=trusted_path(settings.workspace)) or "/bin/sh",
            *("-c", hook.command),
            stdin=stdin,
            stdout=stdout,
            stderr=stderr,
            cwd=settings.workspace,
            env=command_environment(settings.workspace) | project,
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


def _text_of(file: IO[bytes]) -> str:
    file.seek(0)
    return file.read(MAX_OUTPUT_BYTES).decode(errors="replace").strip()
