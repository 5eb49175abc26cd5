import asyncio

import pytest

from sayso.conversation.tokens import tokens_in
from sayso.events import AssistantMessage, ToolResult, UserMessage
from sayso.models.base import ContextOverflow, ModelError
from support.scripts import ScriptedModel, call

WINDOW = 8000


class SmallModel(ScriptedModel):
    """Refuses what does not fit, as a real one does, and summarises on request."""

    summary = "They did task A."
    limit = WINDOW

    async def reply(self, request, emit):
        if sum(map(tokens_in, request.messages)) + 2500 * bool(request.tools) > self.limit:
            raise ContextOverflow("Too long.")
        if not request.tools:
            self.steps.insert(0, self.summary)
        return await super().reply(request, emit)


def assert_calls_keep_their_results(messages):
    open_calls = []
    for message in messages:
        if isinstance(message, ToolResult):
            assert message.call_id == open_calls.pop(0)
        else:
            assert not open_calls
            open_calls = (
                [c.id for c in message.calls] if isinstance(message, AssistantMessage) else []
            )
    assert not open_calls


def reads(workspace, count, lines=100):
    for number in range(count):
        (workspace / f"{number}.txt").write_text(f"file {number} has some words\n" * lines)
        yield call("Read", file_path=f"{number}.txt")


def compactions(agent):
    return [event for event in agent.conversation.log.events() if event.type == "compacted"]


def test_old_tool_output_is_trimmed_before_anything_is_summarised(make_agent, workspace):
    model = SmallModel(*reads(workspace, 6), "Done.", window=12000)
    model.limit = 12000
    agent = make_agent(model)
    agent.chat("Read them")
    model.steps += [*reads(workspace, 5), "Done again."]
    assert agent.chat("Again") == "Done again."
    assert [event.summary for event in compactions(agent)] == [""]
    assert "note" in model.results_seen[0].result
    assert "content" in model.results_seen[-1].result


@pytest.mark.parametrize("known_window", [WINDOW, None])
def test_the_current_request_survives_a_summary_word_for_word(make_agent, workspace, known_window):
    task_b = "Task B:  keep\tthis *exactly*."
    model = SmallModel("A is done.", *reads(workspace, 40), "B is done.", window=known_window)
    agent = make_agent(model)
    agent.chat("Task A")
    assert agent.chat(task_b) == "B is done."

    last = model.requests[-1].messages
    assert last[:2] == [UserMessage("They did task A.", "summary"), UserMessage(task_b)]
    for request in model.requests:
        assert_calls_keep_their_results(request.messages)
    logged = [event for event in agent.conversation.log.events() if event.type == "tool_result"]
    assert len(logged) == 40 and all("content" in event.result for event in logged)

    agent.close()
    assert make_agent(resume="").conversation.messages == agent.conversation.messages


def long_history(make_agent):
    model = SmallModel(*["word " * 1500] * 8, "Fits now.")
    model.limit = 10 * WINDOW
    agent = make_agent(model)
    for number in range(8):
        agent.chat(f"Essay {number}")
    assert agent.conversation.tokens > 2 * WINDOW
    model.window = model.limit = WINDOW
    return agent, model


def test_a_history_twice_the_window_still_compacts(make_agent):
    agent, _ = long_history(make_agent)
    assert agent.chat("Go on") == "Fits now."
    assert agent.conversation.tokens < WINDOW / 2


@pytest.mark.parametrize("summary", [" ", ModelError("The service is down.")])
async def test_a_summary_that_fails_or_is_empty_changes_nothing(make_agent, summary):
    agent, model = await asyncio.to_thread(long_history, make_agent)
    before, model.summary = list(agent.conversation.messages), summary
    ended = await agent.run("Go on")
    assert ended.status == "failed" and "/clear" in ended.reason
    assert agent.conversation.messages[: len(before)] == before


def test_one_result_larger_than_the_window_is_cut(make_agent, workspace):
    model = SmallModel(*reads(workspace, 1, lines=1500), "Too big to read whole.", window=WINDOW)
    assert make_agent(model).chat("Read it") == "Too big to read whole."
    assert "smaller part" in model.results_seen[0].result["note"]
