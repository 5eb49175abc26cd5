"""Knows a line of arithmetic, which needs no model, and an answer that should be a bare value."""

import re
from dataclasses import replace

from sayso.conversation.conversation import Conversation
from sayso.events import AssistantMessage, ToolResult
from sayso.protocol.builtin_calls import LTR_EVALUATE, evaluated_value

SYMBOLS = re.compile(r"[0-9.+\-*/%() \t]+")
DAY, MONTH = r"(?:0?[1-9]|[12]\d|3[01])", r"(?:0?[1-9]|1[0-2])"
DATE = re.compile(
    rf"[12]\d{{3}}[-/.]{MONTH}[-/.]{DAY}|(?:{DAY}[-/.]{MONTH}|{MONTH}[-/.]{DAY})[-/.][12]\d{{3}}"
)
NUMBER = re.compile(r"[-+]?[\d.]+%?")
QUESTION = re.compile(r"[?\uff1f\u061f]|:\s*$")
SHORT_ANSWER = re.compile(r"\d{1,4}(?:/\d{1,2}){1,2}|\d+(?:-\d+)+|[\d. ]+\)?")  # 12/25, 1-3, 2)
NUMBER_IN_TEXT = re.compile(r"-?\d+(?:[.,]\d+)*")
SENTENCE_BREAK = re.compile(r"[.!?]\s|\n|[\u3002\uff01\uff1f].")


def is_arithmetic(line: str, conversation: Conversation) -> bool:
    line = line.strip()
    if not SYMBOLS.fullmatch(line) or not re.search(r"\d", line) or DATE.fullmatch(line):
        return False
    last = conversation.messages[-1] if conversation.messages else None
    if isinstance(last, AssistantMessage) and last.model:
        asked = QUESTION.search(last.text)
        return not (NUMBER.fullmatch(line) or (asked and SHORT_ANSWER.fullmatch(line)))
    return True


def lone_value(conversation: Conversation) -> str:
    """The value, if one good evaluation is all that has followed the turn's only prompt."""
    match conversation.requests, conversation.messages[-3:]:
        case [prompt], [asked, _, ToolResult(status="ok") as result] if asked is prompt:
            return evaluated_value(result.result) if result.name == LTR_EVALUATE else ""
    return ""


def shortened(reply: AssistantMessage, value: str) -> AssistantMessage:
    """One sentence that only hands over the value becomes the value. An explanation stays."""
    text = reply.text.strip()
    numbers = {number.replace(",", "") for number in NUMBER_IN_TEXT.findall(text)}
    if reply.calls or SENTENCE_BREAK.search(text) or numbers - {value}:
        return reply
    return replace(reply, text=value)
