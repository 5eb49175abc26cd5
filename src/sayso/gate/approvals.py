"""Asks for the user's yes. It comes back as a ticket, which lets that one call through, once."""

import asyncio
import hashlib
import json
import secrets
from collections import deque
from dataclasses import dataclass

from sayso.extensions.hooks import HookDecision
from sayso.gate.attempt import JudgedCall
from sayso.protocol import Approval, Refusal
from sayso.workspace.secrets import Secrets
from sayso.workspace.workspace import Workspace, fingerprint

MAX_WAITING = 1000


@dataclass(frozen=True)
class Ticket:
    """What the server remembers of a call that waits for a yes."""

    call_digest: str
    file_state: str  # of the file that the preview showed
    hook_decision: HookDecision  # the hooks must not run again when the call comes back


class Tickets:
    """The approvals that have been asked for, and not yet used."""

    def __init__(self, workspace: Workspace) -> None:
        self._workspace = workspace
        self._waiting: dict[str, Ticket] = {}
        self._used: deque[str] = deque(maxlen=MAX_WAITING)

    async def issue(self, judged: JudgedCall, preview: str) -> Approval:
        ticket = Ticket(_digest(judged), await _file_state(judged), judged.hook_decision)
        if len(self._waiting) >= MAX_WAITING:
            del self._waiting[next(iter(self._waiting))]
        code = secrets.token_urlsafe(16)
        self._waiting[code] = ticket
        verdict = judged.verdict
        approval = Approval(
            detail=self._why_not_accepted(judged.attempt.ticket) + verdict.reason,
            risk=judged.tool.risk,
            rule=verdict.rule,
            preview=preview,
            ticket=code,
            always=verdict.always,
            decided_by=verdict.decided_by,
            hosts=verdict.hosts,
            is_routine_edit=verdict.is_routine_edit,
        )
        redactor = self._workspace.part(Secrets).redactor.current()
        return Approval.from_json(redactor.json(vars(approval)) | {"ticket": code})

    def hook_decision(self, code: str) -> HookDecision | None:
        return self._waiting[code].hook_decision if code in self._waiting else None

    async def redeem(self, judged: JudgedCall) -> bool:
        """Use up the call's ticket, if it was issued for this very call."""
        ticket = self._waiting.get(judged.attempt.ticket)
        if not ticket or ticket.call_digest != _digest(judged):
            return False
        del self._waiting[judged.attempt.ticket]
        self._used.append(judged.attempt.ticket)
        if judged.file and ticket.file_state != await _file_state(judged):
            shown = self._workspace.shown(judged.file)
            raise Refusal(409, f"{shown} changed since the preview. Read it again, then retry.")
        return True

    def _why_not_accepted(self, code: str) -> str:
        if not code:
            return ""
        if code in self._used:
            why = "was already used, and works only once"
        elif code in self._waiting:
            why = "is for a different call"
        else:
            why = "is unknown: mistyped, or from before the server restarted"
        return f"That ticket {why}. Here is a new one. "


def _digest(judged: JudgedCall) -> str:
    # A yes to a command in the sandbox is no yes to the same command outside it.
    call = [judged.attempt.name, judged.verdict.sandbox_level, judged.arguments]
    return hashlib.sha256(json.dumps(call, sort_keys=True, default=repr).encode()).hexdigest()


async def _file_state(judged: JudgedCall) -> str:
    if not judged.file:
        return ""
    # The path is part of it, since a link may have been pointed elsewhere.
    return f"{judged.file}:{await asyncio.to_thread(fingerprint, judged.file)}"
