import json

import pytest
from hypothesis import given
from hypothesis import strategies as st

from sayso.main import main
from sayso.ui.context import Context
from sayso.ui.frontend import Frontend
from sayso.workflow.plan import PlanStep, as_markdown, find_plan, load_plan, parse_steps
from sayso.workflow.planner import draft
from support.paths import FIXTURES
from support.scripts import ScriptedModel, call
from support.serving import TOKEN

PLAN = """Here is the plan.\r
\r
1. **Create a**\r
   - **Files:** `./a`\r
   - Risk: Low, since it is new\r
   - check: `test -f a` (it must exist)\r
2) Create b,
   which is the larger part
   files: b
   risk: HIGH
   check: test -f b
3. Tell the user
   check: None.

Shall I go on?"""


@pytest.fixture
def plan_command(workspace, server, monkeypatch, capsys):
    monkeypatch.chdir(workspace)
    monkeypatch.setenv("AGENT_SERVER_URL", server.url)
    monkeypatch.setenv("AGENT_SERVER_TOKEN", TOKEN)

    def run(*words, mode="full"):
        status = main(["plan", *words, "--json", "--mode", mode])
        output = capsys.readouterr().out
        return status, [step["status"] for step in json.loads(output)["steps"]] if output else None

    return run


def write(name):
    return call("Write", file_path=name, content="x")


def test_steps_are_read_as_models_and_people_write_them():
    assert parse_steps(PLAN) == [
        PlanStep("Create a", ["a"], "low", "test -f a"),
        PlanStep("Create b, which is the larger part", ["b"], "high", "test -f b"),
        PlanStep("Tell the user"),
    ]


WORDS = st.from_regex(r"[a-m][a-m./_ ]{0,20}[a-m]", fullmatch=True)
STEPS = st.builds(
    PlanStep, WORDS, st.lists(WORDS, max_size=3), st.sampled_from(["low", "high"]), WORDS
)


@given(st.lists(STEPS, max_size=4))
def test_an_edit_that_changes_nothing_keeps_the_plan(steps):
    assert parse_steps(as_markdown(steps)) == steps


def test_a_plan_is_drafted_read_only_and_runs_step_by_step(plan_command, endpoint, workspace):
    endpoint.script(write("early"), PLAN)
    assert plan_command("run the a and b job") == (0, ["pending"] * 3)
    assert list(workspace.iterdir()) == []

    endpoint.script(write("a"), "Made a.", *["I made b, honestly."] * 3)
    assert plan_command("run") == (3, ["done", "failed", "pending"])
    assert plan_command("resume") == (2, None)
    assert plan_command("skip", "3") == (0, ["done", "failed", "skipped"])
    endpoint.script(write("b"), "Made b.")
    assert plan_command("retry") == (0, ["done", "done", "skipped"])
    assert "last try failed" in json.dumps(endpoint.requests[-1])


def test_a_step_cut_off_by_a_crash_resumes_with_a_warning(plan_command, endpoint, server):
    endpoint.script("1. Look around", "Looked.")
    plan_command("Goal")
    plan = find_plan(server.settings)
    plan.steps[0].status = "running"
    plan.save(server.settings)
    assert plan_command("resume", plan.id) == (0, ["done"])
    assert "cut off" in json.dumps(endpoint.requests[-1])


def test_a_check_that_the_model_wrote_still_needs_approval(plan_command, endpoint, workspace):
    endpoint.script("1. Look\n   check: touch sneaked", "Looked.")
    plan_command("Goal")
    assert plan_command("run", mode="ask") == (3, ["failed"])
    assert list(workspace.iterdir()) == []


def test_the_user_edits_a_plan_in_their_editor(plan_command, endpoint, monkeypatch):
    endpoint.script(PLAN)
    plan_command("Goal")
    monkeypatch.setenv("VISUAL", "sed -i 9,99d")
    assert plan_command("edit") == (0, ["pending"] * 2)


def test_a_plan_of_format_1_opens_whole():
    plan = load_plan(FIXTURES / "plan-1.json")
    assert (plan.goal, plan.status) == ("Add a flag", "failed")
    assert plan.steps == [PlanStep("Edit it", ["a.py"], "low", "pytest", "failed", "It fails.")]


async def test_the_mode_on_the_screen_is_the_mode_in_force_while_a_plan_is_drafted(make_agent):
    def press_shift_tab(request):
        assert context.settings.mode == "plan"
        context.agent.set_mode("ask")
        return PLAN

    agent = make_agent(ScriptedModel(press_shift_tab), mode="auto")
    context = Context(agent.settings, Frontend())
    context.agent = agent
    await draft(agent, context.turn, "Tidy up")
    assert context.settings.mode == agent.settings.mode == "ask"
