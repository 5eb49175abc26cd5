import pytest

from sayso.events import UserMessage
from sayso.models.base import ContextOverflow
from support import providers
from support.providers import VLLM, LlamaCpp, Ollama, delta, sse


@pytest.mark.parametrize(("kind", "window"), [(VLLM, 8192), (LlamaCpp, 16384), (Ollama, 32768)])
async def test_a_local_server_is_asked_for_its_window_once(kind, window, start, asker):
    mock = start(kind)
    mock.script("Hi.")
    ask = asker(mock.model, openai_url=f"{mock.url}/v1")
    assert await ask.model.context_window() is None  # nothing comes before the first request
    await ask()
    assert await ask.model.context_window() == window
    mock.pages.clear()
    assert await ask.model.context_window() == window
    await ask.model.disconnect()


async def test_a_hosted_model_s_window_comes_from_the_price_table(start, asker):
    start(providers.OpenRouter).script("Hi.")
    ask = asker("openrouter")
    await ask()
    assert await ask.model.context_window() == 200_000


async def test_the_output_limit_fits_what_is_left_of_the_window(start, asker):
    mock = start(VLLM)
    mock.script("Short.")
    await asker("vllm")(UserMessage("the " * 6000))
    assert 256 <= mock.requests[0]["max_tokens"] <= 8192 - 6000


async def test_a_request_over_the_window_is_an_overflow(start, asker):
    start(VLLM)
    with pytest.raises(ContextOverflow):
        await asker("vllm")(UserMessage("the " * 9000))


async def test_ollama_is_never_left_to_truncate_in_silence(start, asker):
    mock = start(Ollama)
    mock.window = 4096
    mock.script("From half the prompt.", "Hi.", "Hi.")
    ask = asker("ollama")
    for _ in range(2):
        with pytest.raises(ContextOverflow, match="OLLAMA_CONTEXT_LENGTH"):
            await ask(UserMessage("the " * 9000))
    assert len(mock.requests) == 1  # which loaded the model, and so made its window known
    await ask()
    await ask()
    assert len(ask.notices) == 1 and "4,096" in ask.notices[0]


@pytest.mark.parametrize(("kind", "cost"), [(providers.OpenRouter, 0.0123), (LlamaCpp, None)])
async def test_a_cost_is_the_provider_s_own_figure_or_unknown(kind, cost, start, asker):
    mock = start(kind)
    mock.script("Hi.")
    assert (await asker(mock.name)()).usage.cost_usd == cost


async def test_cached_tokens_cost_less(start, asker):
    start(providers.OpenAI).script("Hi.")
    usage = (await asker("openai")()).usage
    assert usage.cached_tokens == 600
    assert (400 * 2 + 100 * 10) / 1e6 < usage.cost_usd < (1000 * 2 + 100 * 10) / 1e6


async def test_gemini_s_thinking_counts_as_output(start, asker):
    start(providers.Gemini).script("Hi.")
    assert (await asker("gemini")()).usage.output_tokens == 150


async def test_a_profile_may_give_its_own_prices(start, asker, home):
    start(providers.Provider).script("Hi.")
    with (home / "config.toml").open("a") as config:
        config.write("input_price = 3\noutput_price = 0\n")
    assert (await asker("plain")()).usage.cost_usd == 0.003


async def test_a_reply_that_counts_no_tokens_has_no_cost(endpoint, asker):
    endpoint.script(sse(delta("stop", content="Hi.")), "Hi.")
    ask = asker("gpt-6-luna")
    assert (await ask()).usage.cost_usd is None
    assert (await ask()).usage.cost_usd > 0


async def test_a_model_that_nobody_named_is_not_taken_for_the_default(endpoint, asker, monkeypatch):
    monkeypatch.delenv("OPENAI_MODEL")
    facts = {"model": "tiny.gguf", "usage": {"prompt_tokens": 10, "completion_tokens": 1}}
    endpoint.script(sse(delta("stop", content="Hi.") | facts))
    ask = asker()
    reply = await ask()
    assert (reply.model, reply.usage.cost_usd) == ("tiny.gguf", None)
    assert await ask.model.context_window() is None
    await ask.model.disconnect()


@pytest.mark.parametrize(
    ("usage", "cost"),
    [({"cost": 0}, 0.6), ({"cost": 0.03, "is_byok": True}, 0.63), ({"cost": 0.6}, 0.6)],
)
async def test_the_provider_s_bill_counts_under_the_user_s_own_key(endpoint, ask, usage, cost):
    usage |= {"cost_details": {"upstream_inference_cost": 0.6}}
    endpoint.script(sse(delta("stop", content="Hi.") | {"usage": usage}))
    assert (await ask()).usage.cost_usd == pytest.approx(cost)


async def test_max_cost_stops_a_turn_that_the_provider_bills_for(endpoint, make_agent):
    usage = {"cost": 0, "cost_details": {"upstream_inference_cost": 0.6}}
    call = providers.fragment("get_nanotime", "{}")
    endpoint.script(*[lambda _: sse(call, delta("tool_calls") | {"usage": usage})] * 3)
    ended = await make_agent(max_cost=1).run("Go.")
    assert (ended.status, len(endpoint.requests)) == ("blocked", 2)
