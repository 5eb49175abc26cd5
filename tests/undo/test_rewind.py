import asyncio
import json

import pytest

from sayso.conversation.conversation import Conversation
from sayso.conversation.log import Log
from sayso.conversation.rewinding import events_in_force
from sayso.events import AssistantMessage, Compacted, Rewound, TurnEnded, Usage, UserMessage
from sayso.ui.context import Context
from sayso.ui.frontend import Frontend
from sayso.ui.slash import run_line
from support.scripts import ScriptedModel, call
from support.serving import TOKEN
from support.terminal import Terminal

WORDS = ("one", "two", "three")


@pytest.fixture
def agent(make_agent):
    """Three turns have each made a file, and added its name to `list`."""
    steps = [(call("Bash", command=f"echo {word} | tee {word} >> list"), "Done.") for word in WORDS]
    model = ScriptedModel(*(step for pair in steps for step in pair), "I see.")
    agent = make_agent(model, mode="full")
    for word in WORDS:
        agent.chat(f"Make {word}")
    return agent


@pytest.fixture
async def type_line(agent, capsys):
    context = Context(agent.settings, Frontend())
    context.agent = agent

    async def type_line(line):
        await run_line(context, line)
        return "".join(capsys.readouterr())

    yield type_line
    await agent.disconnect()


def said(conversation, label=""):
    return [
        m.text for m in conversation.messages if isinstance(m, UserMessage) and m.label == label
    ]


def listed(workspace):
    return (workspace / "list").read_text().split()


@pytest.mark.parametrize(
    ("flag", "files", "turns", "is_told"),
    [("", 1, 1, False), ("--files-only", 1, 3, True), ("--chat-only", 3, 1, False)],
)
async def test_a_rewind_takes_back_files_or_chat_and_redo_takes_it_back(
    agent, type_line, workspace, server, flag, files, turns, is_told
):
    logged, messages = agent.conversation.log.path.read_bytes(), agent.conversation.messages
    await type_line(f"/rewind 2 {flag}")
    assert "Took the rewind back" in await type_line("/redo")
    assert (listed(workspace), agent.conversation.messages) == (list(WORDS), messages)

    report = json.loads(await type_line(f"/rewind 2 --json {flag}"))
    assert (report["prompt"], listed(workspace)) == ("Make two", list(WORDS[:files]))
    await agent.run("And now?")
    assert said(agent.conversation) == [*(f"Make {word}" for word in WORDS[:turns]), "And now?"]
    assert bool(said(agent.conversation, "reverted")) == is_told
    assert agent.conversation.log.path.read_bytes().startswith(logged)


async def test_redo_goes_back_through_rewinds_and_undos_in_order(agent, type_line, workspace):
    assert "has 3 turns" in await type_line("/rewind 4")
    assert "The prompt was:\nMake three" in await type_line("/rewind")
    await type_line("/rewind")
    await type_line("/undo")
    for files, turns in [(1, 1), (2, 2), (3, 3)]:
        await type_line("/redo")
        assert (len(listed(workspace)), len(said(agent.conversation))) == (files, turns)


def test_a_rewind_reaches_behind_a_summary_and_keeps_the_cost_and_news_of_an_undo(tmp_path):
    def turn(word):
        return (
            UserMessage(word),
            AssistantMessage("Done.", usage=Usage(cost_usd=1)),
            TurnEnded("done"),
        )

    news = UserMessage("The user undid one", "reverted")
    events = [
        *turn("one"),
        news,
        *turn("two"),
        Compacted(5, "All of it"),
        *turn("three"),
        Rewound(1),
    ]
    for _ in ("the conversation", "a fork of it"):
        conversation = Conversation.copy(events, Log.new_in(tmp_path))
        assert [message.text for message in conversation.messages] == ["one", "Done.", news.text]
        assert (conversation.turns, conversation.usage.cost_usd) == (1, 3)
        events = events_in_force(conversation.log.events())


@pytest.mark.slow
def test_in_a_shell_it_rewinds_the_last_conversation_unless_that_is_open(agent, sayso, workspace):
    assert "open elsewhere" in sayso("rewind").stderr
    assert listed(workspace) == list(WORDS)
    agent.close()

    assert sayso("rewind", "3").stdout.endswith("The prompt was:\nMake one\n")
    assert not list(workspace.iterdir())
    sayso("redo")
    assert listed(workspace) == list(WORDS)


@pytest.mark.slow
def test_esc_esc_shows_what_would_change_and_gives_the_prompt_back(agent, server, workspace):
    agent.close()
    terminal = Terminal(workspace, "-c", AGENT_SERVER_URL=server.url, AGENT_SERVER_TOKEN=TOKEN)
    try:
        terminal.wait_for("/help lists")
        terminal.type("\x1b\x1b")
        terminal.wait_for("before which prompt")
        terminal.type("two\r")
        terminal.wait_for("Take back what?")
        assert "removed   three" in terminal.text
        assert listed(workspace) == list(WORDS)
        terminal.type("\r")
        terminal.wait_for("Rewound the files and the conversation by 2 turns")
        terminal.type(" again")
        terminal.wait_for("Make two again")
        assert listed(workspace) == ["one"]
    finally:
        terminal.process.close(force=True)


@pytest.mark.parametrize("line", ["/undo", "/rewind 1"])
async def test_an_interruption_says_how_to_finish(type_line, monkeypatch, capsys, line):
    asked = asyncio.Event()

    async def never_answer(context, request):
        asked.set()
        await asyncio.Future()

    monkeypatch.setattr(Context, "ask_server", never_answer)
    typing = asyncio.create_task(type_line(line))
    await asked.wait()
    typing.cancel()
    await asyncio.wait([typing])
    assert "the same command finishes it" in "".join(capsys.readouterr())
