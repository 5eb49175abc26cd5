import asyncio
import json
import socket
import time
from email.utils import formatdate

import pytest
from starlette.responses import HTMLResponse, JSONResponse, StreamingResponse

from sayso.events import Waiting
from sayso.models.base import ContextOverflow, Endpoint, ModelError
from sayso.models.wire import transport as transport_module
from sayso.models.wire.failures import (
    RateLimited,
    Rejected,
    ServerFailure,
    failure,
)
from sayso.models.wire.transport import Transport
from support.providers import KEY, delta, error, fragment, sse

SOMEWHERE = Endpoint("http://127.0.0.1:1/v1", "m")


def slow(*parts, left=None):
    """A stream of chunks, and of pauses in seconds during which it pings."""

    async def lines():
        try:
            for part in parts:
                if isinstance(part, dict):
                    yield f"data: {json.dumps(part)}\n\n"
                    continue
                for _ in range(int(part / 0.02)):
                    yield ": ping\n\n"
                    await asyncio.sleep(0.02)
        finally:
            if left is not None:
                left.append(True)

    return StreamingResponse(lines(), media_type="text/event-stream")


async def test_a_rate_limit_is_waited_out_in_sight(endpoint, ask):
    endpoint.script(error(429, "Slow down", {"Retry-After": "0.2"}), "Done.")
    assert (reply := await ask()).text == "Done."
    assert reply.duration_ms >= 200
    assert ask.notices == [
        f"{endpoint.url[7:]} answered 429: Slow down. Retrying in 0.2 s (2 of 6)."
    ]


def test_a_wait_is_read_in_seconds_in_milliseconds_or_as_a_date():
    def wait(**headers):
        named = {name.replace("_", "-"): value for name, value in headers.items()}
        return failure(SOMEWHERE, "busy", 429, named).wait_seconds

    assert wait(retry_after="2") == 2
    assert wait(retry_after="2", retry_after_ms="50") == 0.05
    assert 20 < wait(retry_after=formatdate(time.time() + 30, usegmt=True)) <= 30
    assert wait(retry_after="soon") is None


@pytest.mark.parametrize(
    ("answer", "fix"),
    [
        (error(401, f"Incorrect key\n{KEY}"), "Check OPENAI_API_KEY in the environment"),
        (error(429, "Quota", code="insufficient_quota"), "billing"),
        (error(429, "Busy", {"Retry-After": "3600"}), "Try again in 3600 s"),
        (error(404, "No such model"), r"model's name \(scripted\)"),
        (error(400, "Invalid value for tools[0].function.name: unknown"), "Invalid value"),
    ],
)
async def test_what_will_not_pass_gets_one_line_and_no_retry(
    endpoint, asker, monkeypatch, answer, fix
):
    monkeypatch.setenv("OPENAI_API_KEY", KEY)
    endpoint.script(answer, "never asked for")
    with pytest.raises(ModelError, match=fix) as raised:
        await asker()()
    assert len(endpoint.requests) == 1
    assert KEY not in str(raised.value) and "\n" not in str(raised.value)


@pytest.mark.parametrize(
    ("answer", "said", "tries"),
    [
        (lambda _: error(503, "Overloaded"), "Overloaded", 5),
        (lambda _: sse(delta(content="Half"), {"error": {"message": "Upstream"}}), "Upstream", 5),
        (lambda _: JSONResponse({"error": "Upstream"}), "Upstream", 5),
        (lambda _: sse(delta(content="Half"), done=False), "before its reply was complete", 5),
        (lambda _: HTMLResponse("<html>Log in</html>"), "Check the base URL", 2),
        (lambda _: sse({"choices": [7]}), "wrong shape", 2),
        (lambda _: sse({"usage": {"prompt_tokens": float("inf")}}), "wrong shape", 2),
        (lambda _: slow(delta(content="Half"), 60), "SAYSO_STALL_SECONDS", 2),
        (lambda _: slow(fragment("Glob", "{"), 60), "SAYSO_STALL_SECONDS", 2),
    ],
)
async def test_a_fault_is_retried_a_few_times_and_then_named(endpoint, asker, answer, said, tries):
    endpoint.script(*[answer] * 9)
    ask = asker(stall_seconds=0.05 if "STALL" in said else None)
    with pytest.raises(ModelError, match=f"{said}.*Gave up after {tries} tries"):
        await ask()
    assert len(endpoint.requests) == len(ask.notices) + 1 == tries


