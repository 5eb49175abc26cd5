"""The audit log: every call from every client, and who or what decided on it."""

import json
import logging
import os
import time
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from dataclasses import dataclass, field
from datetime import UTC, datetime
from itertools import islice
from typing import Any

from sayso.protocol import Caller, Json, Refusal, Risk, as_json
from sayso.protocol.operations.oversight import AuditRecord, Decision
from sayso.storage import append_line, check_format, open_for_append
from sayso.workspace.secrets import Secrets
from sayso.workspace.workspace import Workspace

FORMAT = 1
MAX_FILE_BYTES = 16 << 20  # then it becomes the older of two files
MAX_TEXT = 4000  # characters of one argument, or of one field of a result
MAX_ITEMS = 50


@dataclass
class AuditEntry:
    """One line of the log. The gate fills it in as the call goes along."""

    tool: str
    args: Json
    conversation: str = ""
    turn: str = ""
    call: str = ""
    risk: Risk | None = None
    decision: Decision = "rejected"
    rule: str = ""
    result: Json = field(default_factory=dict)
    duration_ms: int = 0
    time: str = field(default_factory=lambda: datetime.now(UTC).isoformat(timespec="milliseconds"))
    changed: list[str] = field(default_factory=list)  # paths
    format: int = FORMAT


class AuditLog:
    """One workspace's calls, as JSON Lines in two files: the newer, and the one before."""

    def __init__(self, workspace: Workspace) -> None:
        self.path = workspace.state / "audit.jsonl"
        self._older = workspace.state / "audit.older.jsonl"
        self._redactor = workspace.part(Secrets).redactor

    @contextmanager
    def recording(self, tool: str, arguments: Json, caller: Caller) -> Iterator[AuditEntry]:
        """Log the entry however the call ends."""
        entry = AuditEntry(tool, arguments, caller.conversation, caller.turn, caller.call)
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

    def write(self, entry: AuditEntry) -> None:
        result = entry.result | {"image": "[left out]"} if "image" in entry.result else entry.result
        # Redacted first, since a cut could leave half of a secret.
        fields = self._redactor.current().json(vars(entry) | {"result": result})
        line = as_json({name: _shortened(value, MAX_TEXT) for name, value in fields.items()})
        try:
            self._append(line)
        except OSError as error:  # the call has run, so its caller must still hear how it went
            logging.getLogger("uvicorn.error").error("Cannot write %s: %s", self.path, error)

    def entries(self, containing: str = "") -> Iterator[AuditRecord]:
        """The oldest first. A line that a crash left torn is skipped."""
        for path in filter(os.path.exists, (self._older, self.path)):
            with path.open("rb") as file:
                for line in (line for line in file if containing.encode() in line):
                    with suppress(ValueError):
                        check_format(path, record := json.loads(line), FORMAT)
                        yield record

    def _append(self, line: str) -> None:
        with open(open_for_append(self.path), "ab") as file:
            size = append_line(file.fileno(), line)
            # Another server of this workspace may have moved the file already.
            if size > MAX_FILE_BYTES and self.path.stat().st_size >= size:
                os.replace(self.path, self._older)


def _shortened(value: Any, room: int) -> Any:
    """Long text keeps its two ends, and a long list its start. Parts share their whole's room."""
    if isinstance(value, str) and len(value) > room:
        end = room // 2
        return f"{value[:end]}[... {len(value) - 2 * end:,} characters ...]{value[-end:]}"
    if not isinstance(value, dict | list | tuple):
        return value
    count = min(len(value), MAX_ITEMS, room // 20)
    share = max(20, room * 4 // max(4, count))
    more = f"[... {len(value) - count:,} more ...]" if len(value) > count else ""
    if isinstance(value, dict):
        kept = {
            str(name)[:100]: _shortened(part, share) for name, part in islice(value.items(), count)
        }
        return kept | {"...": more} if more else kept
    return [_shortened(part, share) for part in value[:count]] + ([more] if more else [])
