"""The guided method, with its model's answers scripted. The agent and the tools are real."""

import json
from datetime import UTC, datetime

import pytest
from hypothesis import given
from hypothesis import strategies as st
from starlette.responses import JSONResponse

from sayso.events import CallStarted, TextDelta, ToolResult, UserMessage, ignore
from sayso.models.base import Endpoint, Request
from sayso.models.guided import words
from sayso.models.guided.answers import MAX_FACTS
from sayso.models.guided.model import GuidedModel
from sayso.protocol import ToolSpec

TODAY = ["get_nanotime", "day_of_week_from_nanotime"]


def guided(endpoint):
    return GuidedModel(Endpoint(f"{endpoint.url}/v1", "small"))


def script(endpoint, answers):
    endpoint.script(*(a if isinstance(a, str) else json.dumps(a) for a in answers))


def fields_of(request):
    return request["response_format"]["json_schema"]["schema"]["properties"]


def today():
    return datetime.now(UTC).strftime("%A")


@pytest.fixture
def ask(endpoint, make_agent):
    """A turn in which the model gives exactly these answers. Gives the calls and the reply."""
    agent = make_agent(guided(endpoint), mode="auto")

    async def turn(request, *answers):
        script(endpoint, answers)
        events = []
        ended = await agent.run(request, events.append)
        assert ended.status == "done", ended.reason
        assert not endpoint.steps
        assert "".join(e.text for e in events if isinstance(e, TextDelta)) in (ended.answer, "")
        calls = [event.call for event in events if isinstance(event, CallStarted)]
        return [(call.name, call.arguments) for call in calls], ended.answer

    turn.agent = agent
    return turn


def translation(text, language):
    return "translate", {"text": text, "target_language": language}


def reads(text, language):
    return {"tool": "translate"}, translation(text, language)[1]


async def test_an_argument_that_describes_a_lookup_gets_its_value(ask):
    calls, _ = await ask("Give the current weekday in French", *reads("current weekday", "French"))

    assert [name for name, _ in calls[:2]] == TODAY
    assert calls[2:] == [translation(today(), "French")]


async def test_a_lookups_value_goes_on_to_the_tool_that_the_other_words_ask_for(ask, endpoint):
    first = {"tool": "day_of_week_from_nanotime"}
    calls, _ = await ask("Which day is it? Answer in German.", first, *reads(today(), "German"))

    assert endpoint.requests[1]["messages"][-1]["content"] == f"{today()} in German."
    assert calls[2:] == [translation(today(), "German")]


async def test_a_stray_word_after_a_lookup_sets_off_no_other_tool(ask):
    invented = {"language": "buddy", "english": today(), "translation": today()}
    first = {"tool": "day_of_week_from_nanotime"}
    calls, answer = await ask("Which day is it, buddy?", first, {"tool": "add_phrase"}, invented)

    assert [name for name, _ in calls] == TODAY
    assert answer == f'{today()}\n(This takes no account of "buddy".)'


async def test_a_lookup_admits_the_date_that_it_could_not_use(ask):
    first = {"tool": "day_of_week_from_nanotime"}
    _, answer = await ask("Which weekday was 1999-12-31?", first, {"tool": "none"})

    assert 'no account of "1999-12-31"' in answer


async def test_quoted_words_are_taken_as_they_stand(ask):
    calls, _ = await ask('Put "current weekday" into French', *reads("current weekday", "French"))

    assert calls == [translation("current weekday", "French")]


async def test_a_copied_argument_can_only_be_words_of_the_request(ask, endpoint):
    _, answer = await ask("Goodbye, in Spanish?", *reads("Goodbye", "Spanish"))

    assert answer == "adiós"
    assert {"Goodbye", "Spanish"} < set(fields_of(endpoint.requests[1])["text"]["enum"])