async def test_the_text_of_a_broken_try_is_not_in_the_answer(endpoint, ask):
    endpoint.script(sse(delta(content="Half"), done=False), "Whole.")
    assert (await ask()).text == "Whole."


async def test_the_first_token_may_take_far_longer_than_a_stall(endpoint, asker):
    endpoint.script(slow(delta(role="assistant"), 0.2, delta("stop", content="At last.")))
    ask = asker(stall_seconds=0.05)
    assert (await ask()).text == "At last." and not ask.notices
    assert ask.model.endpoint.first_token_seconds > 6 * 60


async def test_pings_do_not_keep_a_silent_model_alive(endpoint, asker):
    endpoint.script(slow(60), slow(60))
    with pytest.raises(ModelError, match="SAYSO_FIRST_TOKEN_SECONDS"):
        await asker(first_token_seconds=0.1)()


async def test_cancelling_a_reply_hangs_up_on_the_model(endpoint, ask):
    endpoint.script(slow(delta(content="So"), 600, left=(left := [])))
    task = asyncio.create_task(ask())
    while not ask.shown:
        await asyncio.sleep(0.01)
    task.cancel()
    async with asyncio.timeout(10):
        while not left:
            await asyncio.sleep(0.01)
    await asyncio.wait([task])
    assert task.cancelled()


async def test_a_stream_left_open_after_its_end_is_not_waited_for(endpoint, ask):
    endpoint.script(slow(delta("stop", content="All."), {"done": True}, 600))
    assert (await ask()).text == "All."


async def test_agents_that_share_a_model_do_not_hang_up_on_each_other(endpoint, ask):
    endpoint.script(slow(delta(content="Slow"), 0.2, delta("stop")), "Quick")
    assert {reply.text for reply in await asyncio.gather(ask(), ask())} == {"Slow", "Quick"}
    assert not ask.notices


async def test_a_refusal_that_quotes_the_request_gets_the_right_remedy(endpoint, ask):
    detail = {"type": "extra_forbidden", "loc": ["body", "tools"], "input": "Read an image."}
    endpoint.script(JSONResponse({"detail": [detail]}, 422), "Fine.")
    await ask()
    assert len(ask.notices) == 1 and "as text" in ask.notices[0]


async def test_a_dead_server_is_named_without_its_password(asker):
    with socket.socket() as unheard:
        unheard.bind(("127.0.0.1", 0))
        host = f"127.0.0.1:{unheard.getsockname()[1]}"
        with pytest.raises(ModelError, match=f"^Cannot reach the model at {host}: ") as raised:
            await asker(openai_url=f"http://me:plum7@{host}/v1")()
    assert "plum7" not in str(raised.value)


async def test_a_proxy_is_not_used_for_this_machine(endpoint, ask, monkeypatch):
    monkeypatch.setenv("HTTP_PROXY", "unusable://")
    monkeypatch.setenv("NO_PROXY", "")
    endpoint.script("Direct.")
    assert (await ask()).text == "Direct."


async def test_any_body_can_be_posted_with_the_same_retries(endpoint):
    endpoint.script(error(500, "Oops"), "Fine.")
    transport = Transport(Endpoint(f"{endpoint.url}/v1/", "m"))
    answer = await transport.post("/chat/completions", {"grammar": "root"})
    await transport.disconnect()
    assert answer["choices"][0]["message"]["content"] == "Fine."
    assert endpoint.requests == [{"grammar": "root"}] * 2


