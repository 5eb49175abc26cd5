"""The audit log: every call from every client, and who or what decided on it."""

import os
import time
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass, field
from datetime import UTC, datetime

from sayso.protocol import Caller, Json, Refusal, Risk, as_json
from sayso.runtime.workspace import Workspace
from sayso.storage import open_for_append

FORMAT = 1


@dataclass
class Entry:
    """One line of the log. The gate fills it in as the call goes along."""

    tool: str
    args: Json
    conversation: str = ""
    turn: str = ""
    call: str = ""
    risk: Risk | None = None
    decision: str = "rejected"  # or the policy's allow, ask or deny; or approved or declined
    rule: str = ""
    result: Json = field(default_factory=dict)
    duration_ms: int = 0
    time: str = field(default_factory=lambda: datetime.now(UTC).isoformat(timespec="milliseconds"))
    format: int = FORMAT


class AuditLog:
    def __init__(self, workspace: Workspace) -> None:
        self.path = workspace.state / "audit.jsonl"

    @contextmanager
    def recording(self, tool: str, arguments: Json, caller: Caller) -> Iterator[Entry]:
        """Log the entry however the call ends."""
        entry = Entry(tool, arguments, caller.conversation, caller.turn, caller.call)
        started = time.monotonic()
        try:
            yield entry
        except Refusal as refusal:
            entry.rule = entry.rule or f"the server ({refusal.status})"
            entry.result = {"error": str(refusal)}
            raise
        except BaseException as error:
            entry.result = {"error": f"Ended by {type(error).__name__}."}
            raise
        finally:
            entry.duration_ms = round((time.monotonic() - started) * 1000)
            self.write(entry)

    def write(self, entry: Entry) -> None:
        descriptor = open_for_append(self.path)
        try:
            os.write(descriptor, (as_json(entry) + "\n").encode())
        finally:
            os.close(descriptor)
