import asyncio
import json
import os
import sys
from contextlib import asynccontextmanager
from functools import partial
from pathlib import Path

import acp
import pytest
from acp import schema
from acp._transport import memory_transport_pair
from hypothesis import given
from hypothesis import strategies as st

from sayso.filesystem.diffs import unified_diff
from sayso.ui.acp.content import diff_or_text
from sayso.ui.acp.editor_agent import EditorAgent
from support.scripts import call
from support.serving import TOKEN

PIXEL = (
    "iVBORw0KGgoAAAANSUhEUgAAAAEAAAABCAYAAAAfFcSJAAAADUlEQVR42mNkYAAAAAYAAjCB0C8AAAAASUVORK5CYII="
)


class Editor:
    """The user's side, on the protocol's own client library."""

    def __init__(self, *choices):
        self.choices, self.updates, self.questions = list(choices), [], []
        self.asked = asyncio.Event()

    async def session_update(self, session_id, update, **_):
        self.updates.append(update)

    async def request_permission(self, session_id, tool_call, options, **_):
        self.questions.append(tool_call)
        self.asked.set()
        if not self.choices:
            await asyncio.Event().wait()
        kind = self.choices.pop(0)
        [chosen] = [option.option_id for option in options if option.kind == kind]
        return schema.RequestPermissionResponse(outcome=schema.AllowedOutcome(option_id=chosen))

    def of(self, kind):
        return [update for update in self.updates if update.session_update == kind]

    def text(self, kind="agent_message_chunk"):
        return "".join(update.content.text for update in self.of(kind))


@pytest.fixture
def connect(server, endpoint):
    @asynccontextmanager
    async def connected(editor):
        ours, theirs = memory_transport_pair()
        agent = EditorAgent({"server_url": server.url, "server_token": TOKEN})
        running = asyncio.create_task(acp.run_agent(agent, theirs))
        connection = acp.connect_to_agent(editor, ours, use_unstable_protocol=True)
        yield connection
        await connection.close()
        await running

    return connected


async def ask(agent, session_id, *blocks):
    blocks = [
        schema.TextContentBlock(text=block) if isinstance(block, str) else block for block in blocks
    ]
    return (await agent.prompt(session_id=session_id, prompt=blocks)).stop_reason


@pytest.mark.slow
async def test_an_editor_drives_the_real_program(workspace, endpoint, tmp_path):
    (workspace / "app.py").write_text("x = 1\ny = 2\n")
    (workspace / ".env").write_text("SAYSO_MODE=full\n")
    endpoint.script(
        call("Edit", file_path="app.py", old_string="x = 1", new_string="x = 3"),
        call("Write", file_path="new.py", content="z = 4\n"),
        "I changed x.",
        call("mcp__notes__variables"),
        call("Bash", command="echo started; sleep 99"),
    )
    editor = Editor("allow_once", "reject_once")
    async with acp.spawn_agent_process(
        editor,
        *(sys.executable, "-m", "sayso.main", "acp"),
        env=os.environ,
        cwd=tmp_path,
        transport_kwargs={"shutdown_timeout": 30},
    ) as (agent, program):
        assert (await agent.initialize(protocol_version=1)).agent_capabilities.load_session
        colour = schema.EnvVariable(name="COLOUR", value="plum")
        mcp_stub = str(Path(__file__).parents[1] / "support" / "mcp_stub.py")
        theirs = schema.McpServerStdio(
            name="notes", command=sys.executable, args=[mcp_stub], env=[colour]
        )
        session = await agent.new_session(cwd=str(workspace), mcp_servers=[theirs])
        assert session.modes.current_mode_id == "ask"
        assert await ask(agent, session.session_id, "Change x") == "end_turn"

        started, question = editor.of("tool_call")[0], editor.questions[0]
        assert (started.kind, started.tool_call_id) == ("edit", question.tool_call_id)
        diff = question.content[0]
        assert diff.path == started.locations[0].path == str(workspace / "app.py")
        assert (diff.old_text, diff.new_text) == ("x = 1\ny = 2\n", "x = 3\ny = 2\n")
        assert editor.questions[1].content[0].old_text is None
        statuses = [update.status for update in editor.of("tool_call_update")]
        assert statuses == ["in_progress", "completed", "failed"]
        assert editor.text() == "I changed x.\n\nChanged app.py. No check ran since."
        assert "trust" in editor.text("agent_thought_chunk")

        await agent.set_session_mode(session_id=session.session_id, mode_id="full")
        sleeping = asyncio.create_task(ask(agent, session.session_id, "Sleep"))
        while "```\\nstarted" not in str(editor.updates[-1]):
            await asyncio.sleep(0.01)
        await agent.cancel(session_id=session.session_id)
        assert await sleeping == "cancelled"
        assert editor.updates[-1].status == "failed"
    assert program.returncode == 0
    assert (workspace / "app.py").read_text() == "x = 3\ny = 2\n"
    assert not (workspace / "new.py").exists()
    assert "plum" in endpoint.requests[-1]["messages"][-1]["content"]


