"""The coloured lines that stay in the scrollback. The terminal wraps them, so they copy whole."""

import shutil
from bisect import bisect
from collections.abc import Iterator
from itertools import accumulate

from prompt_toolkit.utils import get_cwidth

from sayso.events import ToolCall, ToolResult
from sayso.protocol.result_fields import DIAGNOSTICS
from sayso.protocol.results import command_failed
from sayso.protocol.text import printable
from sayso.ui.text import counted, describe_call, describe_result

CODES = {"": 0, "bold": 1, "dim": 2, "red": 31, "green": 32, "yellow": 33, "cyan": 36}
DIFF_STYLES = {"+++": "bold", "---": "bold", "@@": "cyan", "+": "green", "-": "red"}
DIFF_LINES = 40  # of an edit that was not previewed
OUTPUT_LINES = 4


def paint(text: str, style: str = "") -> str:
    return f"\x1b[{CODES[style]}m{printable(text)}\x1b[0m"


def fitted(line: str, columns: int) -> str:
    """Safe to show, and cut to one row. Some characters take two columns."""
    text = printable(line[: 4 * columns]).expandtabs(4)
    widths = list(accumulate(map(get_cwidth, text)))
    if not widths or widths[-1] <= columns:
        return text
    return text[: bisect(widths, columns - 1)] + "…"


def paint_diff(diff: str) -> str:
    def style(line: str) -> str:
        return next((DIFF_STYLES[mark] for mark in DIFF_STYLES if line.startswith(mark)), "")

    return "\n".join(paint(line, style(line)) for line in diff.rstrip("\n").split("\n"))


def finished_call(call: ToolCall, result: ToolResult, previewed: bool) -> Iterator[str]:
    fields = result.result
    if call.kind in ("todo", "ask_user") and result.status == "ok":
        return  # the list or the question has been shown
    worked = result.status == "ok" and not command_failed(fields)
    mark = paint("●", "green") if worked else paint("✗", "red")
    seconds = f" · {result.duration_ms / 1000:.1f}s" if result.duration_ms >= 100 else ""
    outcome = describe_result(result, call.arguments) + seconds
    columns = shutil.get_terminal_size().columns
    room = columns - len(describe_call(call, 0)) - len(outcome) - 4
    yield f"{mark} {paint(describe_call(call, max(24, room)), 'bold')} {paint(outcome, 'dim')}"
    if fields.get("diff") and not previewed:
        lines = str(fields["diff"]).rstrip("\n").split("\n")[2:]  # the line above names the file
        yield paint_diff("\n".join(lines[:DIFF_LINES]))
        if len(lines) > DIFF_LINES:
            yield paint(f"  and {counted(len(lines) - DIFF_LINES, 'more line')}: Ctrl-O", "dim")
    for warning in filter(None, map(fields.get, ("warning", DIAGNOSTICS))):
        yield from (paint(f"  {line}", "yellow") for line in str(warning).split("\n"))
    output = f"{fields.get('stdout', '')}\n{fields.get('stderr', '')}"
    lines = [line for line in output.splitlines() if line.strip()]
    if len(lines) > OUTPUT_LINES:
        yield paint(f"  {counted(len(lines) - OUTPUT_LINES, 'earlier line')}: Ctrl-O", "dim")
    for line in lines[-OUTPUT_LINES:]:
        yield paint(fitted(f"  {line}", columns), "dim")
