"""What the model needs word for word after a summary, however much the summary leaves out."""

import json
from collections.abc import Sequence

from sayso.conversation.tokens import text_of
from sayso.events import (
    CallStarted,
    Message,
    PromptDropped,
    Stored,
    ToolCall,
    ToolResult,
    UserMessage,
)
from sayso.protocol.result_fields import FOLDER_INSTRUCTIONS
from sayso.protocol.text import fair_shares

MAX_PROMPTS = 20  # the first, and the latest
MAX_FILES = 100
FAILURE_CHARACTERS = 1500


class Essentials:
    """Follows a conversation's events."""

    def __init__(self) -> None:
        self._prompts: list[UserMessage] = []
        self._instructions: dict[str, None] = {}  # of subfolders, in the order that they came
        self._decisions: list[str] = []
        self._todos = ""
        self._failure: tuple[ToolCall, str] | None = None
        self._running: dict[str, ToolCall] = {}

    def take(self, event: Stored) -> None:
        match event:
            case UserMessage(label=""):
                self._prompts.append(event)
            case PromptDropped():
                del self._prompts[-1:]
            case CallStarted():
                self._running[event.call.id] = event.call
            case ToolResult() if event.call_id in self._running:
                self._take_result(self._running.pop(event.call_id), event)

    def as_text(self, staying: Sequence[Message], changed_files: Sequence[str], room: int) -> str:
        """About `room` characters at most. Prompts that are `staying` are not said again."""
        staying_ids = set(map(id, staying))
        prompts = [f"> {prompt.text}" for prompt in self._prompts if id(prompt) not in staying_ids]
        del prompts[1 : -(MAX_PROMPTS - 1)]
        more = len(changed_files) - MAX_FILES
        files = ", ".join(changed_files[:MAX_FILES]) + (f" and {more:,} more" if more > 0 else "")
        sections = {
            "What the user asked earlier, in their own words": prompts,
            "Instructions that still hold": list(self._instructions),
            "What the user decided": self._decisions,
            "Your to-do list": [self._todos],
            "Files changed so far": [files],
            "The last failure": [self._failure[1]] if self._failure else [],
        }
        shares = fair_shares(
            {part: len(part) for parts in sections.values() for part in parts}, room
        )
        return "\n\n".join(
            "\n".join([f"{title}:", *(_cut(part, shares[part]) for part in parts)])
            for title, parts in sections.items()
            if any(parts)
        )

    def _take_result(self, call: ToolCall, result: ToolResult) -> None:
        if text := result.result.get(FOLDER_INSTRUCTIONS):
            self._instructions[str(text)] = None
        if result.status == "ok" and call.kind == "todo":
            self._todos = _shown(call)
        elif result.status == "ok" and call.kind == "ask_user":
            self._decisions.append(f"{_shown(call)}\n{text_of(result)}")
        elif call.kind == "command" and result.has_failed:
            self._failure = call, f"{_shown(call):.500}\n{text_of(result)[-FAILURE_CHARACTERS:]}"
        elif (
            result.status == "ok" and self._failure and self._failure[0].arguments == call.arguments
        ):
            self._failure = None  # it has been mended


def _shown(call: ToolCall) -> str:
    return f"{call.name} {json.dumps(call.arguments, ensure_ascii=False)}"


def _cut(text: str, room: int) -> str:
    half = room // 2
    return text if len(text) <= room else f"{text[:half]} [...] {text[len(text) - half :]}"
