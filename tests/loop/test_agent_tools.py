import asyncio
import json
from dataclasses import replace

import pytest

from sayso import Agent
from sayso.events import Usage
from sayso.settings import load_settings
from support.scripts import ScriptedModel, call, calls, says
from support.serving import TOKEN, tool_server


async def test_a_to_do_list_is_shown_and_never_asks(make_agent):
    todos = [{"content": "Read", "status": "completed"}, {"content": "Fix", "status": "pending"}]
    agent = make_agent(ScriptedModel(call("TodoWrite", todos=todos), "On it."), mode="plan")
    notices = [event.text async for event in agent.stream("Go") if event.type == "notice"]
    assert "[x] Read\n[ ] Fix" in notices


def test_a_bad_to_do_list_is_an_error_for_the_model(make_agent):
    model = ScriptedModel(call("TodoWrite", todos=[{"status": []}]), "Oh.")
    make_agent(model).chat("Go")
    assert "Bad arguments" in model.results_seen[0].result["error"]


async def test_a_sub_agent_starts_fresh_and_its_cost_counts(make_agent):
    report = says("It is in a.py.", usage=Usage(7, 3, cost_usd=0.5))
    model = ScriptedModel(call("Task", prompt="Find the parser"), report, "Found.")
    ended = await make_agent(model).run("A private plan")
    inner = model.requests[1]
    assert not any("private" in message.text for message in inner.messages)
    assert "Task" not in [tool.name for tool in inner.tools]
    assert model.results_seen[0].result == {"report": "It is in a.py."}
    assert (ended.usage.cost_usd, ended.steps) == (0.5, 3)


async def test_a_sub_agent_is_under_the_same_policy(make_agent, workspace):
    write = call("Write", file_path="a", content="x")
    model = ScriptedModel(call("Task", prompt="Write a"), write, "Refused.", "It was refused.")
    ended = await make_agent(model).run("Go")
    assert ended.status == "blocked" and not (workspace / "a").exists()


async def test_a_sub_agent_spends_the_turns_steps(make_agent):
    model = ScriptedModel(call("Task", prompt="Loop"), *(call("get_nanotime") for _ in range(9)))
    ended = await make_agent(model, max_steps=4).run("Go")
    assert (ended.status, len(model.requests)) == ("blocked", 4)


def test_one_undo_covers_a_turn_and_its_sub_agent(make_agent, workspace, server):
    own, inner = (call("Write", file_path=name, content="x") for name in "ab")
    model = ScriptedModel(own, call("Task", prompt="Write b"), inner, "Wrote b.", "Both.")
    make_agent(model, mode="auto").chat("Go")
    assert len(list(workspace.iterdir())) == 2
    server.ask("undo")
    assert list(workspace.iterdir()) == []


def test_a_deny_rule_binds_the_agents_own_tools(make_agent):
    model = ScriptedModel(call("Task", prompt="Anything"), "Denied.")
    make_agent(model, deny=["Task"]).chat("Go")
    assert model.results_seen[0].status == "denied"


def test_the_finder_gives_schemas_and_the_tool_list_stays_fixed(make_agent):
    model = ScriptedModel(
        call("find_tools", query="open a page in the browser"),
        call("use_tool", name="ltr_evaluate", arguments={"expr": "1 + 1"}),
        "Done.",
    )
    make_agent(model).chat("Go")
    found, used = model.results_seen
    assert found.result["tools"][0]["name"] == "open_page"
    assert used.result == {"value": 2}
    assert model.requests[0].tools == model.requests[-1].tools
    assert "open_page" not in [tool.name for tool in model.requests[0].tools]


def test_the_finder_offers_no_tool_that_the_user_left_out(make_agent):
    model = ScriptedModel(call("find_tools", query="screenshot"), "None.")
    make_agent(model, tools=("Read", "find_tools", "use_tool")).chat("Look")
    assert model.results_seen[0].result == {"tools": [], "other_names": []}


