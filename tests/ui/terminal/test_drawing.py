import re

from sayso.events import CallStarted, OutputDelta, ToolResult
from sayso.ui.acp.content import result_content
from sayso.ui.terminal.activity import LIVE_CALLS, Activity
from sayso.ui.terminal.drawing import finished_call, fitted
from support.scripts import ScriptedModel, call


def test_a_calls_line_says_nothing_twice():
    asked = call("translate", text="hello", target_language="French")
    result = ToolResult(asked.id, asked.name, asked.arguments | {"translated": "bonjour"})
    [line] = finished_call(asked, result, previewed=False)
    assert re.sub(r"\x1b\[\d+m", "", line).endswith(") translated=bonjour")


def test_a_refusal_is_shown_without_the_advice_to_the_model():
    asked = call("Bash", command="make")
    result = ToolResult(asked.id, asked.name, {"error": "Do not work around it."}, "refused")
    [line] = finished_call(asked, result, previewed=False)
    assert re.sub(r"\x1b\[\d+m", "", line) == "✗ Bash(make) not approved"


def test_a_line_is_cut_by_the_columns_that_it_takes():
    assert [fitted(line, 6) for line in ("", "abcdef", "日本語で", "\x1b[2K")] == [
        "",
        "abcdef",
        "日本…",
        "\\x1b[…",
    ]


async def test_each_sub_agent_has_one_live_line_with_its_latest_call(make_agent, put):
    put("a.txt", "plum")
    task = call("Task", description="Find plums", prompt="Look")
    model = ScriptedModel(
        task, call("Glob", pattern="*.txt"), call("Read", file_path="a.txt"), "Found.", "Done."
    )
    activity, frames = Activity(), []
    for number in range(LIVE_CALLS + 1):  # no sub-agent's line gives way to other calls
        activity.take(CallStarted(call("Bash", command=f"make {number}")))

    def draw(event):
        activity.take(event)
        if isinstance(event, OutputDelta):
            frames.append([text.partition("s ")[2] for _, text in activity.lines()])

    await make_agent(model).run("Go", draw)
    assert [frame[0] for frame in frames] == [
        "Task(Find plums) · Glob(*.txt)",
        "Task(Find plums) · Read(a.txt)",
    ]
    assert len(frames[-1]) == 1 + LIVE_CALLS


def test_an_editor_is_not_shown_the_advice_to_the_model_either(workspace):
    result = ToolResult("1", "Bash", {"error": "Do not work around it."}, "refused")
    shown = str(result_content(result, "command", workspace))
    assert "not approved" in shown and "work around" not in shown
