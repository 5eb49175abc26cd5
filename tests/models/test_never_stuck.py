"""Nothing that a provider refuses fails every later turn, and half an answer is never done."""

import base64
import io
import json

import pytest
from PIL import Image

from sayso.events import AssistantMessage, Spent, ToolResult, UserMessage
from sayso.models.apis.tool_schemas import strict_schema
from sayso.models.base import ContextOverflow, ModelError
from sayso.protocol import ToolSpec
from support import providers
from support.providers import THOUGHT, delta, error, require, sse
from support.scripts import call

OLD, NEW = ({"media_type": "image/png", "data": data} for data in ("b2xkIQ==", "bmV3IQ=="))
CALL = '{"name": "Glob", "arguments": {"pattern": "*"}}'


def refusing(text, complaint, base=providers.Provider):
    class Refusing(base):
        def check(self, body):
            super().check(body)
            require(text not in json.dumps(body), complaint)

    return Refusing


def cut(text, ending="length"):
    return sse(delta(ending, content=text) | {"usage": {"prompt_tokens": 7}})


async def test_a_tall_image_is_scaled(endpoint, ask):
    Image.new("RGB", (600, 9000)).save(file := io.BytesIO(), "PNG")
    endpoint.script("Tall.")
    await ask(UserMessage("See.", image=OLD | {"data": base64.b64encode(file.getvalue()).decode()}))
    text, image = endpoint.requests[0]["messages"][1]["content"]
    sent = base64.b64decode(image["image_url"]["url"].partition(",")[2])
    assert Image.open(io.BytesIO(sent)).size == (133, 2000) and "600x9000" in text["text"]


@pytest.mark.parametrize(
    "refusal",
    [
        error(500, "Internal error", {"Retry-After": "0"}),
        error(403, "Blocked by moderation"),
        error(400, "content_policy_violation"),
    ],
)
async def test_an_image_that_is_blocked_or_breaks_the_server_is_left_out(endpoint, ask, refusal):
    endpoint.script(*[lambda body: refusal if "image_url" in json.dumps(body) else "Fine."] * 7)
    for _ in range(2):
        assert (await ask(UserMessage("See.", image=NEW))).text == "Fine."


@pytest.mark.parametrize("complaint", ["You uploaded an unsupported image.", "Error 1210"])
async def test_a_refused_image_becomes_a_note_and_the_others_stay(start, asker, complaint):
    mock = start(refusing(NEW["data"], complaint))
    mock.script("Fine.", "Fine.")
    ask = asker("plain")
    messages = UserMessage("A", image=OLD), AssistantMessage("Yes."), UserMessage("B", image=NEW)
    await ask(*messages, await ask(*messages), UserMessage("More."))
    sent = json.dumps(mock.requests[1])
    assert OLD["data"] in sent and "provider refused it" in sent
    assert len(mock.refusals) == len(ask.notices) == 1 and "without the new image" in ask.notices[0]


async def test_a_guess_that_does_not_help_is_taken_back(endpoint, ask):
    endpoint.script(error(400, "No."), error(400, "No."), "Fine.")
    with pytest.raises(ModelError, match="400: No"):
        await ask(UserMessage("A", image=NEW))
    await ask(UserMessage("A", image=NEW))
    assert NEW["data"] in json.dumps(endpoint.requests[2])


@pytest.mark.parametrize(
    ("base", "text", "complaint"),
    [
        (providers.Ollama, THOUGHT, "property 'reasoning' is unsupported"),
        (providers.Ollama, THOUGHT, "Bad request."),
        (providers.Anthropic, THOUGHT, "Invalid `signature` in `thinking` block"),
        (providers.OpenAI, "sealed", "The encrypted content could not be verified."),
    ],
)
async def test_refused_reasoning_is_left_out(start, asker, base, text, complaint):
    mock = start(refusing(text, complaint, base))
    mock.script(call("Glob"), "Fine.")
    ask = asker(mock.name)
    reply = await ask()
    assert await ask(UserMessage("Go."), reply, ToolResult(reply.calls[0].id, "Glob", {}))
    assert len(mock.refusals) == len(ask.notices) == 1


async def test_signed_thinking_through_openrouter_is_dropped_once_its_past_changes(start, asker):
    mock = start(providers.OpenRouter)
    mock.script("One.", "Two.")
    ask = asker("openrouter")
    await ask(UserMessage("A summary."), await ask(), UserMessage("More."))
    assert "signed" not in json.dumps(mock.requests[1])


