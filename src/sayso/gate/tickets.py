"""Tickets: each lets one previewed call through, once."""

import hashlib
import json
import secrets
from dataclasses import dataclass

from sayso.extensions.hooks import HookDecision
from sayso.protocol import Json

MAX_WAITING = 1000


@dataclass(frozen=True)
class Ticket:
    call_digest: str
    file_state: str  # of the file that the preview showed
    hook_decision: HookDecision  # the hooks must not run again when the call comes back


class Tickets:
    def __init__(self) -> None:
        self._waiting: dict[str, Ticket] = {}

    def issue(
        self, name: str, arguments: Json, file_state: str, hook_decision: HookDecision
    ) -> str:
        if len(self._waiting) >= MAX_WAITING:
            del self._waiting[next(iter(self._waiting))]
        code = secrets.token_urlsafe(16)
        self._waiting[code] = Ticket(_digest(name, arguments), file_state, hook_decision)
        return code

    def hook_decision(self, code: str) -> HookDecision | None:
        return self._waiting[code].hook_decision if code in self._waiting else None

    def redeem(self, code: str, name: str, arguments: Json) -> Ticket | None:
        """Use up the ticket, if it was issued for this very call."""
        ticket = self._waiting.get(code)
        if ticket and ticket.call_digest == _digest(name, arguments):
            return self._waiting.pop(code)
        return None


def _digest(name: str, arguments: Json) -> str:
    text = json.dumps([name, arguments], sort_keys=True, default=repr)
    return hashlib.sha256(text.encode()).hexdigest()
