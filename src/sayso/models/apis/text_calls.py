"""The text protocol, for models with no native tool calls.

Only a reply that is nothing but calls counts. A call among other words never runs.
"""

import itertools
import json
import re
from collections.abc import Iterator, Sequence

from sayso.events import AssistantMessage, ToolCall
from sayso.models.apis.partial_reply import CUT_OFF, DECODER, call_from, json_problem, new_call_id
from sayso.models.wire.transport import compact
from sayso.protocol import Json, ToolSpec

INSTRUCTIONS = """\
To call a tool, reply with this JSON and no other words:
{"tool": "NAME", "arguments": {"ARGUMENT": "VALUE"}}
Its result comes back in <tool_result>. Call another tool if you need one. \
When you have the answer, give it in plain words.

The tools:"""
BETWEEN = re.compile(
    r"(?:\s|,|```(?:json|xml|tool_call|tool_code|tool)?|</?tool_call>|\[TOOL_CALLS])*+", re.I
)
FUNCTION = re.compile(r"<function=([^>\s]+)>")
PARAMETER = re.compile(r"\s*<parameter=([^>\s]+)>\n?(.*?)\n?</parameter>", re.S)
FUNCTION_END = re.compile(r"\s*</function>")
NAMED = re.compile(r'\[?\s*\{\s*"(tool|name)"\s*:\s*"([^"\\]*)"\s*,\s*"(?:arguments|parameters)"')
CALL_START = re.compile(
    r'<function=|\{\s*"(?:tool|name)"\s*:\s*"[^"]*"\s*,\s*"(?:arguments|parameters)"'
)
MAX_STRAY_CHARACTERS, MAX_STRAY_STARTS = 1 << 20, 20


class NotACall(Exception):
    """The text is an ordinary answer."""


def system_text(system: str, tools: Sequence[ToolSpec]) -> str:
    listed = (compact(tool.schema["function"]) for tool in tools)
    return "\n".join([system, "", INSTRUCTIONS, *listed]) if tools else system


def reply_text(reply: AssistantMessage) -> str:
    calls = (
        json.dumps({"tool": c.name, "arguments": c.arguments}, ensure_ascii=False)
        for c in reply.calls
    )
    return "\n".join(calls)  # without the reply's words, which the model would copy


def result_text(name: str, result: str) -> str:
    return f"<tool_result tool={compact(name)}>\n{result}\n</tool_result>"


def calls_in(text: str, tools: Sequence[ToolSpec]) -> tuple[ToolCall, ...]:
    try:
        return tuple(_calls(text, {tool.name.lower(): tool for tool in tools}))
    except NotACall:
        return ()


def stray_call(text: str, tools: Sequence[ToolSpec]) -> str:
    """The call that a reply ends in, or has in tags among its words and outside any code."""
    tail = text.rstrip()[-MAX_STRAY_CHARACTERS:]
    before, closing, _ = tail.rpartition("</tool_call>")
    if closing and not _ends_in_code(before) and (call := _last_call(before + closing, tools)):
        return call
    return _last_call(tail, tools)


def _ends_in_code(text: str) -> bool:
    """A fence is three backticks, so the count is odd inside it too."""
    return text.count("`") % 2 == 1


def _last_call(tail: str, tools: Sequence[ToolSpec]) -> str:
    for start in itertools.islice(CALL_START.finditer(tail), MAX_STRAY_STARTS):
        calls = calls_in(f"<tool_call>{tail[start.start() :]}", tools)
        # One that does not parse may be a mention in mid-text, unless a tag closes it.
        is_last = tail.endswith("</tool_call>") or not any(call.problem for call in calls)
        if calls and is_last and {call.name for call in calls} <= {tool.name for tool in tools}:
            return tail[start.start() :]
    return ""


def _calls(text: str, tools: dict[str, ToolSpec]) -> Iterator[ToolCall]:
    tagged, position = "<tool_call>" in text[:40], 0
    while (position := _past_separators(text, position)) < len(text):
        if tagged and (function := FUNCTION.match(text, position)):
            call, position = _xml_call(function, tools.get(function[1].lower()))
            yield call
            continue
        try:
            value, position = DECODER.raw_decode(text, position)
        except (ValueError, RecursionError) as error:
            named = NAMED.match(text, position)
            if not (named and (tagged or named[1] == "tool" or named[2].lower() in tools)):
                raise NotACall from None
            yield ToolCall(new_call_id(), named[2], {}, json_problem(error))
            return
        for item in value if isinstance(value, list) else [value]:
            yield _json_call(item, tagged, tools)


def _past_separators(text: str, position: int) -> int:
    match = BETWEEN.match(text, position)
    return match.end() if match else position


def _json_call(item: object, tagged: bool, tools: dict[str, ToolSpec]) -> ToolCall:
    if not isinstance(item, dict):
        raise NotACall
    name = item.get("tool", item.get("name"))
    arguments = item.get("arguments", item.get("parameters", {}))
    if not isinstance(name, str) or "description" in item:  # a tool's schema, shown to the user
        raise NotACall
    # The user may have asked for JSON that happens to have a name in it.
    has_arguments, known = "arguments" in item or "parameters" in item, name.lower() in tools
    if not (tagged or ("tool" in item) + has_arguments + known >= 2):
        raise NotACall
    return call_from(new_call_id(), name, arguments or {})


def _xml_call(function: re.Match[str], tool: ToolSpec | None) -> tuple[ToolCall, int]:
    """Qwen's form: <function=NAME><parameter=KEY>VALUE</parameter></function>."""
    text, position = function.string, function.end()
    arguments: Json = {}
    while parameter := PARAMETER.match(text, position):
        schema = tool.parameters.get("properties", {}).get(parameter[1], {}) if tool else {}
        arguments[parameter[1]], position = _typed(parameter[2], schema), parameter.end()
    if end := FUNCTION_END.match(text, position):
        return call_from(new_call_id(), function[1], arguments), end.end()
    return ToolCall(new_call_id(), function[1], {}, CUT_OFF), len(text)


def _typed(text: str, schema: object) -> object:
    """The form has no quotes, so only the schema tells "7" from 7."""
    if not isinstance(schema, dict) or "string" in str(schema.get("type") or schema.get("anyOf")):
        return text
    try:
        return DECODER.decode(text)
    except (ValueError, RecursionError):
        return text