def test_a_schema_is_made_one_that_strict_providers_take():
    by_id = {
        "properties": {"id": {"type": "integer"}, "kind": {"const": "a"}},
        "required": ["id", "kind"],
    }
    by_tags = {
        "properties": {"tags": {"type": "array"}, "kind": {"enum": ["b"]}},
        "required": ["kind"],
    }
    schema = strict_schema(
        {"anyOf": [{"$ref": "#/$defs/A"}, by_tags, {"$ref": "#"} | by_tags], "$defs": {"A": by_id}}
    )
    providers.check_schema("t", schema)
    assert (list(schema["properties"]), schema["required"]) == (["id", "kind", "tags"], ["kind"])
    named_like_keywords = {
        "type": "object",
        "properties": {"enum": {"type": "string"}, "const": {}},
    }
    assert strict_schema(named_like_keywords) == named_like_keywords


@pytest.mark.parametrize(("refused", "left"), [('"format"', ["odd", "even"]), ('"odd"', ["even"])])
async def test_a_refused_schema_is_simplified_or_else_left_out(start, asker, refused, left):
    mock = start(refusing(refused, "Invalid schema for function 'odd': bad format"))
    mock.script("Fine.")
    odd = ToolSpec("odd", "Odd.", {"properties": {"a": {"type": "string", "format": "x"}}})
    await asker("plain")(tools=(odd, ToolSpec("even", "Even.", {})))
    assert [tool["function"]["name"] for tool in mock.requests[0]["tools"]] == left


async def test_a_refused_field_is_left_out_and_named(endpoint, asker):
    endpoint.script(error(400, "reasoning_effort is not supported with tools"), "Fine.")
    ask = asker(reasoning_effort="high")
    await ask()
    assert "tools" in endpoint.requests[1] and "without `reasoning_effort`" in ask.notices[0]


async def test_a_gateway_that_asks_for_responses_gets_it_with_native_tools(start, asker):
    mock = start(providers.OpenAI)
    said = (
        "Function tools with reasoning_effort are not supported. Please use /v1/responses instead."
    )
    mock.app.router.add_route("/v1/chat/completions", lambda _: error(400, said), ["POST"])
    mock.script(call("Glob"))
    ask = asker(openai_url=f"{mock.url}/v1", openai_key=providers.KEY)
    assert (await ask()).calls[0].name == mock.requests[0]["tools"][0]["name"] == "Glob"


@pytest.mark.parametrize("streamed", [False, True])
def test_a_call_that_groq_kept_back_fails_like_any_other(endpoint, make_agent, streamed):
    fields = {"code": "tool_use_failed", "failed_generation": CALL}
    said = "missing properties: 'path'"
    first = sse({"error": fields | {"message": said}}) if streamed else error(400, said, **fields)
    endpoint.script(first, "Sorry.")
    assert make_agent().chat("Find it.") == "Sorry."
    result = endpoint.requests[1]["messages"][-1]
    assert result["role"] == "tool" and said in result["content"]


async def test_a_large_request_refused_in_unknown_words_is_an_overflow(endpoint, ask):
    endpoint.script(*[error(400, "E4013")] * 2, "OK", cut("Half", "model_context_window_exceeded"))
    with pytest.raises(ModelError) as small:
        await ask()
    assert not isinstance(small.value, ContextOverflow)
    for text in ("word " * 5000, "Hi."):
        with pytest.raises(ContextOverflow):
            await ask(UserMessage(text))


def test_a_server_that_breaks_on_a_long_request_gets_a_summary(endpoint, make_agent):
    def break_if_long(body):
        return error(500, "Internal error") if len(json.dumps(body)) > 30_000 else "Short."

    endpoint.script("word " * 5000, *[break_if_long] * 12)
    agent = make_agent()
    agent.chat("First.")
    assert agent.chat("Second.") == "Short."
    assert "word word" not in json.dumps(endpoint.requests[-1])


async def test_an_outage_is_not_taken_for_an_overflow(endpoint, ask):
    endpoint.script(*[lambda _: error(500, "Internal error")] * 10)
    with pytest.raises(ModelError, match=r"Gave up after 5 tries\.$") as outage:
        await ask(UserMessage("word " * 5000))
    assert not isinstance(outage.value, ContextOverflow)


