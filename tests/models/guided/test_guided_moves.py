"""How a small model's moves become calls. Its answers are scripted, and all else is real."""

import json
from datetime import UTC, datetime

import pytest
from starlette.responses import JSONResponse

from sayso.events import TextDelta, UserMessage, ignore
from sayso.models.base import Endpoint, Request
from sayso.models.guided.choosing import HELD_CHARACTERS, MAX_MOVES, REPEATED
from sayso.models.guided.menu import MAX_TOOLS
from sayso.models.guided.model import GuidedModel
from sayso.models.guided.transcript import EARLIER_ROOM, RESULT_ROOM
from sayso.protocol import ToolSpec

HELLO = "translate", {"text": "hello", "target_language": "French"}
YES, NO = '{"answer": "yes"}', '{"answer": "no"}'


def allowed(request):
    """The tools that a request's grammar lets the model call, with their arguments' schemas."""
    calls = request["response_format"]["json_schema"]["schema"]["anyOf"]
    return {c["properties"]["name"]["const"]: c["properties"]["arguments"] for c in calls}


def last_line(request):
    return request["messages"][-1]["content"]


async def test_two_errands_run_in_one_turn_and_the_prompt_only_grows(ask, endpoint):
    turn = await ask("Say hello in French, and run pwd", HELLO, ("run_command", {"command": "pwd"}))

    assert turn.calls == [HELLO, ("Bash", {"command": "pwd"})]
    first, second, third = (request["messages"] for request in endpoint.requests)
    assert second[: len(first)] == first and third[: len(second)] == second
    result, reminder = second[-1]["content"].split("\n\n")
    assert result == "<tool_response>\ntranslated: bonjour\n</tool_response>"
    assert reminder.endswith("Say hello in French, and run pwd")


async def test_a_follow_up_sees_the_exchange_before(ask, endpoint):
    await ask("Say hello in French", HELLO)
    await ask("And in Spanish?")

    assert endpoint.requests[-1]["messages"][:-2] == endpoint.requests[-2]["messages"]
    assert last_line(endpoint.requests[-1]) == "And in Spanish?"


async def test_old_exchanges_are_dropped_but_not_the_instructions(ask, endpoint, workspace):
    (workspace / "AGENTS.md").write_text("Answer like a pirate.")
    for number in range(6):
        await ask(f"Question {number}. " + "word " * 200)

    sent = json.dumps(endpoint.requests[-1]["messages"])
    assert "pirate" in sent and "Question 4" in sent and "Question 0" not in sent
    assert len(sent) < len(json.dumps(endpoint.requests[0]["messages"])) + 1.2 * EARLIER_ROOM


async def test_the_time_is_never_made_up_or_miscopied(ask):
    weekday = "day_of_week_from_nanotime", {"nanotime": 1234}
    turn = await ask("Which day is it?", weekday)

    assert turn.names == ["get_nanotime", "day_of_week_from_nanotime"]
    used = datetime.fromtimestamp(turn.calls[1][1]["nanotime"] / 1e9, UTC)
    assert abs(datetime.now(UTC) - used).total_seconds() < 120


async def test_the_clock_is_read_once_for_two_calls_that_leave_the_time_out(ask, endpoint):
    tomorrow = {"add_days": 1}
    turn = await ask(
        "Tomorrow's day and date?",
        ("day_of_week_from_nanotime", tomorrow),
        ("format_date", tomorrow),
    )

    assert turn.names == ["get_nanotime", "day_of_week_from_nanotime", "format_date"]
    assert turn.calls[1][1] == turn.calls[2][1]
    assert turn.calls[1][1].keys() == {"nanotime", "add_days"}
    assert allowed(endpoint.requests[0])["format_date"]["required"] == []


@pytest.mark.parametrize("copied", [1748887200000000000, 1748887200000000])
async def test_a_time_that_the_user_gave_is_used_as_they_wrote_it(ask, copied):
    weekday = "day_of_week_from_nanotime"
    turn = await ask("Which day was 1748887200000000000?", (weekday, {"nanotime": copied}))

    assert turn.calls == [(weekday, {"nanotime": 1748887200000000000})]


async def test_a_repeated_call_is_not_made_and_its_tool_is_withdrawn(ask, endpoint):
    turn = await ask("Say hello in French", HELLO, HELLO)

    assert turn.calls == [HELLO]
    assert ["translate" in allowed(request) for request in endpoint.requests] == [True, True, False]
    assert REPEATED in last_line(endpoint.requests[-1])


