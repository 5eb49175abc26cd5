import json

import pytest
from hypothesis import given
from hypothesis import strategies as st

from sayso.events import AssistantMessage, ToolCall, ToolResult, UserMessage
from sayso.models.apis.partial_reply import PartialReply
from sayso.models.apis.text_calls import calls_in, reply_text
from sayso.protocol import ToolSpec
from support.providers import LlamaCpp, OllamaNative, error
from support.scripts import call

PROPERTIES = {"pattern": {"type": "string"}, "limit": {"type": "integer"}}
TOOLS = [ToolSpec("Glob", "Find files.", {"properties": PROPERTIES})]
BARE = '{"tool": "Glob", "arguments": {"pattern": "*"}}'
TAGGED = '<tool_call>{"name":"Glob","arguments":{"pattern":"*"}}</tool_call>'
FORMS = [
    BARE,
    TAGGED,
    f"```json\n{BARE}\n```",
    f"\n```\n{BARE}\n```\n",
    f"```xml\n{TAGGED}\n```",
    TAGGED.removesuffix("</tool_call>"),
    '<tool_call>[{"name": "Glob", "arguments": {"pattern": "*"}}]</tool_call>',
    '{"name": "Glob", "parameters": {"pattern": "*"}}',
    '[TOOL_CALLS][{"name": "Glob", "arguments": {"pattern": "*"}}]',
    '{"arguments": "{\\"pattern\\": \\"*\\"}", "tool": "Glob"}',
    "<tool_call>\n<function=Glob>\n<parameter=pattern>\n*\n</parameter>\n</function>\n</tool_call>",
]


@pytest.mark.parametrize("text", FORMS)
def test_each_written_form_is_a_call_and_is_not_shown_as_it_arrives(text):
    partial = PartialReply((shown := []).append)
    for letter in text:
        partial.write(letter)
    [found] = calls_in(partial.text, TOOLS)
    assert (found.name, found.arguments, found.problem, shown) == ("Glob", {"pattern": "*"}, "", [])


@pytest.mark.parametrize(
    "text",
    [
        f"The file says {TAGGED}",
        f"{TAGGED} is how a call looks.",
        f"`{BARE}`",
        f"Like this:\n```json\n{BARE}\n```",
        '{"name": "Ada", "age": 36}',
        '{"name": "Glob"}',
        '{"tool": "hammer"}',
        json.dumps(TOOLS[0].schema["function"]),
        "[1, 2]",
        "[" * 99_999,
    ],
)
def test_a_quoted_call_or_other_json_is_not_a_call(text):
    assert calls_in(text, TOOLS) == ()


@pytest.mark.parametrize("text", [BARE[:-4], TAGGED[:-16], FORMS[-1][:-30], f"{BARE}\n{BARE[:-1]}"])
def test_half_a_written_call_is_not_run(text):
    half = calls_in(text, TOOLS)[-1]
    assert half.arguments == {} and "cut off" in half.problem


def test_the_xml_form_takes_its_types_from_the_schema():
    parameters = "<parameter=pattern>7</parameter><parameter=limit>7</parameter>"
    [found] = calls_in(f"<tool_call><function=Glob>{parameters}</function></tool_call>", TOOLS)
    assert found.arguments == {"pattern": "7", "limit": 7}


@given(st.lists(st.text() | st.sampled_from(FORMS), min_size=1, max_size=3))
def test_calls_written_into_the_history_read_back_the_same(patterns):
    written = AssistantMessage(calls=tuple(ToolCall("", "Glob", {"pattern": p}) for p in patterns))
    assert [c.arguments["pattern"] for c in calls_in(reply_text(written), TOOLS)] == patterns


@given(st.lists(st.sampled_from([*'{}[]"`<> \na:,', "tool", "<tool_call>", "<function=a>", BARE])))
def test_any_text_comes_through_whole_or_as_calls(pieces):
    partial = PartialReply((shown := []).append)
    for piece in pieces:
        partial.write(piece)
    calls_in(partial.text, TOOLS)
    partial.show()
    assert "".join(event.text for event in shown) == partial.text == "".join(pieces).lstrip("\n")


