import json
import subprocess
import sys

import pytest

from sayso.events import AssistantMessage, Compacted, ToolCall, ToolResult, UserMessage
from sayso.models.base import ContextOverflow, ModelError
from support.providers import KEY, THOUGHT, Anthropic, Provider, error, sse
from support.scripts import call, calls


@pytest.fixture
def mock(start, home, monkeypatch):
    mock = start(Anthropic)
    (home / "config.toml").unlink()
    monkeypatch.setenv("ANTHROPIC_BASE_URL", mock.url)
    monkeypatch.setenv("ANTHROPIC_API_KEY", KEY)
    return mock


@pytest.mark.parametrize("stream", [True, False])
async def test_a_reply_has_its_thinking_calls_and_cost(mock, asker, stream):
    mock.script(calls(call("Glob", pattern="é"), call("Glob"), text="Looking."), "Done.")
    ask = asker(stream=stream)
    reply = await ask()
    assert (reply.text, ask.shown, ask.thought) == ("Looking.", "Looking.", THOUGHT)
    assert [made.arguments for made in reply.calls] == [{"pattern": "é"}, {}]
    assert (reply.usage.input_tokens, reply.usage.cached_tokens) == (1000, 600)
    assert reply.usage.cost_usd == pytest.approx((100 * 2 + 600 * 0.1 + 300 * 2.5 + 100 * 10) / 1e6)

    first, second = (made.id for made in reply.calls)
    results = ToolResult(first, "Glob", {}), ToolResult(second, "Glob", {"error": "No."}, "failed")
    await ask(UserMessage("Go."), reply, *results)
    _, replayed, answered = mock.requests[1]["messages"]
    assert [block["type"] for block in replayed["content"]] == [
        "thinking",
        "text",
        *["tool_use"] * 2,
    ]
    assert [block.get("is_error") for block in answered["content"]] == [None, True]
    assert mock.headers["x-api-key"] == KEY and "authorization" not in mock.headers


async def test_a_token_goes_as_a_bearer_and_the_key_stays_home(mock, asker, monkeypatch):
    monkeypatch.setenv("ANTHROPIC_API_KEY", "plum7")
    monkeypatch.setenv("ANTHROPIC_AUTH_TOKEN", KEY)
    monkeypatch.setenv("ANTHROPIC_MODEL", "kimi")
    mock.script("Hi.")
    await asker()()
    assert "plum7" not in str(mock.headers)
    assert mock.requests[0]["model"] == "kimi" and "thinking" not in mock.requests[0]


def test_signed_thinking_outlasts_a_resume_and_is_dropped_after_compaction(mock, make_agent, put):
    put("long", "word\n" * 900)
    mock.script(call("Read", file_path="long"), "One.", call("get_nanotime"), "Two.", "Three.")
    with make_agent() as agent:
        agent.chat("Read it.")
    agent = make_agent(resume="")
    agent.chat("And the time?")
    assert json.dumps(mock.requests[-1]).count(THOUGHT) == 3
    agent.conversation.record(Compacted(len(agent.conversation.messages)))
    assert agent.chat("Again.") == "Three."
    assert json.dumps(mock.requests[-1]).count(THOUGHT) == 1 and not mock.refusals


async def test_an_older_model_thinks_within_a_budget_unless_another_began_the_calls(mock, asker):
    mock.script("Hi.", "Hi.")
    ask = asker("claude-haiku-4-5", reasoning_effort="high")
    await ask()
    begun = AssistantMessage(calls=(ToolCall("a", "Glob", {}),))
    await ask(UserMessage("Go."), begun, ToolResult("a", "Glob", {}))
    thinking = [request.get("thinking") for request in mock.requests]
    assert thinking == [{"type": "enabled", "budget_tokens": 16_384}, None]


@pytest.mark.parametrize(
    ("complaint", "field", "value"),
    [
        (
            "max_tokens: 64000 > 8192, which is the maximum for claude-3-20240307",
            "max_tokens",
            8192,
        ),
        ("This model does not support effort level 'xhigh'.", "output_config", None),
        ("cache_control: Extra inputs are not permitted", "cache_control", None),
        ("adaptive thinking is not supported on this model", "output_config", None),
    ],
)
async def test_a_refused_field_is_changed_for_good(mock, asker, complaint, field, value):
    mock.script(error(400, complaint, type="invalid_request_error"), "Hi.", "Hi.")
    ask = asker(reasoning_effort="xhigh")
    await ask()
    await ask()
    assert mock.requests[0][field] != mock.requests[2].get(field) == value


async def test_an_overload_in_the_stream_and_a_broken_stream_are_retried(mock, asker):
    overload = {"type": "error", "error": {"type": "overloaded_error", "message": "Overloaded"}}
    block = {"type": "tool_use", "id": "a", "name": "Glob", "input": {}}
    broken = {"type": "content_block_start", "index": 0, "content_block": block}
    mock.script(sse(overload, done=False), sse(broken, done=False), "Whole.")
    assert (await asker()()).text == "Whole."


@pytest.mark.parametrize(
    ("reason", "kind"),
    [("refusal", ModelError), ("model_context_window_exceeded", ContextOverflow)],
)
async def test_a_reply_that_is_stopped_is_no_answer(mock, asker, reason, kind):
    mock.ending_reason = reason
    mock.script("Half")
    with pytest.raises(kind):
        await asker()()


async def test_a_wrong_key_names_its_variable(mock, asker, monkeypatch):
    monkeypatch.setenv("ANTHROPIC_API_KEY", "sk-wrong")
    with pytest.raises(ModelError, match=r"Check ANTHROPIC_API_KEY in the environment\.$"):
        await asker()()


async def test_a_profile_of_this_name_may_lead_to_a_gateway_without_messages(start, asker):
    start(type("Gateway", (Provider,), {"name": "anthropic"})).script("Hi.")
    assert (await asker("anthropic")()).text == "Hi."


@pytest.mark.slow
def test_it_loads_no_sdk(mock, workspace):
    mock.script("Hi.")
    code = (
        "import sys, sayso; print(sayso.Agent().chat('Hi'), {'openai', 'PIL'} & set(sys.modules))"
    )
    assert subprocess.check_output([sys.executable, "-c", code], cwd=workspace) == b"Hi. set()\n"
