import asyncio
import gc
import time

import pytest

from sayso import Agent
from sayso.events import Answer, TextDelta, ToolCall, ToolResult, TurnEnded, Usage, UserMessage
from sayso.models.base import ModelError
from sayso.protocol import SaysoError
from support.scripts import ScriptedModel, call, calls, says


def test_one_result_feeds_the_next_call(make_agent):
    def translate_the_day(request):
        day = request.messages[-1].result["day_of_week"]
        return call("translate", text=day, target_language="Spanish")

    model = ScriptedModel(
        call("day_of_week_from_nanotime", nanotime=1748887200000000000),
        translate_the_day,
        lambda request: request.messages[-1].result["translated"],
    )
    assert make_agent(model).chat("Which day was that, in Spanish?").lower() == "lunes"


def test_the_conversation_is_kept_between_turns(make_agent):
    model = ScriptedModel("Hello.", "Again.")
    agent = make_agent(model)
    agent.chat("Hi")
    agent.chat("Once more")
    said = [m.text for m in model.requests[-1].messages if not vars(m).get("label")]
    assert said == ["Hi", "Hello.", "Once more"]


def test_a_mode_switch_changes_nothing_that_was_sent_before(make_agent):
    from dataclasses import replace

    model = ScriptedModel(call("get_nanotime"), "One.", "Two.")
    agent = make_agent(model)
    agent.chat("First")
    agent.settings = replace(agent.settings, mode="plan")
    agent.chat("Second")
    before, after = model.requests[-2:]
    assert (after.system, after.tools) == (before.system, before.tools)
    assert after.messages[: len(before.messages)] == before.messages


@pytest.mark.parametrize(
    ("bad_call", "complaint"),
    [
        (call("Fetch", url="x"), "get_nanotime"),
        (call("../healthz"), "no tool"),
        (call("a/b?c"), "no tool"),
        (call(""), "no tool"),
        (call("Read"), "file_path"),
        (call("Read", file_path="absent.txt"), "absent.txt"),
        (call("Edit", file_path="absent.txt", old_string="a", new_string="b"), "absent.txt"),
        (ToolCall("cut", "Write", {}, problem="The arguments were cut off."), "cut off"),
    ],
)
def test_a_bad_call_goes_back_to_the_model_as_data(make_agent, bad_call, complaint):
    model = ScriptedModel(bad_call, "That failed.")
    assert make_agent(model).chat("Try it") == "That failed."
    assert complaint in model.results_seen[0].result["error"]


def test_a_small_models_slips_are_mended(make_agent, workspace):
    (workspace / "n.txt").write_text("".join(f"row{n}\n" for n in range(1, 31)))
    model = ScriptedModel(call("read", file_path="n.txt", limit="20"), "Read.")
    make_agent(model).chat("Read it")
    content = model.results_seen[0].result["content"]
    assert "row20" in content and "row21" not in content


def test_calls_that_only_look_overlap_and_keep_their_order(make_agent):
    slow, quick = call("Bash", command="sleep 0.4; echo slow"), call("Bash", command="echo quick")
    model = ScriptedModel(calls(slow, quick), "Done.")
    events = []
    asyncio.run(make_agent(model, mode="full").run("Go", events.append))
    assert [e.call_id for e in events if isinstance(e, ToolResult)] == [quick.id, slow.id]
    assert [r.result["stdout"] for r in model.results_seen] == ["slow\n", "quick\n"]


def test_a_call_sees_what_the_earlier_ones_of_its_reply_wrote(make_agent, workspace):
    (workspace / "f").write_text("a b")
    reply = calls(
        call("Edit", file_path="f", old_string="a", new_string="1"),
        call("Edit", file_path="f", old_string="b", new_string="2"),
        call("Read", file_path="f"),
    )
    model = ScriptedModel(reply, "Done.")
    make_agent(model, mode="auto").chat("Edit")
    assert "1 2" in model.results_seen[-1].result["content"]


def test_an_edit_waits_for_a_yes_and_shows_its_diff(make_agent, workspace):
    previews = []

    def approve(asked):
        previews.append((asked.approval.preview, (workspace / "new.txt").exists()))
        return True

    model = ScriptedModel(call("Write", file_path="new.txt", content="plum\n"), "Written.")
    make_agent(model, approve=approve).chat("Write it")
    [(preview, existed)] = previews
    assert "+plum" in preview and not existed
    assert (workspace / "new.txt").read_text() == "plum\n"


def test_a_no_leaves_the_file_alone_and_carries_its_message(make_agent, workspace):
    model = ScriptedModel(call("Write", file_path="new.txt", content="x"), "Understood.")
    agent = make_agent(model, approve=lambda asked: Answer("no", "use notes.txt"))
    assert asyncio.run(agent.run("Write it")).status == "done"
    assert not (workspace / "new.txt").exists()
    assert "use notes.txt" in model.results_seen[0].result["error"]


def test_always_stops_the_same_question(make_agent):
    asked = []
    writes = [call("Write", file_path="a.txt", content=text) for text in "12"]
    agent = make_agent(
        ScriptedModel(*writes, "Done."), approve=lambda a: asked.append(a) or Answer("always")
    )
    agent.chat("Write twice")
    assert len(asked) == 1


def test_a_file_saved_during_the_approval_is_not_overwritten(make_agent, workspace):
    (notes := workspace / "notes.txt").write_text("old")
    model = ScriptedModel(call("Write", file_path="notes.txt", content="agent"), "Oh.")
    make_agent(model, approve=lambda asked: bool(notes.write_text("user"))).chat("Write")
    assert notes.read_text() == "user"
    assert "again" in model.results_seen[0].result["error"]


