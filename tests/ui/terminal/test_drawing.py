import re

from sayso.events import ToolResult
from sayso.ui.terminal.drawing import finished_call, fitted
from support.scripts import call


def test_a_calls_line_says_nothing_twice():
    asked = call("translate", text="hello", target_language="French")
    result = ToolResult(asked.id, asked.name, asked.arguments | {"translated": "bonjour"})
    [line] = finished_call(asked, result, previewed=False)
    assert re.sub(r"\x1b\[\d+m", "", line).endswith(") translated=bonjour")


def test_a_line_is_cut_by_the_columns_that_it_takes():
    assert [fitted(line, 6) for line in ("", "abcdef", "日本語で", "\x1b[2K")] == [
        "",
        "abcdef",
        "日本…",
        "\\x1b[…",
    ]
