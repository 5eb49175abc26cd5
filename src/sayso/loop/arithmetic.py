"""Arithmetic needs no model, and its answer is the value alone."""

import re
from collections.abc import Sequence

from sayso.conversation.conversation import Conversation
from sayso.events import AssistantMessage, ToolResult

TOOL = "ltr_evaluate"
SYMBOLS = re.compile(r"[0-9.+\-*/%() \t]+")
DAY, MONTH = r"(?:0?[1-9]|[12]\d|3[01])", r"(?:0?[1-9]|1[0-2])"
DATE = re.compile(
    rf"[12]\d{{3}}[-/.]{MONTH}[-/.]{DAY}|(?:{DAY}[-/.]{MONTH}|{MONTH}[-/.]{DAY})[-/.][12]\d{{3}}"
)
NUMBER = re.compile(r"[-+]?[\d.]+%?")
QUESTION = re.compile(r"[?\uff1f\u061f]|:\s*$")
SHORT_ANSWER = re.compile(r"\d{1,4}(?:/\d{1,2}){1,2}|\d+(?:-\d+)+|[\d. ]+\)?")  # 12/25, 1-3, 2)


def is_arithmetic(line: str, conversation: Conversation) -> bool:
    line = line.strip()
    if not SYMBOLS.fullmatch(line) or not re.search(r"\d", line) or DATE.fullmatch(line):
        return False
    last = conversation.messages[-1] if conversation.messages else None
    if isinstance(last, AssistantMessage) and last.model:
        asked = QUESTION.search(last.text)
        return not (NUMBER.fullmatch(line) or (asked and SHORT_ANSWER.fullmatch(line)))
    return True


def lone_value(results: Sequence[ToolResult]) -> str:
    """The value, if one good `ltr_evaluate` is all that a turn has called."""
    if len(results) != 1 or results[0].name != TOOL or results[0].status != "ok":
        return ""
    return str(results[0].result.get("value_text", results[0].result.get("value", "")))


def answer_from(result: ToolResult) -> str:
    return lone_value([result]) or f"[Error calling tool {TOOL}: {result.result.get('error')}]"