@pytest.mark.parametrize(
    ("status", "body", "kind"),
    [
        (400, {"message": "Too long", "code": "context_length_exceeded"}, ContextOverflow),
        (400, {"message": "No", "type": "exceed_context_size_error"}, ContextOverflow),
        (0, {"message": "Prompt is too long: 9 > 8"}, ContextOverflow),
        (500, "the input is longer than the context length", ContextOverflow),
        (0, {"message": "Limited", "code": 429}, RateLimited),
        (0, {"message": "No credit", "code": 402}, ModelError),
        (400, {"message": "phi3 does not support tools"}, Rejected),
        (404, {"message": "No endpoints found that support tool use."}, Rejected),
        (400, {"message": '"auto" tool choice requires --enable-auto-tool-choice'}, Rejected),
        (422, {"detail": [{"type": "extra_forbidden", "loc": ["body", "tools"]}]}, Rejected),
        (400, {"message": "Invalid parameter", "param": "tools"}, Rejected),
        (400, {"message": "Unknown tool_call_id in messages"}, Rejected),
        (
            400,
            {"message": "Input of 9000 exceeds the maximum allowed input length"},
            ContextOverflow,
        ),
        (
            400,
            {"message": "The input (9 tokens) is greater than the context length"},
            ContextOverflow,
        ),
        (422, {"error": "`inputs` tokens + `max_new_tokens` must be <= 4096"}, ContextOverflow),
        (500, "sequence does not fit in the KV cache", ContextOverflow),
        (429, {"message": "Request too large for m on tokens per min (TPM)"}, ContextOverflow),
        (0, {"code": "rate_limit_exceeded", "message": "Too many tokens"}, RateLimited),
        (0, {"type": "overloaded_error", "message": "Overloaded"}, RateLimited),
        (0, {"code": "bio_policy", "message": "No"}, Rejected),
        (500, "context deadline exceeded", ServerFailure),
        (400, {"message": "messages.0: image exceeds 5 MB maximum"}, Rejected),
        (400, {"message": "Your credit balance is too low"}, ModelError),
    ],
)
def test_each_service_s_words_are_understood(status, body, kind):
    assert type(failure(SOMEWHERE, body, status)) is kind


@pytest.mark.parametrize(
    ("status", "body", "seconds"),
    [
        (
            0,
            {"code": "rate_limit_exceeded", "message": "Please try again in 34.337s. Visit 1"},
            34.337,
        ),
        (429, {"message": "Please try again in 1m2.5s."}, 62.5),
        (429, {"message": "Please try again in 250ms."}, 0.25),
        (429, {"message": "Your limit resets in about 40 seconds."}, 40),
        (429, {"message": "Busy", "retry_after_seconds": 12}, 12),
        (429, {"message": "Please retry after 20 seconds."}, 20),
        (429, [{"error": {"message": "Quota", "details": [{"retryDelay": "41s"}]}}], 41),
        (429, {"message": "Please retry shortly, or add 1 key."}, None),
    ],
)
def test_a_wait_is_read_from_the_words(status, body, seconds):
    assert failure(SOMEWHERE, body, status).wait_seconds == seconds


async def test_a_rate_limit_with_no_hint_is_counted_down_for_over_a_minute(monkeypatch):
    slept, events = [], []

    async def sleep(seconds):
        slept.append(seconds)

    monkeypatch.setattr(transport_module, "FIRST_WAIT_SECONDS", 0.5)
    monkeypatch.setattr(asyncio, "sleep", sleep)
    limited = failure(SOMEWHERE, "Busy", 429)
    for tried in range(1, limited.tries):
        await transport_module._wait_to_retry(limited, tried, events.append)
    assert 60 < sum(slept) < 80
    left = [event.seconds_left for event in events if isinstance(event, Waiting)]
    assert left[-4:] == [3, 2, 1, 0]