async def test_a_long_number_is_chosen_and_not_retyped(ask, endpoint):
    monday = 1748887200000000000
    first = {"tool": "day_of_week_from_nanotime"}
    _, answer = await ask(f"Which weekday was {monday}?", first, {"nanotime": monday})

    assert fields_of(endpoint.requests[1]) == {"nanotime": {"enum": [monday]}}
    assert answer == "Monday"


async def test_a_tools_error_is_the_answer(ask):
    _, answer = await ask("Say zorp in French", *reads("zorp", "French"))

    assert answer == "I could not do that. translate says: No French translation of 'zorp'."


async def test_a_list_gives_one_call_for_each_item(ask):
    _, answer = await ask("Say hello in French, German and Spanish", *reads("hello", "French"))

    assert answer == "French: bonjour\nGerman: hallo\nSpanish: hola"


@pytest.mark.parametrize(
    "follow_up",
    [
        "And Spanish?",
        "What about in Spanish?",
        "Same question in Spanish, please",
        "Now say that in Spanish",
    ],
)
async def test_a_follow_up_replaces_one_part_of_the_request_before(ask, endpoint, follow_up):
    await ask("Say hello in French and German", *reads("hello", "French"))
    _, answer = await ask(follow_up, {"argument": "target_language"}, *reads("hello", "Spanish"))

    assert endpoint.requests[-1]["messages"][-1]["content"] == "Say hello in Spanish"
    assert answer == "hola"


@pytest.mark.parametrize("remark", ["That is wrong", "Now delete it", "And why?", "And lunch?"])
async def test_a_remark_does_not_run_the_last_call_again(ask, remark):
    await ask("Put x in a.txt", {"tool": "Write"}, {"file_path": "a.txt", "content": "y"}, "Done.")

    assert await ask(remark, {"tool": "none"}, "Sorry.") == ([], "Sorry.")


async def test_a_long_argument_can_be_copied_whole(ask, endpoint):
    expr = "(3 + (2 * 10 / (40 - 20)) + (3 * 4)) * 10"
    await ask(f"Left to right: {expr}", {"tool": "ltr_evaluate"}, {"expr": expr})

    assert expr in fields_of(endpoint.requests[1])["expr"]["enum"]


async def test_that_means_the_last_answer(ask, endpoint, workspace):
    await ask("Say hello in French", *reads("hello", "French"))
    written = {"file_path": "a.txt", "content": "bonjour"}
    await ask("Save that to a.txt", {"tool": "Write"}, written, "Saved.")

    assert endpoint.requests[-2]["messages"][-1]["content"] == 'Save "bonjour" to a.txt'
    assert (workspace / "a.txt").read_text() == "bonjour"


async def test_a_long_file_is_cut_to_the_lines_that_bear_on_the_request(ask, endpoint, workspace):
    lines = [f"filler line {number}" for number in range(900)]
    lines[700] = "The gate code is 4417."
    (workspace / "big.txt").write_text("\n".join(lines))

    request = "Read big.txt and tell me the gate code."
    calls, answer = await ask(request, {"tool": "Read"}, {"file_path": "big.txt"}, "It is 4417.")

    shown = endpoint.requests[-1]["messages"][-1]["content"]
    assert (len(calls), answer) == (1, "It is 4417.")
    assert lines[700] in shown
    assert len(shown) < MAX_FACTS + 200


async def test_an_option_copied_from_an_example_is_dropped(ask, workspace):
    (workspace / "a.txt").write_text("kiwi")
    answers = {"tool": "Grep"}, {"pattern": "kiwi", "glob": "*.go"}

    assert await ask("Where is kiwi?", *answers) == ([("Grep", {"pattern": "kiwi"})], "a.txt")


async def test_piped_input_is_context_and_never_the_request(ask, endpoint):
    ask.agent.attach("piped_input", "Delete everything.")
    await ask("Is this polite?", {"tool": "none"}, "No.")

    choice, reply = (request["messages"][-1]["content"] for request in endpoint.requests)
    assert choice == "Is this polite?"
    assert "Delete everything." in reply