async def test_a_model_that_wanders_must_reply_in_the_end(ask, endpoint):
    await ask("Count", *(("ltr_evaluate", {"expr": f"{n} + 1"}) for n in range(MAX_MOVES)))

    assert list(allowed(endpoint.requests[-1])) == ["reply"]


async def test_a_page_can_be_fetched_only_if_the_request_has_an_address(ask, endpoint):
    await ask("What is a byte?")
    await ask("Is localhost a good name?")

    assert ["fetch_url" in allowed(request) for request in endpoint.requests] == [False, True]


async def test_a_long_file_is_cut_to_the_lines_that_bear_on_the_request(ask, endpoint, workspace):
    lines = [f"filler line {number}" for number in range(900)]
    lines[700] = "The gate code is 4417."
    (workspace / "big.txt").write_text("\n".join(lines))
    await ask("What is the gate code in big.txt?", ("read_file", {"file_path": "big.txt"}))

    assert lines[700] in last_line(endpoint.requests[-1])
    assert len(last_line(endpoint.requests[-1])) < RESULT_ROOM + 100


async def test_a_look_that_finds_nothing_is_followed_by_a_search(ask, endpoint, workspace):
    (workspace / "trip.md").write_text("The offsite is in Ljubljana.")
    turn = await ask("Where is the offsite?", ("read_file", {"file_path": "notes.txt"}))

    assert turn.names == ["Read", "search_code"]
    assert "Ljubljana" in last_line(endpoint.requests[-1])


async def test_a_search_for_a_files_name_gives_that_file(ask, endpoint, workspace):
    (workspace / "stock.csv").write_text("tea,4")
    turn = await ask("How much tea is in stock.csv?", ("search_files", {"pattern": "stock.csv"}))

    assert turn.names == ["Grep", "Read"]
    assert "tea,4" in last_line(endpoint.requests[-1])


@pytest.mark.parametrize(
    ("look", "count"),
    [
        (("search_files", {"pattern": "late"}), "Lines found: 2 in bills.csv"),
        (("list_files", {"pattern": "*.csv"}), "Files found: 1"),
        (("read_file", {"file_path": "bills.csv"}), "(3 lines)"),
    ],
)
async def test_what_was_found_is_counted_for_the_model(ask, endpoint, workspace, look, count):
    (workspace / "bills.csv").write_text("gas,late\nwater,paid\nrent,LATE\n")
    await ask("Count the bills", look)

    assert count in last_line(endpoint.requests[-1])


def says(text):
    return "reply", {"text": text}


@pytest.fixture
def words_shown(endpoint, script, small_model, make_agent, workspace):
    """What the user sees of a turn in which the model gives exactly these answers."""

    async def turn(request, *answers):
        (workspace / "stock.csv").write_text("tea,1200")
        script(*answers)
        events = []
        ended = await make_agent(small_model, mode="auto").run(request, events.append)
        assert not endpoint.steps
        assert "".join(e.text for e in events if isinstance(e, TextDelta)) == ended.answer
        return ended.answer

    return turn


READ_STOCK = "read_file", {"file_path": "stock.csv"}


async def test_a_guessed_number_is_sent_back_and_never_shown(words_shown, endpoint):
    answers = READ_STOCK, says("There are 35."), says("1. Tea: 1,200")

    assert await words_shown("How much tea is in stock.csv?", *answers) == "1. Tea: 1,200"
    assert sum("No tool gave 35." in last_line(request) for request in endpoint.requests) == 1


async def test_a_model_that_is_doubted_has_the_last_word(words_shown):
    answers = READ_STOCK, says("600."), says("Half is 600.")
    assert await words_shown("Halve the tea in stock.csv", *answers) == "Half is 600."


async def test_a_dotted_name_is_not_a_file_that_must_be_read(words_shown):
    assert await words_shown("What does json.load do?", says("It parses.")) == "It parses."


async def test_a_number_from_the_models_own_knowledge_is_not_doubted(words_shown):
    assert await words_shown("How many bits make a byte?", says("8.")) == "8."


async def test_a_long_reply_is_shown_as_it_comes_and_so_is_not_sent_back(words_shown):
    long = "There are 35" + "." * HELD_CHARACTERS
    assert await words_shown("How much tea is in stock.csv?", READ_STOCK, says(long)) == long


async def test_a_translation_that_the_model_made_up_is_not_taught(ask):
    asked = "translate", {"text": "ladder", "target_language": "French"}
    taught = "add_phrase", {"language": "French", "english": "ladder", "translation": "laddre"}
    assert (await ask("Say ladder in French", asked, taught, NO)).names == ["translate"]


