from sayso.events import Usage
from support.scripts import ScriptedModel, call, says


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