async def test_a_runaway_turn_ends_at_the_step_limit(make_agent):
    model = ScriptedModel(*(call("get_nanotime") for _ in range(9)))
    ended = await make_agent(model, max_steps=3).run("Loop")
    assert (ended.status, len(model.requests)) == ("blocked", 3)
    assert "--max-steps" in ended.reason


async def test_an_unknown_price_is_unknown_and_says_that_no_cap_holds(make_agent):
    free = calls(call("get_nanotime"))
    unknown = says("", calls=free.calls, usage=Usage(5, 5, cost_usd=None))
    events = []
    ended = await make_agent(ScriptedModel(unknown, "Hi."), max_cost=1).run("Go", events.append)
    assert ended.usage.cost_usd is None
    assert any("price is unknown" in e.text for e in events if e.type == "notice")


def test_a_model_error_is_raised_and_the_conversation_goes_on(make_agent):
    agent = make_agent(ScriptedModel(ModelError("The key is wrong."), "Better."))
    with pytest.raises(SaysoError, match="key is wrong"):
        agent.chat("Hi")
    assert agent.chat("Hi") == "Better."


async def test_a_cancelled_turn_ends_its_command_and_answers_every_call(make_agent, workspace):
    reply = calls(
        call("Bash", command="echo up; sleep 0.6; touch late"), call("Bash", command="touch never")
    )
    model = ScriptedModel(reply, "Still here.")
    agent = make_agent(model, mode="full")

    def cancel_at_output(event):
        if event.type == "output_delta":
            turn.cancel()

    turn = asyncio.create_task(agent.run("Go", cancel_at_output))
    await asyncio.wait([turn])
    assert (await agent.run("And now?")).answer == "Still here."
    assert [result.status for result in model.results_seen] == ["unknown", "not_run"]
    time.sleep(0.8)
    assert list(workspace.iterdir()) == []


async def test_a_message_typed_in_mid_turn_steers_the_next_step_once(make_agent):
    def type_meanwhile(request):
        agent.steer("In French, please")
        return call("get_nanotime")

    model = ScriptedModel(type_meanwhile, call("get_nanotime"), "Fini.")
    agent = make_agent(model)
    await agent.run("Go")
    assert model.requests[1].messages[-1] == UserMessage("In French, please")
    assert model.requests[2].messages.count(UserMessage("In French, please")) == 1


async def test_the_event_stream_has_the_text_and_ends_with_the_turn(make_agent):
    events = [event async for event in make_agent(ScriptedModel("Hello.")).stream("Hi")]
    assert TextDelta("Hello.") in events
    assert events[-1] == TurnEnded("done", "Hello.", steps=1)


def test_an_agent_with_no_settings_starts_its_own_server(workspace):
    with Agent(workspace=workspace) as agent:
        assert agent.chat("2 + 2 * 3") == "12"


async def test_a_call_that_is_stopped_at_its_approval_is_known_not_to_have_run(make_agent):
    async def press_escape(asked):
        turn.cancel()
        await asyncio.sleep(0)

    model = ScriptedModel(call("Write", file_path="a", content="x"), "I see.")
    agent = make_agent(model, approve=press_escape)
    turn = asyncio.create_task(agent.run("Go"))
    await asyncio.wait([turn])
    await agent.run("And now?")
    assert [result.status for result in model.results_seen] == ["not_run"]


async def test_the_model_remembers_what_it_said_before_it_was_stopped(make_agent):
    class Stopped(ScriptedModel):
        async def reply(self, request, emit):
            emit(TextDelta("There are three ways. First"))
            raise asyncio.CancelledError

    agent = make_agent(Stopped())
    await asyncio.wait([asyncio.create_task(agent.run("Explain"))])
    agent.model = model = ScriptedModel("Second...")
    await agent.run("Go on")
    assert says("There are three ways. First [interrupted]") in model.requests[0].messages


async def test_chat_works_where_a_loop_is_already_running(make_agent):
    model = ScriptedModel(call("functions.get_nanotime"), "Now.")
    assert make_agent(model).chat("When?") == "Now."
    assert model.results_seen[0].status == "ok"


async def test_every_call_that_nobody_could_approve_names_its_flag(make_agent):
    writes = [call("Write", file_path=name, content="x") for name in ("a.txt", "b.txt")]
    ended = await make_agent(ScriptedModel(*writes, "Refused twice.")).run("Write both")
    assert "Edit(./a.txt)" in ended.reason and "Edit(./b.txt)" in ended.reason


@pytest.mark.needs("bwrap")
@pytest.mark.parametrize(("mode", "outside"), [("ask", False), ("auto", True)])
async def test_a_command_that_nobody_could_approve_names_auto_mode_in_ask_mode(
    make_agent, mode, outside
):
    model = ScriptedModel(call("Bash", command="pip install x", outside_sandbox=outside), "No.")
    ended = await make_agent(model, mode=mode).run("Install it")
    assert (ended.status, "--mode auto" in ended.reason) == ("blocked", mode == "ask")


def test_an_agent_that_was_dropped_unclosed_frees_its_conversation(make_agent):
    settings = make_agent().settings
    Agent(settings=settings).chat("1 + 1")
    gc.collect()
    assert make_agent(resume="").conversation.turns == 1