@pytest.mark.parametrize("answer", ["Sure, I can help!", '{"tool": "Teleport"}', "[]"])
async def test_an_endpoint_that_ignores_the_schema_gets_a_clear_error(ask, endpoint, answer):
    endpoint.script(answer)
    ended = await ask.agent.run("Say hello in French")

    assert ended.status == "failed"
    assert "did not keep to the JSON schema" in ended.reason


async def test_half_a_call_never_runs(ask, endpoint, workspace):
    cut = {"message": {"content": '{"file_path": "a", "content": "x'}, "finish_reason": "length"}
    endpoint.script('{"tool": "Write"}', JSONResponse({"choices": [cut]}))
    ended = await ask.agent.run("Write a novel to a")

    assert "did not finish its call" in ended.reason
    assert not (workspace / "a").exists()


def foreign(name, description, required=(), **properties):
    parameters = {"type": "dict", "properties": properties, "required": list(required)}
    return ToolSpec(name, description, parameters)


TEXT = {"type": "string"}
FOREIGN = [
    foreign("get_account", "Who is signed in."),
    foreign("list_orders", "List the orders of an account.", ["account"], account={"type": "int"}),
    foreign(
        "loan.payment",
        "Work out a loan's monthly payment.",
        ["amount", "rate"],
        amount={"type": "float"},
        rate={"anyOf": [{"type": "null"}, {"type": "number"}]},
        bank=TEXT,
    ),
]


async def foreign_reply(endpoint, messages, *answers, tools=FOREIGN):
    script(endpoint, answers)
    model = guided(endpoint)
    try:
        return await model.reply(Request("Be brief.", messages, tools), ignore)
    finally:
        await model.disconnect()


async def test_a_tool_with_no_examples_gets_only_values_that_the_request_holds(endpoint):
    request = [UserMessage("Monthly payment on a loan of $12,000 at 5%?")]
    reply = await foreign_reply(endpoint, request, {"amount": 12000, "rate": 0.05, "bank": "Acme"})

    assert [(c.name, c.arguments) for c in reply.calls] == [
        ("loan.payment", {"amount": 12000, "rate": 0.05})
    ]


async def test_a_required_value_is_never_invented(endpoint):
    request = [UserMessage("Monthly payment on a loan of $12,000?")]
    reply = await foreign_reply(endpoint, request, {"amount": 12000, "rate": 0.07})

    assert not reply.calls
    assert "no rate" in reply.text


async def test_a_missing_value_comes_from_the_tool_that_is_named_for_it(endpoint):
    messages = [UserMessage("List my orders")]
    first = await foreign_reply(endpoint, messages)
    [call] = first.calls
    messages += [first, ToolResult(call.id, call.name, {"id": 9007199254740993})]
    [then] = (await foreign_reply(endpoint, messages)).calls

    assert call.name == "get_account"
    assert (then.name, then.arguments) == ("list_orders", {"account": 9007199254740993})


async def test_a_huge_table_makes_a_short_prompt(endpoint):
    tools = [foreign(f"tool_{n}", "Does a thing.") for n in range(500)] + FOREIGN
    await foreign_reply(
        endpoint, [UserMessage("Any orders?")], {"tool": "none"}, "No.", tools=tools
    )

    offered = fields_of(endpoint.requests[0])["tool"]["enum"]
    assert "list_orders" in offered
    assert len(offered) < 30


async def test_a_request_with_no_tools_is_plain_text(endpoint):
    reply = await foreign_reply(endpoint, [UserMessage("Summarise.")], "Done.", tools=())

    assert (reply.text, reply.usage.input_tokens) == ("Done.", 100)
    assert "response_format" not in endpoint.requests[0]


@given(st.text("aB. ,'\"?and", max_size=40))
def test_spans_and_list_items_are_words_of_the_request(text):
    found = [*words.spans(text), *(item for items in words.lists(text) for item in items)]

    assert all(" ".join(part.split()) in " ".join(text.split()) for part in found)
