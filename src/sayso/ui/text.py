"""Puts events into words."""

from collections import Counter
from collections.abc import Collection

from sayso.events import ToolCall, ToolResult, Usage
from sayso.protocol import Json
from sayso.protocol.result_fields import RUNNING
from sayso.protocol.results import hidden_failures


def one_line(text: str, width: int = 100) -> str:
    line = " ".join(text[: width * 4].split())
    return line if len(line) <= width else line[: width - 3] + "..."


def describe_call(call: ToolCall, width: int = 100) -> str:
    if call.kind in ("todo", "ask_user"):  # the list or the question itself is shown
        return call.name
    name = f"[check] {call.name}" if call.is_check else call.name
    for main in ("command", "file_path", "pattern", "url", "query", "description"):
        if main in call.arguments:
            return f"{name}({one_line(str(call.arguments[main]), width)})"
    return f"{name}({one_line(_pairs(call.arguments), width)})"


def describe_result(result: ToolResult, shown: Collection[str] = ()) -> str:
    """`shown` names the arguments that stand beside it, which need not be said again."""
    fields = result.result
    if result.status == "unknown":
        return "cut off, so its outcome is unknown"
    if result.status == "refused":  # its error is advice for the model
        return "not approved"
    if result.status != "ok":
        error = one_line(str(fields.get("error")), 200)
        return f"{result.status.replace('_', ' ')}: {error}"
    if isinstance(diff := fields.get("diff"), str):
        return count_changes(diff)
    if "exit_code" in fields:
        hidden = hidden_failures(fields)
        return one_line(", but ".join([f"exit {fields['exit_code']}", *hidden[-1:]]))
    if fields.get(RUNNING):
        return f"job {fields['id']} is running" if "id" in fields else "still running"
    if isinstance(fields.get("report"), str):
        return one_line(fields["report"], 60)
    if isinstance(fields.get("content"), str):
        return counted(len(fields["content"].splitlines()), "line")
    if isinstance(fields.get("matches"), list):  # with their context
        return counted(len(fields["matches"]), "line")
    if isinstance(counts := fields.get("counts"), dict):
        return f"matches in {counted(len(counts), 'file')}"
    for name, value in fields.items():
        if isinstance(value, list):
            return f"{name}: {len(value)}"
    unshown = {k: v for k, v in fields.items() if k not in shown and not k.endswith("_text")}
    return one_line(_pairs(unshown))


def count_changes(diff: str) -> str:
    marks = Counter(line[:1] for line in diff.split("\n")[2:])
    return f"+{marks['+']} -{marks['-']}"


def describe_usage(usage: Usage) -> str:
    cached = f" ({usage.cached_tokens:,} cached)" if usage.cached_tokens else ""
    return f"{usage.input_tokens:,} tokens in{cached}, {usage.output_tokens:,} out, {cost(usage)}"


def cost(usage: Usage) -> str:
    return "cost unknown" if usage.cost_usd is None else f"${usage.cost_usd:.4f}"


def counted(count: int, noun: str) -> str:
    return f"{count:,} {noun}{'' if count == 1 else 's'}"


def _pairs(fields: Json) -> str:
    return ", ".join(f"{name}={value!s:.200}" for name, value in fields.items())
