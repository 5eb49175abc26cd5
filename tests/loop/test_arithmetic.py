import pytest

from support.scripts import ScriptedModel, call


@pytest.mark.parametrize(
    ("line", "answer"),
    [
        ("2 + 2 * 3", "12"),
        (" (2-5)*3 ", "-9"),
        ("0.1 + 0.2", "0.3"),
        ("200 %% 50", "25"),
        ("2 - 2", "0"),
        ("2 + *", "[Error calling tool ltr_evaluate: Syntax error in expression: 2 + *]"),
    ],
)
def test_arithmetic_needs_no_model(make_agent, line, answer):
    assert make_agent().chat(line) == answer


@pytest.mark.parametrize(
    "reply", ["42", "-3", "2026-12-25", "25/12/2026", "12/25", "1-3", "50%", "555-1234", "2)"]
)
def test_a_number_or_a_date_in_reply_to_a_question_goes_to_the_model(make_agent, reply):
    agent = make_agent(ScriptedModel("Which one?", "Thanks."))
    agent.chat("Book it")
    assert agent.chat(reply) == "Thanks."


def test_a_sum_after_a_question_is_still_a_sum(make_agent):
    agent = make_agent(ScriptedModel("Anything else?"))
    agent.chat("Hi")
    assert agent.chat("2 + 2 * 3") == "12"


async def test_a_models_lone_evaluation_is_answered_by_the_value_alone(make_agent):
    model = ScriptedModel(call("ltr_evaluate", expr="2 + 2 * 3"), "It comes to twelve!")
    events = [event async for event in make_agent(model).stream("Work it out left to right")]
    assert events[-1].answer == "12"
    assert not any("twelve" in vars(event).get("text", "") for event in events)


@pytest.mark.parametrize(
    ("reply", "answer"),
    [
        ("The result is 12.", "12"),
        ("2 + 2 makes 4, and that times 3 is 12.", None),
        ("It is 12. The sum is done first, since it stands on the left.", None),
    ],
)
def test_only_a_sentence_that_hands_over_the_value_is_replaced(make_agent, reply, answer):
    model = ScriptedModel(call("ltr_evaluate", expr="2 + 2 * 3"), reply)
    assert make_agent(model).chat("Work it out left to right") == (answer or reply)


def test_an_evaluation_among_other_calls_leaves_the_answer_to_the_model(make_agent):
    model = ScriptedModel(call("ltr_evaluate", expr="1 + 1"), call("get_nanotime"), "Two, now.")
    assert make_agent(model).chat("Both, please") == "Two, now."


def test_a_message_typed_during_an_evaluation_still_gets_its_answer(make_agent):
    def type_meanwhile(request):
        agent.steer("And say why")
        return call("ltr_evaluate", expr="2 + 2 * 3")

    agent = make_agent(ScriptedModel(type_meanwhile, "12, since the sum comes first."))
    assert agent.chat("Work it out left to right") == "12, since the sum comes first."
