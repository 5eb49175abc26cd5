import asyncio
import json

import pytest

from sayso.ui.context import Context
from sayso.ui.frontend import Frontend
from sayso.ui.slash import handle_line
from sayso.workflow.plan import Plan, PlanStep
from sayso.workflow.reviewer import review
from support.scripts import ScriptedModel, call

PASSING, FAILING = "sh test.sh", "sh test.sh broken"


@pytest.fixture(autouse=True)
def a_test_script(workspace):
    (workspace / "test.sh").write_text('test -z "$1"\n')


def write(path="app.py", content="x = 1\n"):
    return call("Write", file_path=path, content=content)


def bash(command):
    return call("Bash", command=command)


async def test_the_agent_goes_on_while_the_check_fails(make_agent):
    model = ScriptedModel("Done.", write("fixed"), "Now it is.")
    agent = make_agent(model, mode="full", check="ls fixed")
    ended = await agent.run("Fix it")
    assert (ended.status, ended.answer) == ("done", "Now it is.")
    assert "No such file" in model.requests[1].messages[-1].text
    assert ended.receipt.endswith("`ls fixed` passed.")


async def test_a_check_that_keeps_failing_blocks_the_turn(make_agent):
    ended = await make_agent(ScriptedModel(*["Done."] * 9), check=FAILING).run("Fix it")
    assert (ended.status, ended.steps) == ("blocked", 3)


@pytest.mark.slow
def test_review_needs_no_model_and_reads_the_real_diff(make_agent, workspace, sayso):
    (workspace / "test_a.py").write_text("def test_a():\n    assert f() == 2\n")
    steps = [
        bash("sed -i 's/assert .*/pass/' test_a.py"),
        bash(PASSING),
        bash("rm test.sh"),
        write(content='KEY = "sk-made-up-0123456789abcdefghij"\n'),
    ]
    asyncio.run(
        make_agent(ScriptedModel(*steps, "Clean."), mode="full", deny=["Bash(rm *)"]).run("Go")
    )
    output = sayso("review", "--json").stdout
    assert {(row["kind"], row["path"]) for row in map(json.loads, output.splitlines())} == {
        ("weakened_test", "test_a.py"),
        ("refused_call", ""),
        ("secret", "app.py"),
        ("untested", "app.py"),
    }
    assert "made-up" not in output


@pytest.mark.parametrize("in_repl", [False, True])
async def test_a_models_review_is_marked_as_such_and_reaches_the_conversation(
    make_agent, endpoint, capsys, in_repl
):
    endpoint.script(write(), "Done.", "x is a poor name.", "Renamed.")
    author = make_agent(mode="auto")
    await author.run("Go")
    context = Context(author.settings, Frontend())
    context.in_repl = in_repl
    if in_repl:
        context.agent = author
    else:
        author.close()
    assert await handle_line(context, "/review --with-model") == 0
    assert "not evidence:\nx is a poor name." in capsys.readouterr().out
    assert "+x = 1" in json.dumps(endpoint.requests[2])
    await context.agent.disconnect()
    await (author if in_repl else make_agent(resume="")).run("Mend that")
    assert "x is a poor name." in json.dumps(endpoint.requests[3])


def kinds(path, diff="", kind="modified", plan=None):
    checks = [{"kind": "test", "outcome": "passed", "still_fails": False, "edited_after": []}]
    files = [{"path": path, "kind": kind, "diff": diff}]
    evidence = {"files": files, "uncovered": [], "refused": [], "checks": checks}
    return [finding.kind for finding in review(evidence, plan)]


@pytest.mark.parametrize(
    ("path", "diff", "found"),
    [
        ("src/author.py", "+token = read_token()", []),
        (".github/workflows/ci.yml", "", ["risky_path"]),
        ("app/auth/login.py", "", ["risky_path"]),
        ("a.py", '+PASSWORD = "hunter2hunter2"', ["secret"]),
        ("tests/a.py", "+def test_new():\n+    assert 1 + 1 == 2", []),
        ("tests/a.py", "-    assert a\n+assert a", []),
        ("tests/a.py", "-def test_old():\n-    assert a", ["deleted_test"]),
        ("tests/a.py", "+@pytest.mark.skip", ["weakened_test"]),
        ("a.test.js", "-expect(a).toBe(1)\n+// expect(a).toBe(1)", ["weakened_test"]),
    ],
)
def test_what_a_diff_gives_away(path, diff, found):
    assert kinds(path, diff) == found


def test_the_plan_is_held_against_the_work():
    steps = [
        PlanStep("One", ["src/"], status="failed"),
        PlanStep("Two", ["*.md"], status="skipped"),
    ]
    plan = Plan("Goal", "", steps, approved=True)
    assert kinds("src/a.py", plan=plan) == ["failed_step", "skipped_step"]
    assert kinds("test_b.py", kind="deleted", plan=plan)[2:] == ["outside_plan", "deleted_test"]