@pytest.mark.parametrize(
    ("history", "prompt"),
    [("word " * 5000, "Go."), ("Hi.", "word " * 5000)],
    ids=["history", "prompt"],
)
async def test_a_refusal_that_is_not_about_size_costs_no_history(
    endpoint, make_agent, history, prompt
):
    endpoint.script(history, "Fine.", *[error(400, "The account is paused.")] * 2, "Back.")
    agent = make_agent()
    await agent.run("First.")
    await agent.run("Second.")
    assert (await agent.run(prompt)).status == "failed"
    await agent.run("Again.")
    said = [message["content"] for message in endpoint.requests[-1]["messages"]]
    assert said[-6:] == ["First.", history, "Second.", "Fine.", prompt, "Again."]


async def test_an_answer_that_is_cut_off_is_continued(endpoint, ask):
    endpoint.script(cut("Lost", "error"), cut("Once upon"), cut(" a"), " time.")
    assert (await ask()).text == "Once upon a time."
    assert endpoint.requests[3]["messages"][-2]["content"] == "Once upon a"
    assert [event.usage.input_tokens for event in ask.events if isinstance(event, Spent)] == [7, 7]


@pytest.mark.parametrize("ending", ["length", "error", "content_filter"])
async def test_half_an_answer_is_never_done(endpoint, make_agent, ending):
    endpoint.script(*[lambda _: cut("Half", ending)] * 5)
    assert (await make_agent().run("Go.")).status == "failed"


async def test_thinking_that_only_closes_stays_out_of_the_answer(endpoint, ask):
    endpoint.script("Hm, a.\n</think>\n\nOne.", "Hm, b.</think>Two.", "Three.")
    assert (await ask()).text == "One."
    ask.events.clear()
    assert [(await ask()).text, (await ask()).text] == ["Two.", "Three."]
    assert ask.shown == "Two.Three."


@pytest.mark.parametrize(
    "text", ["It ends at `</think>`.", "The </think> tag.", "```\n</think>\n```"]
)
async def test_an_answer_about_that_tag_is_whole(endpoint, ask, text):
    endpoint.script(text)
    assert (await ask()).text == text


async def test_commentary_is_no_part_of_the_final_answer(start, asker):
    said = {"commentary": "Checking.", "final_answer": "Yes."}
    items = [{"type": "message", "phase": k, "content": [{"text": v}]} for k, v in said.items()]
    deltas = [{"type": "response.output_text.delta", "delta": text} for text in said.values()]
    start(providers.OpenAI).script(
        sse(*deltas, {"type": "response.completed", "response": {"output": items}})
    )
    assert (await asker("openai")()).text == "Yes."


@pytest.mark.parametrize(
    "text",
    [
        f"{CALL}\n</tool_call> \n".replace("{", "I will look.\n{", 1),
        f"I will look. <tool_call>{CALL}</tool_call>",
        f"I will look. <tool_call>{CALL}</tool_call> One moment.",
        "<function=Glob>\n<parameter=pattern>*</parameter>\n</function>\n</tool_call>",
    ],
)
async def test_a_garbled_call_is_asked_for_again_and_is_never_the_answer(endpoint, ask, text):
    endpoint.script(text, call("Glob", pattern="a"), text, text, text)
    assert (await ask()).calls[0].arguments == {"pattern": "a"}
    with pytest.raises(ModelError, match="malformed calls"):
        await ask()


async def test_a_tagged_call_in_code_in_mid_answer_is_text(endpoint, ask):
    endpoint.script(text := f"It writes `<tool_call>{CALL}</tool_call>` and stops.")
    assert (await ask()).text == text


async def test_a_fenced_example_that_the_model_stands_by_is_the_answer(endpoint, ask):
    endpoint.script(*[text := f"Like this:\n```json\n{CALL}\n```"] * 2)
    assert (await ask()).text == text


async def test_a_call_s_form_may_be_mentioned_in_an_answer(endpoint, ask):
    endpoint.script(
        text
        := 'Qwen writes <function=Glob>, and others {"name": "Glob", "arguments": ...} instead.'
    )
    assert (await ask()).text == text


async def test_openai_is_never_left_to_store_a_conversation(start, asker):
    mock = start(providers.OpenAI)
    mock.script(error(400, "Items are not persisted when `store` is set to false."))
    with pytest.raises(ModelError, match="not persisted"):
        await asker("openai")()
    assert not mock.refusals


async def test_remedies_that_undo_each_other_come_to_an_end(endpoint, ask):
    endpoint.script(*[error(400, "Please use /v1/responses")] * 3)  # which it does not have
    with pytest.raises(ModelError, match="answered 40"):
        await ask()
    assert len(endpoint.requests) == 1
