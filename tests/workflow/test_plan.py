import json

import pytest
from hypothesis import given
from hypothesis import strategies as st

from sayso.conversation.log import exact_log
from sayso.main import main
from sayso.ui.context import Context
from sayso.ui.frontend import Frontend
from sayso.ui.slash import handle_line
from sayso.workflow.plan import PlanStep, find_plan, load_plan
from sayso.workflow.plan_text import as_markdown, parse_steps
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


def hand_in(*steps):
    return call("ExitPlanMode", plan="As follows.", steps=list(steps))


def makes(name, **more):
    return {"title": f"Create {name}", "files": [name], **more}


def test_steps_come_through_the_typed_tool(plan_command, endpoint, server):
    findings = "1. The parser is slow\n2. Tests are few"
    steps = hand_in(makes("a", check="false\ntrue"), makes("b", check="none"))
    endpoint.script(findings, steps, findings)
    assert plan_command("Speed it up") == (0, ["pending"] * 2)
    assert [step.check for step in find_plan(server.settings).steps] == ["false && true", ""]


def test_a_step_that_changes_nothing_or_is_given_up_is_blocked(plan_command, endpoint, server):
    endpoint.script(hand_in(makes("a"), makes("b", check="touch checked")), "Done.")
    plan_command("Make both")
    endpoint.script("Which licence should it have?")
    assert plan_command("run") == (3, ["blocked", "pending"])
    assert "Which licence" in find_plan(server.settings).steps[0].note

    give_up = call("use_tool", name="report_blocked", arguments={"reason": "I need a key."})
    endpoint.script(write("a"), "Made a.", give_up, "Please add it.")
    assert plan_command("retry") == (3, ["done", "blocked"])
    assert find_plan(server.settings).steps[1].note == "I need a key."
    assert not (server.settings.workspace / "checked").exists()


def test_a_plan_has_one_runner_and_outlives_its_conversation(
    plan_command, endpoint, server, capsys
):
    endpoint.script(hand_in(makes("a")), "Done.", write("a"), "A.")
    plan_command("Make it")
    log = exact_log(server.settings, find_plan(server.settings).conversation)
    log.claim()
    assert main(["plan", "run"]) == 2
    assert "in another sayso" in capsys.readouterr().err

    log.close()
    log.path.unlink()
    assert plan_command("run") == (0, ["done"])
    server.ask("undo")
    assert plan_command("show") == (0, ["pending"])


def test_a_plan_follows_undo_and_redo_and_can_be_deleted(plan_command, endpoint, server):
    endpoint.script(hand_in(makes("a"), makes("b")), "Done.", write("a"), "A.", write("b"), "B.")
    plan_command("Make both")
    assert plan_command("run") == (0, ["done", "done"])
    server.ask("undo")
    assert plan_command("show") == (0, ["done", "pending"])
    server.ask("redo")
    assert plan_command("show") == (0, ["done", "done"])
    assert plan_command("delete") == (0, None)
    assert plan_command("show") == (2, None)


@pytest.fixture
def context(make_agent):
    def start(*script, frontend=None):
        agent = make_agent(ScriptedModel(*script), mode="full")
        context = Context(agent.settings, frontend or Frontend())
        context.agent = agent
        return context

    return start


async def test_what_the_user_changes_while_a_plan_runs_is_obeyed(context, monkeypatch, workspace):
    async def meanwhile(request):
        other = context()
        monkeypatch.setenv("VISUAL", "sed -i 's/test -f a/test -f z/; s/Create c/Create d/'")
        for line, status in {"/plan skip 2": 0, "/plan edit": 0, "/plan retry 2": 2}.items():
            assert await handle_line(other, line) == status
        return write("a")

    steps = hand_in(makes("a", check="test -f a"), makes("b"), makes("c"))
    runner = context(steps, "Done.", meanwhile, "A.", write("z"), "Z.", write("d"), "D.")
    await draft(runner.agent, runner.turn, "Make them")
    assert await handle_line(runner, "/plan run") == 0
    assert [(step.title, step.status) for step in find_plan(runner.settings).steps] == [
        ("Create a", "done"),
        ("Create b", "skipped"),
        ("Create d", "done"),
    ]
    assert sorted(path.name for path in workspace.iterdir()) == ["a", "d", "z"]


async def test_feedback_at_the_question_gives_a_revised_plan(context):
    class Typing(Frontend):
        answers = iter(["Leave b out", "n"])

        async def ask(self, *question):
            return next(self.answers)

    script = hand_in(makes("a"), makes("b")), "Done.", hand_in(makes("a")), "Done."
    planning = context(*script, frontend=Typing())
    await handle_line(planning, "/plan Make the files")
    assert "Leave b out" in str(planning.agent.model.requests[-1].messages)
    assert [step.title for step in find_plan(planning.settings).steps] == ["Create a"]


@pytest.mark.parametrize("words", ["execute", "show zzz", "rnu", "shwo 1a2b", "skip zzz 2", "rm"])
async def test_a_mistyped_action_asks_no_model(words, context):
    typed = context()
    assert await handle_line(typed, f"/plan {words}") == 2
    assert typed.agent.model.requests == []


def test_a_damaged_plan_is_named_and_the_others_work(plan_command, server, capsys):
    (folder := server.settings.workspace_state / "plans").mkdir(parents=True)
    good = (FIXTURES / "plan-1.json").read_text()
    (folder / "0123abcd.json").write_text(good)
    (folder / "link.json").symlink_to("nowhere")
    damaged = {"cut": good[:50], "null": good.replace('"Edit it"', "null"), "list": "[]"}
    for name, text in damaged.items():
        (folder / f"{name}.json").write_text(text)

    assert main(["plan", "list"]) == 0

    out, err = capsys.readouterr()
    assert "Add a flag" in out and all(f"{name}.json" in err for name in [*damaged, "link"])
    assert plan_command("skip") == (0, ["skipped"])
