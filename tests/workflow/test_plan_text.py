import subprocess

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from sayso.workflow.plan import PlanStep
from sayso.workflow.plan_text import UnreadablePlan, as_markdown, parse_steps, steps_in_reply


@pytest.mark.parametrize(
    ("written", "check"),
    [
        ("check: `a` and `b`", "a && b"),
        ("**Check:** run `a; b`, then `c` (see `d`).", "(a; b) && c"),
        ("check: a\n   check: b", "a && b"),
        ("Checks:\n   - `a`\n   - b", "a && b"),
        ("check:\n   ```sh\n   $ a\n   # why\n   b\n   ```", "a && b"),
        ("check: ```bash\n   a\n   ```", "a"),
        ("check:\n\n```\nfor x in 1; do\n  a\ndone\n```", "set -e\nfor x in 1; do\n  a\ndone"),
        ("check: a \\\n     --b &&\n     c", "a --b && c"),
        ("Verify: a\n   why: it is new", "a"),
        ("check: none (docs only)", ""),
        ("check: N/A - see above", ""),
        ("check: none-such --run", "none-such --run"),
    ],
)
def test_a_check_is_read_whole(written, check):
    first, second = steps_in_reply(f"1. Edit it\n   {written}\n2. Tell the user")
    assert (first.check, second.title) == (check, "Tell the user")


@pytest.mark.parametrize(
    "text",
    [
        "1. Edit it (check: pytest)",
        "check: pytest\n1. Edit it",
        "1. Edit it\n   Test: pytest",
        "1. Edit it\n   files: a; check: pytest",
        "1. Edit it\n   check: `grep x a` prints `x`",
        "1. Edit it\n   check: none, but run `a`",
        "1. Edit it\n   check: a\n      b",
        "1. Edit it\n   check: a\n   ```\n   b\n   ```",
        "1. Edit it\n   check:\n   ```\n   a",
        "1. Edit it\n   check:\npytest",
        "1. Edit it\n   check: a\n\nLater:\n2. The docs too",
    ],
)
def test_a_plan_whose_check_or_step_could_be_lost_is_refused(text):
    with pytest.raises(UnreadablePlan):
        steps_in_reply(text)


def test_an_indented_step_is_a_step_of_its_own():
    text = "```\n  1. Edit a\n     check: a\n     2. Edit b\n        check: b\n```"
    assert [(s.title, s.check) for s in steps_in_reply(text)] == [("Edit a", "a"), ("Edit b", "b")]


@pytest.mark.parametrize(
    "reply",
    [
        "1. The parser is in a.py\n2. Tests use pytest",
        "Here is what I found:\n1. Import cycles abound",
        "1. Do you want Redis?",
        "Where should it live?\n1. Use Redis\n2. Use Postgres",
        "1. Use Redis\n2. Use Postgres\n\nWhich do you want?",
    ],
)
def test_findings_and_questions_are_no_steps(reply):
    assert steps_in_reply(reply) == []
    steps = steps_in_reply(f"{reply}\n\nPlan:\n1. Edit it\n   check: a")
    assert steps[-1:] == [PlanStep("Edit it", check="a")] and (len(steps) == 1 or "Which" in reply)


@given(
    st.lists(
        st.sampled_from(["true", "false", "false; true", "true # x", "false || false"]),
        min_size=1,
        max_size=3,
    )
)
@settings(max_examples=25)
def test_a_block_passes_only_if_each_of_its_lines_does(lines):
    [step] = parse_steps("1. A\ncheck:\n```\n" + "\n".join(lines) + "\n```")
    fails = bool({"false", "false || false"}.intersection(lines))
    assert bool(subprocess.run(["bash", "-c", step.check]).returncode) == fails


@given(
    st.lists(st.sampled_from(["a", "`b`", "&&", "|", "none", "(c)", "\\", "x:", "1."]), min_size=1)
)
def test_any_one_line_check_survives_an_edit(words):
    steps = [PlanStep("Add a check: x", check=" ".join(words)), PlanStep("B", status="done")]
    assert parse_steps(as_markdown(steps)) == steps