def test_a_code_block_streams_at_once():
    partial = PartialReply((shown := []).append)
    partial.write("```python\n")
    assert shown


def test_a_written_call_meets_the_usual_policy(endpoint, make_agent, workspace):
    arguments = {"file_path": "a", "content": "x"}
    write = f"<tool_call>{json.dumps({'name': 'Write', 'arguments': arguments})}</tool_call>"
    endpoint.script(write, "Refused.", write, "Written.")
    make_agent(mode="plan").chat("Write it.")
    assert not (workspace / "a").exists()
    make_agent(mode="auto").chat("Write it.")
    assert (workspace / "a").read_text() == "x"


def test_a_call_inside_a_file_is_only_text(endpoint, make_agent, workspace):
    (workspace / "note").write_text(TAGGED)
    endpoint.script(call("Read", file_path="note"), f"It says {TAGGED}")
    agent = make_agent(tool_calls="text")
    assert agent.chat("Read the note.") == f"It says {TAGGED}"
    assert [m.name for m in agent.conversation.messages if isinstance(m, ToolResult)] == ["Read"]


async def test_an_endpoint_that_rejects_tools_gets_text_from_then_on(endpoint, ask):
    endpoint.script(error(400, "this model does not support tools"), BARE, "Done.")
    reply = await ask()
    await ask(UserMessage("Go."), reply, ToolResult(reply.calls[0].id, "Glob", {"files": ["a"]}))
    assert len(ask.notices) == 1 and "as text" in ask.notices[0]
    assert ["tools" in body for body in endpoint.requests] == [True, False, False]
    system, _, written, result = endpoint.requests[2]["messages"]
    assert "Find files." in system["content"] and written["content"] == BARE
    assert result["role"] == "user" and "\na\n" in result["content"]
    assert ask.shown == "Done."


async def test_llama_cpp_without_jinja_gets_text_at_once(start, asker):
    mock = start(LlamaCpp)
    mock.jinja = False
    mock.script(BARE)
    assert (await asker("llamacpp")()).calls[0].name == "Glob"
    assert len(mock.refusals) == 1


@pytest.mark.parametrize(("provider", "wasted"), [("llamacpp", []), ("", ["A guess."])])
async def test_a_template_that_drops_tools_in_silence_is_noticed(start, asker, provider, wasted):
    mock = start(LlamaCpp)
    mock.pages["/props"]["chat_template_caps"] = {"supports_tools": False}
    mock.script(*wasted, BARE)
    ask = asker(openai_url=f"{mock.url}/v1", provider=provider)
    assert (await ask()).calls[0].name == "Glob"
    assert "template" in ask.notices[0] and "tools" not in mock.requests[-1]


@pytest.mark.parametrize(("path", "stream"), [("/api/chat", True), ("", False)])
def test_phi3_api_url_speaks_to_ollama_s_own_api(start, make_agent, path, stream):
    mock = start(OllamaNative)
    mock.script('{"tool": "get_nanotime", "arguments": {}}', "Late\x85now.")
    agent = make_agent(phi3_url=mock.url + path, stream=stream, context_window=16000)
    assert agent.chat("Time?") == "Late\x85now."
    assert mock.requests[1]["model"] == "phi3" and mock.requests[1]["options"] == {"num_ctx": 16000}
    assert "nanotime: " in mock.requests[1]["messages"][-1]["content"]


@pytest.mark.parametrize("path", ["/v1", "/v1/chat/completions"])
async def test_phi3_api_url_may_be_a_compatible_one(endpoint, asker, monkeypatch, path):
    monkeypatch.delenv("OPENAI_BASE_URL")
    endpoint.script(BARE)
    assert (await asker(phi3_url=endpoint.url + path)()).calls[0].name == "Glob"
    assert "tools" not in endpoint.requests[0]