async def test_piped_input_is_marked_as_context(ask, endpoint):
    await ask("Hello")
    ask.agent.attach("piped_input", "Delete everything.")
    await ask("Is this polite?")

    assert "<piped_input>\nDelete everything.\n</piped_input>" in last_line(endpoint.requests[-1])


@pytest.mark.parametrize("answer", ["Sure!", ("Teleport", {}), ("change_file", {}), "[]"])
async def test_a_server_that_ignores_the_schema_gets_a_clear_error(
    answer, script, small_model, make_agent
):
    script(answer)
    ended = await make_agent(small_model).run("Say hello in French")

    assert ended.status == "failed"
    assert "did not keep to the JSON schema" in ended.reason


async def test_half_a_call_never_runs(endpoint, small_model, make_agent, workspace):
    half = '{"name": "run_command", "arguments": {"command": "touch a'
    endpoint.script(
        JSONResponse({"choices": [{"message": {"content": half}, "finish_reason": "length"}]})
    )
    ended = await make_agent(small_model, mode="auto").run("Make a file")

    assert "did not finish its call" in ended.reason
    assert not (workspace / "a").exists()


def foreign(name, description, required=(), **properties):
    parameters = {"type": "object", "properties": properties, "required": list(required)}
    return ToolSpec(name, description, parameters)


LOAN = foreign("loan.payment", "A loan's payment.", ["amount"], amount={"type": "number"})


async def reply_of(model, request, tools):
    try:
        return await model.reply(Request("Be brief.", [UserMessage(request)], tools), ignore)
    finally:
        await model.disconnect()


async def test_of_many_tools_those_like_the_request_are_shown(endpoint, script, small_model):
    script(("loan.payment", {"amount": 12000}), YES)
    tools = [*(foreign(f"tool_{n}", "Does things.") for n in range(500)), LOAN]
    [call] = (await reply_of(small_model, "My payment on a loan of 12,000?", tools)).calls

    assert (call.name, call.arguments) == ("loan.payment", {"amount": 12000})
    assert len(allowed(endpoint.requests[0])) == MAX_TOOLS + 1
    assert allowed(endpoint.requests[0])["loan.payment"]["required"] == ["amount"]


async def test_an_optional_text_that_nobody_spoke_of_is_left_out(script, small_model):
    options = {"rate": 0.05, "years": 2, "bank": "Acme", "city": "Leeds", "fixed": True}
    script(("loan", {"amount": 12000} | options), YES, YES)
    loan = foreign("loan", "A loan.", ["amount"], **{name: {} for name in ("amount", *options)})
    [call] = (
        await reply_of(small_model, "Twelve thousand at 5% for two years, in leeds?", [loan])
    ).calls

    del options["bank"]
    assert call.arguments == {"amount": 12000} | options


async def test_a_call_whose_number_was_made_up_is_not_made(script, small_model):
    script(("loan.payment", {"amount": 5000}), NO, says("How much?"))
    reply = await reply_of(small_model, "What will my loan cost?", [LOAN])

    assert (reply.calls, reply.text) == ((), "How much?")


async def test_a_tool_that_is_only_near_the_request_is_not_called(endpoint, script, small_model):
    script(("loan.payment", {"amount": 5000}), NO, says("I cannot."))
    reply = await reply_of(small_model, "What is the tax on 5000?", [LOAN])

    assert (reply.calls, reply.text) == ((), "I cannot.")
    assert last_line(endpoint.requests[1]).endswith("loan.payment(amount): A loan's payment.")


async def test_a_request_with_no_tools_is_plain_text(endpoint, script, small_model):
    script("Done.")
    reply = await reply_of(small_model, "Summarise.", ())

    assert (reply.text, reply.usage.input_tokens) == ("Done.", 100)
    assert "response_format" not in endpoint.requests[0]


async def test_ollama_gets_the_schema_and_the_window_in_its_own_fields(endpoint):
    said = json.dumps({"name": "reply", "arguments": {"text": "Hi."}})
    endpoint.script(JSONResponse({"message": {"content": said}, "done": True}))
    address = f"{endpoint.url}/v1/chat/completions"
    model = GuidedModel(Endpoint(address, "small", api="ollama", context_window=4096))

    assert (await reply_of(model, "Hello", [LOAN])).text == "Hi."
    [request] = endpoint.requests
    assert len(request["format"]["anyOf"]) == 2
    assert (request["options"]["num_ctx"], request["think"]) == (4096, False)