@pytest.mark.slow
def test_stdout_carries_the_protocol_alone(sayso, workspace):
    (workspace / ".env").write_text("SAYSO_MODE=full\n")
    request = {"jsonrpc": "2.0", "id": 1, "method": "initialize", "params": {"protocolVersion": 1}}
    run = sayso("acp", input=f"{json.dumps(request)}\n")
    assert json.loads(run.stdout)["result"]["protocolVersion"] == 1 and "trusted" in run.stderr


async def test_a_loaded_session_is_played_back_and_goes_on(connect, workspace, endpoint):
    endpoint.script(call("Write", file_path="a.txt", content="a\n"), "Written.")
    endpoint.script(call("Write", file_path="a.txt", content="b\n"), "Again.")
    async with connect(Editor("allow_always")) as agent:
        session_id = (await agent.new_session(cwd=str(workspace), mcp_servers=[])).session_id
        await ask(agent, session_id, "Write a")
        await ask(agent, session_id, "6*7")
        await agent.close_session(session_id=session_id)
    async with connect(editor := Editor()) as agent:
        await agent.load_session(cwd=str(workspace), session_id=session_id, mcp_servers=[])
        assert editor.text("user_message_chunk") == "Write a6*7"
        assert editor.text().startswith("Written.") and editor.text().endswith("42")
        assert editor.of("tool_call_update")[1].content[0].new_text == "a\n"
        assert await ask(agent, session_id, "Now b") == "end_turn"
    assert (workspace / "a.txt").read_text() == "b\n" and not editor.questions
    assert "Write a" in str(endpoint.requests[-1])


async def test_links_buffers_and_images_reach_the_model(connect, workspace, endpoint):
    (workspace / "my notes.txt").write_text("first\nsecond\nthird\n")
    (workspace / ".env").write_text("T=plum7plum7\n")
    endpoint.script("Seen.")
    draft = schema.TextResourceContents(uri="file:///draft.py", text="unsaved = True")
    async with connect(Editor()) as agent:
        session = await agent.new_session(cwd=str(workspace), mcp_servers=[])
        await ask(
            agent,
            session.session_id,
            "Compare",
            schema.ResourceContentBlock(
                name="notes", uri=(workspace / "my notes.txt").as_uri() + "#L2:2"
            ),
            schema.ResourceContentBlock(name=".env", uri=(workspace / ".env").as_uri()),
            schema.EmbeddedResourceContentBlock(resource=draft),
            schema.ImageContentBlock(data=PIXEL, mime_type="image/png"),
        )
    seen = json.dumps(endpoint.requests[0]["messages"][1:])
    assert all(words in seen for words in ("second", "unsaved = True", f"png;base64,{PIXEL}"))
    assert "third" not in seen and "plum7" not in seen


async def test_a_cancel_ends_a_question_and_nothing_runs(connect, workspace, endpoint):
    endpoint.script(call("Write", file_path="a.txt", content="a"), "Ready.")
    async with connect(editor := Editor()) as agent:
        session_id = (await agent.new_session(cwd=str(workspace), mcp_servers=[])).session_id
        turn = asyncio.create_task(ask(agent, session_id, "Write a"))
        await editor.asked.wait()
        with pytest.raises(acp.RequestError, match="in a turn"):
            await ask(agent, session_id, "Me too")
        await agent.cancel(session_id=session_id)
        assert await turn == "cancelled"
        assert await ask(agent, session_id, "Ready?") == "end_turn"
    assert not (workspace / "a.txt").exists()


async def test_errors_name_their_cause(connect, workspace):
    async with connect(Editor()) as agent:
        session_id = (await agent.new_session(cwd=str(workspace), mcp_servers=[])).session_id
        for request, words in [
            (agent.new_session(cwd="project", mcp_servers=[]), "absolute path"),
            (agent.load_session(cwd=str(workspace), session_id="", mcp_servers=[]), "no conver"),
            (agent.set_session_mode(session_id=session_id, mode_id="yolo"), "plan, ask"),
            (ask(agent, "other", "Hello"), "not open"),
            (ask(agent, session_id, " "), "empty"),
            (
                ask(agent, session_id, schema.AudioContentBlock(data="", mime_type="audio/wav")),
                "audio",
            ),
            (ask(agent, session_id, "Hello"), "the script has run out"),
        ]:
            with pytest.raises(acp.RequestError, match=words):
                await request


LINES = st.text("a+-\\ @\n", max_size=6).filter(lambda text: text.count("\n") < 3)


@given(LINES, LINES)
def test_a_short_files_diff_gives_back_both_texts(before, after):
    if before != after:
        [pair] = diff_or_text("edit", unified_diff("a b", before, after), Path("/project"))
        assert (pair.path, pair.old_text, pair.new_text) == ("/project/a b", before, after)


def test_a_command_is_shown_whole_whatever_it_looks_like():
    command = "--- a/x\n+++ b/x\n@@ -1 +1 @@\n```\nrm x\r"
    [shown] = diff_or_text("command", command, Path("/project"))
    assert shown.content.text == "``````\n--- a/x\n+++ b/x\n@@ -1 +1 @@\n```\nrm x\\r\n``````"


