import pytest

from sayso.events import UserMessage
from sayso.loop.user import PlanReview, User
from support.scripts import ScriptedModel, call

STEPS = [{"title": "Make a", "files": ["a"], "check": "test -f a", "risk": None}]


def propose(plan="Add a file."):
    return call("ExitPlanMode", plan=plan, steps=STEPS)


def reviewing(agent, *reviews):
    shown = []

    async def review(plan):
        shown.append(plan.text)
        return reviews[len(shown) - 1]

    agent.set_user(User(review_plan=review))
    return shown


def modes_told(request):
    told = [m.text for m in request.messages if vars(m).get("label") == "environment"]
    return [text.split("Mode: ")[1].split(".")[0] for text in told]


def test_feedback_gets_a_revision_and_approval_goes_on_in_the_same_turn(make_agent, workspace):
    write = call("Write", file_path="a", content="")
    model = ScriptedModel(propose(), propose("Add it, empty."), "Done.", write, "Really done.")
    agent = make_agent(model, mode="plan")
    shown = reviewing(agent, PlanReview(feedback="Keep it empty"), PlanReview("auto"))
    assert agent.chat("Add a") == "Really done."  # the step's check sent it back once

    assert shown[1] == "Add it, empty.\n\n1. Make a\n   files: a\n   check: test -f a"
    assert model.results_seen[0].result["feedback"] == "Keep it empty"
    assert agent.settings.mode == "auto" and (workspace / "a").exists()
    first, last = model.requests[0], model.requests[-1]
    assert modes_told(last) == ["plan", "auto"]
    assert (first.system, first.tools) == (last.system, last.tools)
    assert last.messages[: len(first.messages)] == first.messages


def test_the_model_gets_the_users_edit_and_a_check_that_they_removed_does_not_run(make_agent):
    model = ScriptedModel(propose(), "Done.")
    agent = make_agent(model, mode="plan")
    reviewing(agent, PlanReview("ask", edited="1. Make b"))
    assert agent.chat("Add a") == "Done."
    assert model.results_seen[0].result["edited_plan"] == "1. Make b"


@pytest.mark.parametrize("reviews", [None, [PlanReview()]])
def test_with_no_approval_the_mode_stays(make_agent, workspace, reviews):
    model = ScriptedModel(propose(), call("Write", file_path="a", content=""), "Here it is.")
    agent = make_agent(model, mode="plan")
    if reviews:
        reviewing(agent, *reviews)
    agent.chat("Add a")
    assert [result.status for result in model.results_seen] == ["ok", "denied"]
    assert agent.settings.mode == "plan" and not (workspace / "a").exists()


def test_a_sub_agent_can_neither_end_plan_mode_nor_ask(make_agent):
    model = ScriptedModel(call("Task", prompt="Plan"), propose(), "I could not.", "No plan.")
    agent = make_agent(model, mode="plan")
    assert reviewing(agent, PlanReview("auto")) == [] and agent.chat("Go")
    assert agent.settings.mode == "plan"
    assert not {"ExitPlanMode", "AskUserQuestion"} & {t.name for t in model.requests[1].tools}


def test_a_question_is_offered_only_where_somebody_can_answer(make_agent):
    async def answer(asked):
        return asked.options[1].label

    options = [{"label": "JSON"}, {"label": "TOML", "description": "Has comments"}]
    question = {"question": "Which format?", "header": "Format", "options": options}
    model = ScriptedModel(
        call("AskUserQuestion", questions=[question]),
        call("AskUserQuestion", questions="Which?"),
        "TOML it is.",
        "Alone.",
    )
    agent = make_agent(model)
    agent.set_user(User(answer=answer))
    agent.chat("Add a config")
    good, bad = model.results_seen
    assert good.result == {"answers": {"Which format?": "TOML"}}
    assert "Bad arguments" in bad.result["error"]
    make_agent(model).chat("Add a config")
    listed = ["AskUserQuestion" in [t.name for t in model.requests[n].tools] for n in (0, -1)]
    assert listed == [True, False]


def test_a_mode_that_comes_back_is_told_again_and_one_that_stays_is_not(make_agent):
    model = ScriptedModel("1", "2", "3", "4")
    agent = make_agent(model)
    for mode in ("plan", "plan", "auto", "plan"):
        agent.set_mode(mode)
        agent.chat("Hi")
    assert modes_told(model.requests[-1]) == ["plan", "auto", "plan"]
    assert model.requests[-1].messages[-1] == UserMessage("Hi")
