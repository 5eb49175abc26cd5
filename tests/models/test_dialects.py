import json
from dataclasses import replace

import pytest

from sayso.events import AssistantMessage, ToolCall, ToolResult, UserMessage
from sayso.models.base import ContextOverflow, ModelError
from sayso.models.choose import choose_model
from support import providers
from support.providers import KEY, PROVIDERS, THOUGHT, OpenAI, delta, fragment, sse
from support.scripts import call, calls

PICTURE = {"media_type": "image/png", "data": "cGljdHVyZQ=="}


def awkward_history():
    """What other models, and no model, may leave behind."""
    odd = ToolCall("functions.a b:0" * 9, "no such/tool", {}, "cut off")
    twice = ToolCall("call_0", "Glob", {"pattern": "\ud800"})
    private = {"reasoning_content": "SECRET", "items": [{"type": "reasoning", "id": "SECRET"}]}
    return [
        UserMessage("Be kind.", "instructions"),
        UserMessage("Look.", image=PICTURE),
        AssistantMessage("", (odd, twice), origin="elsewhere", private=private),
        ToolResult(odd.id, odd.name, {"error": "cut off"}, "failed"),
        ToolResult(twice.id, "Glob", {"text": "é\u2028\udcff", "image": PICTURE}),
        UserMessage("Try another way.", "nudge"),
        AssistantMessage(calls=(twice,)),
        ToolResult(twice.id, "Glob", {}),
        AssistantMessage(""),
        UserMessage("Go on."),
    ]


def test_one_conversation_passes_through_every_provider_and_back(start, make_agent):
    mocks = [start(kind) for kind in PROVIDERS]
    agent = make_agent()
    agent.chat("2 + 2")
    for mock in mocks * 2:
        mock.script(calls(call("get_nanotime"), call("get_nanotime")), f"From {mock.name}.")
        agent.model = choose_model(agent.settings, mock.name)
        assert agent.chat("What time is it?") == f"From {mock.name}."
    # Context goes before a prompt, so a server that wants no two in a row has to say so.
    refusals = {refusal for mock in mocks for refusal in mock.refusals}
    assert refusals == {"Conversation roles must alternate"}
    thinkers = [mock.name for mock in mocks if THOUGHT in json.dumps(mock.requests)]
    assert thinkers == ["anthropic", "openrouter", "deepseek", "mistral", "ollama"]


@pytest.mark.parametrize("kind", PROVIDERS)
async def test_any_history_is_made_acceptable(kind, start, asker):
    mock = start(kind)
    mock.script("Fine.")
    ask = asker(mock.name)
    assert (await ask(*awkward_history())).text == ask.shown == "Fine."
    sent = json.dumps(mock.requests[0], ensure_ascii=False)
    assert "SECRET" not in sent and "é\u2028?" in sent and "<nudge>" in sent
    blind = mock.name in ("deepseek", "llamacpp")
    assert sent.count(PICTURE["data"]) == (0 if blind else 2)
    assert sent.count("image was left out") == (2 if blind else 0)
    assert not mock.refusals or mock.name in ("vllm", "llamacpp")  # whose rules vary by model


@pytest.mark.parametrize("kind", [providers.Gemini, providers.DeepSeek, providers.Mistral])
async def test_a_provider_behind_a_proxy_is_known_by_its_complaints(kind, start, asker):
    mock = start(kind)
    mock.script("Fine.", "Again.")
    ask = asker(openai_url=f"{mock.url}/v1", openai_key=KEY)
    assert (await ask(*awkward_history())).text == "Fine."
    learnt = len(mock.refusals)
    await ask(*awkward_history())
    assert len(mock.refusals) == learnt > 0


async def test_reasoning_stays_out_of_the_answer_and_goes_back_with_its_call(endpoint, ask):
    thought = delta(reasoning_content=THOUGHT)
    endpoint.script(sse(thought, fragment("Glob", "{}", id="p"), delta("tool_calls")), "Done.")
    reply = await ask()
    await ask(UserMessage("Go."), reply, ToolResult("p", "Glob", {}))
    assert (reply.text, ask.shown) == ("", "Done.")
    assert endpoint.requests[1]["messages"][2]["reasoning_content"] == THOUGHT


