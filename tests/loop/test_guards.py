import pytest

from sayso.events import ToolResult
from sayso.loop.guards import Blocked, LoopGuard
from support.scripts import ScriptedModel, call


def steps_until_blocked(steps):
    guard, nudges = LoopGuard(), 0
    for number, (tool_call, result) in enumerate(steps, 1):
        status = "failed" if "error" in result else "ok"
        try:
            outcome = ToolResult(tool_call.id, tool_call.name, result, status)
            nudges += bool(guard.review([tool_call], [outcome]))
        except Blocked:
            assert nudges, "blocked with no nudge first"
            return number
    return None


async def test_the_same_failing_call_is_nudged_and_then_stopped(make_agent):
    model = ScriptedModel(*(call("Read", file_path="absent") for _ in range(20)))
    ended = await make_agent(model).run("Read it")
    assert (ended.status, ended.steps) == ("blocked", 5)
    assert "same Read call" in ended.reason
    assert model.requests[3].messages[-1].label == "nudge"


@pytest.mark.parametrize("length", [1, 2, 3, 4])
def test_a_short_cycle_with_unchanged_results_is_stopped(length):
    cycle = [(call("Read", file_path=str(n)), {"content": "same"}) for n in range(length)]
    assert steps_until_blocked(cycle * 20) == 5 * length


def test_one_tool_failing_in_ever_new_ways_is_stopped():
    steps = [(call("Edit", old_string=str(n)), {"error": "no match"}) for n in range(30)]
    assert steps_until_blocked(steps) == 8


def test_polling_whose_result_changes_goes_on():
    steps = [(call("Bash", command="tail log"), {"stdout": str(n)}) for n in range(100)]
    assert steps_until_blocked(steps) is None


def test_polling_that_waits_gets_far_more_patience():
    poll = call("Bash", command="sleep 5; cat status"), {"stdout": "pending"}
    assert steps_until_blocked([poll] * 100) == 50


def test_an_edit_and_test_cycle_goes_on():
    test = call("Bash", command="pytest"), {"stdout": "1 failed", "exit_code": 1}
    steps = [step for n in range(50) for step in [(call("Edit", new_string=str(n)), {}), test]]
    assert steps_until_blocked(steps) is None