def test_a_call_is_logged_with_the_kind_of_the_tool_that_it_means(make_agent):
    indirect = call("use_tool", name="Bash", arguments={"command": "true"})
    agent = make_agent(ScriptedModel(call("todowrite", todos=[]), indirect, "Done."), mode="full")
    agent.chat("Go")
    logged = [c for m in agent.conversation.messages for c in getattr(m, "calls", ())]
    assert [(c.name, c.kind) for c in logged] == [("todowrite", "todo"), ("use_tool", "command")]


def test_a_parent_does_not_overwrite_its_sub_agents_edit_unseen(make_agent, put):
    put("api/AGENTS.md", "Use tabs.")
    put("api/b.txt", "b")
    file = put("a.txt", "one")
    model = ScriptedModel(
        call("Read", file_path="a.txt"),
        call("Task", prompt="Change a"),
        call("Read", file_path="api/b.txt"),
        call("Edit", file_path="a.txt", old_string="one", new_string="two"),
        "Changed.",
        call("Write", file_path="a.txt", content="three"),
        call("Read", file_path="api/b.txt"),
        "Done.",
    )
    make_agent(model, mode="auto").chat("Go")
    assert file.read_text() == "two"
    assert "Use tabs." in model.results_seen[-1].result["folder_instructions"]


@pytest.mark.parametrize(("mode", "most_at_once"), [("auto", 1), ("plan", 2)])
async def test_sub_agents_that_may_write_take_turns(make_agent, mode, most_at_once):
    working, counts = [], []

    async def work(request):
        working.append(request)
        await asyncio.sleep(0.3)
        counts.append(len(working))
        working.remove(request)
        return "Done."

    tasks = calls(call("Task", prompt="One"), call("Task", prompt="Two"))
    await make_agent(ScriptedModel(tasks, work, work, "Both."), mode=mode).run("Go")
    assert max(counts) == most_at_once


def test_a_tool_that_was_reworded_since_still_works_in_a_resumed_conversation(make_agent):
    model = ScriptedModel("Hello.", call("TodoWrite", todos=[]), "Noted.")
    agent = make_agent(model)
    agent.chat("Hi")
    prefix = agent.conversation.prefix
    reworded = tuple(replace(tool, description="As it once read.") for tool in prefix.tools)
    agent.conversation.record(replace(prefix, tools=reworded))
    agent.close()
    make_agent(model, resume="").chat("Go")
    assert model.results_seen[0].status == "ok"


def test_an_ask_rule_asks_before_a_sub_agent_starts(make_agent, server):
    answers = [False, True]
    model = ScriptedModel(call("Task", prompt="A"), call("Task", prompt="B"), "Did B.", "Done.")
    make_agent(model, ask=["Task"], approve=lambda asked: answers.pop(0)).chat("Go")
    assert [result.status for result in model.results_seen] == ["refused", "ok"]
    decisions = [entry["decision"] for entry in server.ask("audit")["entries"]]
    assert decisions == ["ask", "declined", "ask", "approved"]


async def test_hooks_can_stop_a_sub_agent_and_a_steering_message(home, workspace):
    def refusing(word):
        command = f"if grep -q {word}; then echo Not that >&2; exit 2; fi"
        return [{"hooks": [{"type": "command", "command": command}]}]

    def type_meanwhile(request):
        agent.steer("My password is x")
        return call("Task", prompt="Delete it all")

    hooks = {"PreToolUse": refusing("Delete"), "UserPromptSubmit": refusing("password")}
    (home / "hooks.json").write_text(json.dumps({"hooks": hooks}))
    model, events = ScriptedModel(type_meanwhile, "Stopped."), []
    with tool_server(workspace) as server:
        settings = load_settings(workspace, server_url=server.url, server_token=TOKEN)
        with Agent(model, settings=settings) as agent:
            assert (await agent.run("Go", events.append)).answer == "Stopped."
    assert model.results_seen[0].status == "denied"
    assert "password" not in str(model.requests[-1].messages)
    assert "A hook blocked the prompt: Not that" in [vars(event).get("text") for event in events]
