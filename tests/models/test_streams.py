import json

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from starlette.responses import JSONResponse, StreamingResponse

from sayso.events import Spent, Usage, ignore
from sayso.models.apis.chat_reply import ChatReply
from sayso.models.base import ModelError
from support.providers import delta, fragment, sse
from support.scripts import call

A, B = '{"pattern":"a"}', '{"pattern":"b"}'


def read(*chunks):
    reply = ChatReply(ignore)
    for chunk in chunks:
        reply.add(chunk)
    reply.finish()
    return reply.finished_calls()


# fmt: off
TWO_CALLS = {
    "both at index 0": [fragment("Glob", A, id="p", index=0), fragment("Glob", B, id="q", index=0)],
    "no index": [fragment("Glob", A[:4], id="p"), fragment(arguments=A[4:]),
                 fragment("Glob", B, id="q")],
    "interleaved, no ids": [fragment("Glob", A[:4], index=0), fragment("Glob", B[:7], index=1),
                            fragment(arguments=A[4:], index=0), fragment(arguments=B[7:], index=1)],
    "interleaved by id": [fragment("Glob", A[:4], id="p"), fragment("Glob", B[:7], id="q"),
                          fragment(arguments=A[4:], id="p"), fragment(arguments=B[7:], id="q")],
    "one id for both": [fragment("Glob", A, id="p", index=0), fragment("Glob", B, id="p", index=1)],
    "neither id nor index": [fragment("Glob", A), fragment("Glob", B)],
    "id and name repeated": [fragment("Glob", part, id=id, index=0)
                             for id, part in (("p", A[:4]), ("p", A[4:]), ("p", ""), ("q", B))],
    "a new id for each piece": [fragment(name, part, id=id, index=0) for name, part, id in
                                (("Glob", A[:4], "p"), (None, A[4:], "x"), ("Glob", B, "q"))],
    "the name in pieces": [fragment("Gl", "", id="p", index=0), fragment("ob", A, index=0),
                           fragment("Glob", B, id="q", index=1)],
    "arguments encoded twice": [fragment("Glob", json.dumps(A), id="p"), fragment("Glob", B)],
    "arguments as objects": [fragment("Glob", json.loads(A), id="p"),
                             fragment("Glob", json.loads(B), id="q")],
}
# fmt: on


@pytest.mark.parametrize("case", TWO_CALLS)
def test_two_calls_stay_two_however_they_are_numbered(case):
    first, second = read(*TWO_CALLS[case], delta("tool_calls"))
    assert [first.arguments, second.arguments] == [{"pattern": "a"}, {"pattern": "b"}]
    assert first.name == second.name == "Glob"
    assert len({first.id, second.id, ""}) == 3


@settings(max_examples=40)
@given(st.dictionaries(st.text(), st.text() | st.integers()), st.integers(1, 9), st.data())
def test_a_call_is_whole_however_it_is_split_and_never_runs_when_cut(arguments, size, data):
    def streamed(text):
        pieces = (
            fragment(arguments=text[i : i + size], index=0) for i in range(0, len(text), size)
        )
        return read(fragment("Write", "", id="p", index=0), *pieces, delta("length"))

    text = json.dumps(arguments)
    [whole] = streamed(text)
    [half] = streamed(text[: data.draw(st.integers(0, len(text) - 1))])
    assert (whole.arguments, whole.problem) == (arguments, "")
    assert half.arguments == {} and "cut off" in half.problem


@pytest.mark.parametrize(
    "arguments",
    ["[1]", '{"a":NaN}', '{"a":1e999}', "{'a':1}", '{"a":' * 65 + "1" + "}" * 65, "[" * 99_999],
)
def test_arguments_that_no_tool_could_take_are_a_problem(arguments):
    [bad] = read(fragment("Glob", arguments, id="p"), delta("tool_calls"))
    assert bad.problem and bad.arguments == {}


def test_a_call_needs_no_arguments():
    [bare] = read(fragment("get_nanotime", "", id="p"), delta("tool_calls"))
    assert (bare.arguments, bare.problem) == ({}, "")


def test_a_whole_call_that_ends_in_stop_runs_and_the_loop_goes_on(endpoint, make_agent):
    endpoint.script(sse(fragment("get_nanotime", "{}", id="p"), delta("stop")), "Late.")
    assert make_agent().chat("Time?") == "Late."
    assert "nanotime" in endpoint.requests[1]["messages"][-1]["content"]


@pytest.mark.parametrize("ending", [[delta("length")], []])
def test_half_a_write_does_not_run_and_the_model_is_told(endpoint, make_agent, workspace, ending):
    half = fragment("Write", '{"file_path":"a","content":"de', id="p")
    endpoint.script(sse(half, *ending, done=False), "Sorry.")
    make_agent(mode="auto").chat("Write it.")
    *_, sent, result = endpoint.requests[1]["messages"]
    assert sent["tool_calls"][0]["function"]["arguments"] == "{}"
    assert "cut off" in result["content"]
    assert not (workspace / "a").exists()


async def test_pings_usage_and_a_letter_split_across_reads_are_all_read(endpoint, ask):
    usage = {"prompt_tokens": 7, "completion_tokens": 3}
    usage["prompt_tokens_details"] = {"cached_tokens": 2}
    chunks = [delta(content="café\u2028!"), delta("stop"), {"choices": [], "usage": usage}]
    text = ": ping\n\n" + "".join(
        f"data:{json.dumps(c, ensure_ascii=False)}\r\n\r\n" for c in chunks
    )

    async def bytewise():
        for byte in text.encode():
            yield bytes([byte])

    endpoint.script(StreamingResponse(bytewise(), media_type="text/event-stream"))
    reply = await ask()
    assert reply.text == ask.shown == "café\u2028!"
    assert reply.usage == Usage(7, 3, cached_tokens=2, cost_usd=None)


async def test_thinking_in_tags_stays_out_of_the_answer(endpoint, ask):
    endpoint.script(sse(*(delta(content=letter) for letter in "<think>hm</think>\n\nYes <think>")))
    assert (await ask()).text == ask.shown == "Yes <think>"


async def test_streaming_can_be_turned_off(endpoint, asker):
    endpoint.script(call("Glob", pattern="*"))
    reply = await asker(stream="false")()
    assert reply.calls[0].arguments == {"pattern": "*"}
    assert endpoint.requests[0]["stream"] is False


async def test_a_server_that_will_not_stream_is_understood(endpoint, ask):
    endpoint.script(JSONResponse({"choices": [{"message": {"content": "Whole."}}]}))
    assert (await ask()).text == ask.shown == "Whole."


async def test_an_empty_reply_is_asked_again_once_and_its_tokens_count(endpoint, ask):
    endpoint.script("", "Here.", " ", "")
    assert (await ask()).text == "Here."
    assert [e.usage.input_tokens for e in ask.events if isinstance(e, Spent)] == [100]
    with pytest.raises(ModelError, match="empty reply"):
        await ask()


def test_an_emoji_that_is_split_between_chunks_is_whole_again():
    reply = ChatReply(ignore)
    for half in ("ok \ud83d", "\ude00"):
        reply.add(delta(content=half))
    assert reply.text == "ok \U0001f600"
