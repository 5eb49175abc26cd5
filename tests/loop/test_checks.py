from sayso.marking import tool
from sayso.tools import TOOL_REGISTRY
from support.scripts import ScriptedModel, call


def checks_run(server):
    entries = server.ask("audit", tool="Bash")["entries"]
    return [entry["args"]["command"] for entry in entries if "exit_code" in entry["result"]]


def test_a_configured_check_runs_after_any_tool_changed_files_but_not_after_a_question(
    make_agent, server, workspace, home, monkeypatch
):
    @tool(risk="write")
    def scribble() -> str:
        """Write a file."""
        (workspace / "a.txt").write_text("a")
        return "done"

    monkeypatch.setitem(TOOL_REGISTRY, "scribble", scribble)
    (home / "config.toml").write_text('check = "test -f a.txt"')
    model = ScriptedModel(call("get_nanotime"), "It is late.", call("scribble"), "Done.")
    agent = make_agent(model, mode="full")
    agent.chat("What time is it?")
    assert checks_run(server) == []
    agent.chat("Scribble")
    assert checks_run(server) == ["test -f a.txt"]


async def test_the_check_still_runs_after_a_call_that_nobody_could_approve(make_agent, server):
    model = ScriptedModel(call("Write", file_path="a", content=""), "Refused.", "I cannot.", "No.")
    ended = await make_agent(model, check="test -f a").run("Go")
    assert ended.status == "blocked" and checks_run(server)[0] == "test -f a"
    assert "`test -f a`" in ended.reason and "--allowedTools" in ended.reason


def test_a_refused_call_does_not_keep_the_model_from_mending_the_check(make_agent, workspace):
    model = ScriptedModel(
        call("WebFetch", url="http://docs.test/"),
        "Done.",
        call("Write", file_path="a", content=""),
        "Mended.",
    )
    assert make_agent(model, mode="auto", check="test -f a").chat("Go") == "Mended."


async def test_a_plans_check_is_marked_and_its_refusal_holds_no_advice_to_the_model(make_agent):
    events = []
    agent = make_agent(ScriptedModel(call("get_nanotime"), "Done."), approve=lambda _: False)
    ended = await agent.run("Go", events.append, check="touch a")
    assert [e.call.is_check for e in events if e.type == "call_started"] == [False, True]
    assert ended.reason == "The check `touch a` did not run. It was not approved."