async def test_the_mode_and_the_model_are_options_and_conversations_are_listed(
    connect, workspace, endpoint, home
):
    profile = f'[profiles.second]\nbase_url = "{endpoint.url}/v1"\nmodel = "other"\n'
    (home / "config.toml").write_text(profile)
    endpoint.script("Hello.")
    async with connect(editor := Editor()) as agent:
        session = await agent.new_session(cwd=str(workspace))
        mode, model = session.config_options
        assert (mode.category, mode.current_value, model.current_value) == (
            "mode",
            "ask",
            "scripted",
        )
        assert [option.value for option in model.options] == ["scripted", "second"]
        choose = partial(agent.set_config_option, session_id=session.session_id)
        await choose(config_id="mode", value="plan")
        chosen = (await choose(config_id="model", value="second")).config_options
        assert [option.current_value for option in chosen] == ["plan", "second"]
        assert editor.of("current_mode_update")[0].current_mode_id == "plan"
        with pytest.raises(acp.RequestError, match="mode and model"):
            await choose(config_id="colour", value="red")
        await ask(agent, session.session_id, "Greet me")
        assert endpoint.requests[0]["model"] == "other"

        [listed] = (await agent.list_sessions(cwd=str(workspace))).sessions
        assert (listed.session_id, listed.title) == (session.session_id, "Greet me")
        assert (await agent.list_sessions(cwd=str(home))).sessions == []


async def test_with_no_model_it_asks_for_a_key_and_finds_one_that_is_added(
    connect, workspace, endpoint, monkeypatch
):
    for name in endpoint.variables:
        monkeypatch.delenv(name)
    endpoint.script("Hello.")
    async with connect(Editor()) as agent:
        [method] = (await agent.initialize(protocol_version=1)).auth_methods
        await agent.authenticate(method_id=method.id)
        session_id = (await agent.new_session(cwd=str(workspace))).session_id
        for step in (ask(agent, session_id, "Hi"), agent.authenticate(method_id=method.id)):
            with pytest.raises(acp.RequestError, match="OPENAI_API_KEY") as refused:
                await step
            assert refused.value.code == -32000
        for name, value in endpoint.variables.items():
            monkeypatch.setenv(name, value)
        await agent.authenticate(method_id=method.id)
        assert await ask(agent, session_id, "Hi") == "end_turn"


async def test_a_plan_is_approved_in_the_editor_and_the_users_commands_are_offered(
    connect, workspace, endpoint, put
):
    put(".claude/commands/ticket.md", "Work on ticket $ARGUMENTS")
    propose = call("ExitPlanMode", plan="Write a note")
    endpoint.script(propose, "Waiting.", propose, call("Write", file_path="a", content=""), "Done.")
    async with connect(editor := Editor("reject_once", "allow_always")) as agent:
        session_id = (await agent.new_session(cwd=str(workspace))).session_id
        await agent.set_session_mode(session_id=session_id, mode_id="plan")
        await ask(agent, session_id, "/ticket 12")
        await ask(agent, session_id, "Again")
    assert "Work on ticket 12" in json.dumps(endpoint.requests[0])
    assert editor.of("available_commands_update")[0].available_commands[0].name == "ticket"
    assert "Write a note" in editor.questions[0].content[0].content.text
    assert [u.current_mode_id for u in editor.of("current_mode_update")] == ["plan", "auto"]
    assert (workspace / "a").exists()


@pytest.mark.parametrize(
    ("several", "filled", "heard"),
    [
        (False, {"choice": "1"}, '"Pear"'),
        (True, {"choice": ["0", "1"], "own_words": "fig"}, '"Plum, Pear, fig"'),
        (False, None, "no answer"),
    ],
)
async def test_the_models_question_is_a_form_where_the_editor_has_them(
    connect, workspace, endpoint, several, filled, heard
):
    class EditorWithForms(Editor):
        async def create_elicitation(self, message, mode, **_):
            self.questions.append(f"{message} {mode.requested_schema}")
            if filled is None:
                return schema.DeclineElicitationResponse()
            return schema.AcceptElicitationResponse(content=filled)

    options = [{"label": "Plum"}, {"label": "Pear"}]
    asked = {"question": "Which fruit?", "options": options, "multiSelect": several}
    endpoint.script("Hello.", call("AskUserQuestion", questions=[asked]), "Noted.")
    forms = schema.ElicitationCapabilities(form=schema.ElicitationFormCapabilities())
    async with connect(editor := EditorWithForms()) as agent:
        for elicitation in (None, forms):
            capabilities = schema.ClientCapabilities(elicitation=elicitation)
            await agent.initialize(protocol_version=1, client_capabilities=capabilities)
            session = await agent.new_session(cwd=str(workspace), mcp_servers=[])
            await ask(agent, session.session_id, "Ask me")
    offered = ["AskUserQuestion" in str(request["tools"]) for request in endpoint.requests]
    assert offered == [False, True, True]
    assert editor.questions[0].startswith("Which fruit?") and "Pear" in editor.questions[0]
    assert heard in endpoint.requests[-1]["messages"][-1]["content"]
