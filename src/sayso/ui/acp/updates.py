"""Puts a conversation's events into the updates that an editor draws."""

import secrets
from collections import defaultdict
from collections.abc import Iterator
from pathlib import Path
from typing import Any

from acp import schema

from sayso.events import (
    ApprovalAnswered,
    ApprovalAsked,
    AssistantMessage,
    CallStarted,
    Compacted,
    Event,
    Notice,
    OutputDelta,
    TextDelta,
    ThinkingDelta,
    ToolCall,
    ToolResult,
    TurnEnded,
    UserMessage,
    Waiting,
)
from sayso.protocol import ToolKind
from sayso.protocol.text import printable
from sayso.ui.acp.content import Content, diff_or_text, prose, result_content, verbatim, words
from sayso.ui.text import describe_call

LIVE_CHARACTERS = 4000  # each update replaces the output that is shown
KINDS: dict[ToolKind, schema.ToolKind] = {
    "read": "read",
    "edit": "edit",
    "search": "search",
    "command": "execute",
    "job": "execute",
    "fetch": "fetch",
    "delegate": "think",
    "todo": "think",
}


class EditorUpdates:
    """Turns one conversation's events into ACP session updates."""

    def __init__(self, workspace: Path) -> None:
        self._workspace = workspace
        self._streamed = self._waiting_for = ""
        # By the model's id for each open call. It may use that id again, so editors get another.
        self._ids: dict[str, str] = defaultdict(lambda: secrets.token_hex(6))
        self._kinds: dict[str, ToolKind] = {}
        self._output: dict[str, str] = {}
        self._previews: dict[str, list[Content]] = {}

    def of(self, event: Event) -> Iterator[Any]:
        match event:
            case UserMessage(label=""):
                yield schema.UserMessageChunk(content=words(event.text))
            case TextDelta():
                self._streamed += event.text
                yield schema.AgentMessageChunk(content=words(event.text))
            case ThinkingDelta():
                yield schema.AgentThoughtChunk(content=words(event.text))
            case AssistantMessage():
                streamed, self._streamed = self._streamed.strip(), ""
                if not streamed.endswith(text := event.text.strip()):
                    yield schema.AgentMessageChunk(content=words(text.removeprefix(streamed)))
            case CallStarted(call=call):
                self._kinds[call.id] = call.kind
                yield schema.ToolCallStart(status="in_progress", **self._about(call))
            case ApprovalAnswered(answer=answer) if answer.approves:
                yield schema.ToolCallProgress(
                    tool_call_id=self._ids[event.call_id], status="in_progress"
                )
            case OutputDelta(call_id=call_id):
                output = (self._output.get(call_id, "") + event.text)[-LIVE_CHARACTERS:]
                self._output[call_id] = output
                yield schema.ToolCallProgress(
                    tool_call_id=self._ids[call_id], content=[verbatim(output)]
                )
            case ToolResult() if event.call_id in self._ids:
                yield self._finish(event)
            case Notice():
                yield schema.AgentThoughtChunk(content=words(f"{event.text}\n\n"))
            case Waiting() if event.total and event.what != self._waiting_for:
                self._waiting_for = event.what
                yield from self.of(Notice(event.what))
            case Compacted():
                yield from self.of(Notice("The conversation was shortened, to fit the window."))
            case TurnEnded():
                self._streamed = ""
                reason = event.reason if event.status == "blocked" else ""
                for line in filter(None, (reason, event.receipt)):
                    yield schema.AgentMessageChunk(content=words(f"\n\n{line}"))

    def question(self, asked: ApprovalAsked) -> schema.ToolCallUpdate:
        """With all about the call, since the editor has not heard of a sub-agent's."""
        call, approval = asked.call, asked.approval
        preview = self._previews[call.id] = diff_or_text(
            call.kind, approval.preview, self._workspace
        )
        why = prose(f"{approval.detail} ({approval.rule})")
        return schema.ToolCallUpdate(status="pending", content=[*preview, why], **self._about(call))

    def _about(self, call: ToolCall) -> dict[str, Any]:
        path = call.arguments.get("file_path")
        paths = [printable(str(self._workspace / path))] if isinstance(path, str) else []
        return {
            "tool_call_id": self._ids[call.id],
            "title": printable(describe_call(call)),
            "kind": KINDS.get(call.kind, "other"),
            "locations": [schema.ToolCallLocation(path=path) for path in paths],
        }

    def _finish(self, result: ToolResult) -> schema.ToolCallProgress:
        self._output.pop(result.call_id, None)
        kind = self._kinds.pop(result.call_id, "other")
        preview = self._previews.pop(result.call_id, None)
        # A result's diff may be cut, and a preview's never is.
        shown = preview if preview and "diff" in result.result else None
        return schema.ToolCallProgress(
            tool_call_id=self._ids.pop(result.call_id),
            status="completed" if result.status == "ok" else "failed",
            content=[*(shown or result_content(result, kind, self._workspace))],
        )