def test_a_request_begins_with_the_one_before_it_across_a_mode_switch(endpoint, make_agent):
    endpoint.script(call("get_nanotime"), "One.", call("get_nanotime"), "Two.")
    agent = make_agent()
    agent.chat("First.")
    agent.settings = replace(agent.settings, mode="plan")
    agent.chat("Second.")
    for before, after in zip(endpoint.requests, endpoint.requests[1:], strict=False):
        assert after["messages"][: len(before["messages"])] == before["messages"]
        assert after["tools"] == before["tools"]
    roles = [message["role"] for message in endpoint.requests[-1]["messages"]]
    assert roles[0] == "system" and roles.count("system") == 1


async def test_a_changed_history_is_sent_as_it_now_is(endpoint, ask):
    endpoint.script("a", "b")
    await ask(UserMessage("Old."), AssistantMessage("Yes."), UserMessage("More."))
    await ask(UserMessage("New."), AssistantMessage("Yes."), UserMessage("More."))
    assert endpoint.requests[1]["messages"][1]["content"] == "New."


@pytest.mark.parametrize(
    ("kind", "fields"),
    [
        (OpenAI, {"reasoning": {"effort": "low", "summary": "auto"}}),
        (OpenAI, {"prompt_cache_key": "conversation-1"}),
        (providers.Anthropic, {"output_config": {"effort": "low"}}),
        (providers.Anthropic, {"cache_control": {"type": "ephemeral"}}),
        (providers.OpenRouter, {"reasoning": {"effort": "low"}}),
        (providers.OpenRouter, {"cache_control": {"type": "ephemeral"}}),
        (providers.Gemini, {"reasoning_effort": "low"}),
    ],
)
async def test_effort_and_caching_are_asked_for_in_each_one_s_words(kind, fields, start, asker):
    mock = start(kind)
    mock.script("Fine.")
    await asker(mock.name, reasoning_effort="low")()
    assert fields.items() <= mock.requests[0].items()


@pytest.mark.parametrize("stream", [True, False])
async def test_responses_gets_its_own_items_back_in_order(start, asker, stream):
    mock = start(OpenAI)
    mock.script(calls(call("Glob", pattern="*"), text="Looking."), "Done.")
    ask = asker("openai", stream=stream)
    reply = await ask()
    await ask(UserMessage("Go."), reply, ToolResult(reply.calls[0].id, "Glob", {}))
    items = mock.requests[1]["input"][2:]
    kinds = ["reasoning", "message", "function_call", "function_call_output"]
    assert [item["type"] for item in items] == kinds
    assert items[1]["phase"] == "final_answer" and ask.shown == "Looking.Done."


async def test_responses_never_runs_or_replays_half_a_call(start, asker):
    mock = start(OpenAI)
    item = {"type": "function_call", "call_id": "p", "name": "Write", "arguments": '{"content":"de'}
    cut = {"incomplete_details": {"reason": "max_output_tokens"}, "output": [item]}
    mock.script(sse({"type": "response.incomplete", "response": cut}), "Sorry.")
    ask = asker("openai")
    reply = await ask()
    await ask(UserMessage("Go."), reply, ToolResult("p", "Write", {"error": "cut"}))
    assert "cut off" in reply.calls[0].problem
    assert mock.requests[1]["input"][2]["arguments"] == "{}"


async def test_responses_failures_arrive_as_events(start, asker):
    def failed(code):
        return sse({"type": "response.failed", "response": {"error": {"code": code}}})

    mock = start(OpenAI)
    mock.script(failed("server_error"), sse({"type": "error", "message": "Oops"}), "Fine.")
    mock.script(failed("context_length_exceeded"), failed("invalid_prompt"))
    ask = asker("openai")
    assert (await ask()).text == "Fine." and len(ask.notices) == 2
    with pytest.raises(ContextOverflow):
        await ask()
    with pytest.raises(ModelError, match="invalid_prompt"):
        await ask()


async def test_a_conversation_changes_api_at_any_step(start, asker):
    mocks = [start(kind) for kind in (OpenAI, providers.Anthropic, providers.OpenRouter)]
    askers = [asker(mock.name) for mock in mocks]
    messages = [UserMessage("Look.", image=PICTURE)]
    for turn in (0, 1, 2, 0, 2, 1, 0, 0, 1, 1, 2, 2):  # each follows each
        mocks[turn].script(calls(call("Glob", pattern="a"), call("Glob"), text="Looking."))
        reply = await askers[turn](*messages)
        messages += [reply, *(ToolResult(c.id, "Glob", {"image": PICTURE}) for c in reply.calls)]
    assert [mock.refusals for mock in mocks] == [[], [], []]
    assert json.dumps(mocks[1].requests[-1]).count(THOUGHT) == 3  # all of its own, and no other's
