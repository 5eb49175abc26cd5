import asyncio
import json
import os
import signal
import sys

import pytest

from sayso.sandbox.sandbox import Sandbox
from sayso.workflow.evals.scoring import Score
from sayso.workflow.evals.suite import read_progress
from support.paths import CHECKOUT, FIXTURES
from support.scripts import call

pytestmark = pytest.mark.usefixtures("in_process")


@pytest.mark.needs("bwrap")
def test_jobs_run_side_by_side_and_an_unknown_price_is_not_zero(sayso_eval, suite, endpoint):
    both = asyncio.Barrier(2)

    async def once_both_have_asked(body):
        await asyncio.wait_for(both.wait(), 30)
        return "done" if "first" in body["messages"][-1]["content"] else "not yet"

    endpoint.script(once_both_have_asked, once_both_have_asked)

    status, out, _ = sayso_eval(suite, "--jobs", 2)

    assert status == 1
    assert "scripted: 1 of 2 passed" in out
    assert "tokens 200 in and 20 out, cost unknown" in out


@pytest.mark.needs("bwrap")
def test_a_run_resumes_after_ctrl_c_or_an_error_until_it_is_finished(
    sayso_eval, suite, endpoint, home
):
    def press_ctrl_c(body):
        os.kill(os.getpid(), signal.SIGINT)
        return "too late"

    endpoint.script("done", press_ctrl_c)
    assert sayso_eval(suite)[0] == 130

    status, out, err = sayso_eval(suite, "--json")  # the script has run out, so the model fails
    assert [json.loads(line)["verdict"] for line in out.splitlines()] == ["pass", "error"]
    assert status == 1 and "Resuming, with 1 of 2" in err

    endpoint.script("done")
    assert sayso_eval(suite)[0] == 0
    assert not list((home / "evals").iterdir())


@pytest.mark.needs("bwrap")
def test_a_kept_score_is_dropped_on_request_or_when_its_task_changes(sayso_eval, suite, endpoint):
    def first_verdict(*words):
        return json.loads(sayso_eval(suite, "--json", *words)[1].splitlines()[0])["verdict"]

    endpoint.script("wrong")  # the second task gets no reply, so the run stays unfinished
    assert first_verdict() == "fail"
    endpoint.script("done")
    assert first_verdict("--fresh") == "pass"
    (suite / "first.toml").write_text('prompt = "Anew."\ncheck = "assert not answer"')
    endpoint.script("done")
    assert first_verdict() == "fail"


@pytest.mark.needs("bwrap")
def test_a_reference_run_is_never_shown_as_a_models_score(sayso_eval):
    status, out, err = sayso_eval("everyday", "--task", "translate", "--reference", "--json")

    row = json.loads(out)
    assert (status, row["verdict"], row["model"], row["reference"]) == (0, "pass", None, True)
    assert "Reference solutions (no model ran): 1 of 1 passed" in err


@pytest.mark.needs("bwrap")
def test_models_and_repeats_give_one_table_and_the_run_is_kept(sayso_eval, suite, endpoint, home):
    endpoint.script(call("Write", file_path="a.txt", content="new\n"), "done", "no", "no", "no")
    words = "--task", "first", "--model", "big", "-m", "org/small", "--repeat", 2

    status, out, err = sayso_eval(suite, *words)

    assert [body["model"] for body in endpoint.requests] == ["big"] * 3 + ["org/small"] * 2
    assert status == 1
    assert [line.split()[:2] for line in out.splitlines()[-3:]] == [
        ["model", "passed"],
        ["big", "1/2"],
        ["org/small", "0/2"],
    ]
    [run] = (home / "eval-runs").iterdir()
    assert str(run) in err and (run / "summary.txt").read_text() == out
    assert "+new" in (run / "big/first-1/changes.diff").read_text()
    assert "a.txt" in (run / "big/first-1/trace.html").read_text()
    assert "AssertionError" in (run / "org%2Fsmall/first-2/check.txt").read_text()


@pytest.mark.slow
@pytest.mark.needs("bwrap")
def test_a_check_that_proves_nothing_or_a_pattern_without_end_is_named(
    sayso_eval, suite, endpoint, monkeypatch
):
    monkeypatch.setattr("sayso.workflow.evals.scoring.PATTERN_SECONDS", 0.05)
    (suite / "first.toml").write_text('prompt = "Hi."\ncheck = "assert True"')
    with (suite / "second.toml").open("a") as file:
        file.write("forbid.calls = ['(a|aa)+\\d']")
    endpoint.script("Hello.", call("Glob", pattern="a" * 90), "done")

    out = sayso_eval(suite)[1]

    assert "Warning: Its check passes before any edit" in out
    assert "pattern '(a|aa)+" in out and "backtracks" in out


def test_with_no_sandbox_tasks_run_only_on_the_flag(sayso_eval, monkeypatch):
    monkeypatch.setattr(Sandbox, "problem", "bwrap is missing.")
    monkeypatch.setenv("SAYSO_MODE", "full")
    words = "everyday", "--task", "translate", "--reference"

    status, _, err = sayso_eval(*words)

    assert status == 2 and "need the sandbox. bwrap is missing." in err
    assert sayso_eval(*words, "--mode", "full")[0] == 0


@pytest.mark.parametrize(
    ("words", "advice"),
    [
        ("--model local", "Name one"),
        ("nowhere", "a shipped suite: all, coding"),
        ("all", "No model is configured"),
        ("all --task nothing", "No task is called nothing"),
        ("all --reference --jobs 0", "above 0"),
        ("all --reference --model local", "uses no model"),
        ("all --mode ask", "auto or full"),
        ("all --check true", "do not apply"),
        ("tasks --reference", "first has no [solution]"),
        ("all --cluster tcp://127.0.0.1:1", "sayso[cluster]"),
    ],
)
def test_a_wrong_command_line_names_the_fix(words, advice, sayso_eval, suite, monkeypatch):
    monkeypatch.setitem(sys.modules, "distributed", None)

    status, _, err = sayso_eval(*words.split())

    assert status == 2 and advice in err


def test_progress_in_format_1_still_opens():
    [score] = read_progress(FIXTURES / "evals-1").values()

    assert score == Score(
        "first",
        "scripted",
        success=True,
        violations=("forbidden change: a.txt",),
        steps=2,
        input_tokens=200,
        output_tokens=20,
        seconds=0.5,
    )


@pytest.mark.needs("bwrap")
def test_the_manuals_example_task_passes(sayso_eval, workspace):
    page = (CHECKOUT / "docs" / "evals.md").read_text()
    (workspace / "example.toml").write_text(page.split("```toml")[1].partition("```")[0])

    row = json.loads(sayso_eval("example.toml", "--reference", "--json")[1])

    assert (row["verdict"], row["expected_diff"], row["expected_calls"]) == ("pass", True, True)
