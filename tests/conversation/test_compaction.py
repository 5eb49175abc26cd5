import asyncio

import pytest

from sayso.conversation.tokens import tokens_in, trimmed
from sayso.events import ToolResult, Usage, UserMessage
from sayso.models.base import ContextOverflow, ModelError
from support.scripts import ScriptedModel, assert_calls_keep_their_results, call, says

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
    assert [message.label for message in last[:3]] == ["environment", "summary", ""]
    assert last[1].text.startswith("They did task A.") and "> Task A" in last[1].text
    assert last[2] == UserMessage(task_b)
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


def test_three_summaries_that_say_nothing_lose_nothing_essential(make_agent, workspace, put):
    put("api/AGENTS.md", "Name every handler in French.")
    put("api/app.py", "x = 1")
    put("cache.sh", "mkdir .pytest_cache; touch .pytest_cache/nodeids")
    put("run_tests.sh", "echo AssertionError in 42; exit 1")
    todos = [{"content": "Mend the größe test", "status": "in_progress"}]
    model = SmallModel(
        "Which one?",
        call("TodoWrite", todos=todos),
        call("Read", file_path="api/app.py"),
        call("Bash", command="echo made > by_shell.txt"),
        call("Bash", command="sh cache.sh"),
        call("Bash", command="sh run_tests.sh | tail"),
        *reads(workspace, 70),
        "Done.",
        window=WINDOW,
    )
    model.summary = "Things happened."
    agent = make_agent(model, mode="full")
    agent.chat("Fix the bug, and never touch the schema")
    assert agent.chat("The first") == "Done."

    assert sum(bool(event.summary) for event in compactions(agent)) >= 3
    seen = "\n".join(m.text for m in model.requests[-1].messages if isinstance(m, UserMessage))
    wanted = ["never touch the schema", "The first", "Mend the größe test", "in French"]
    wanted += ["by_shell.txt", "AssertionError in 42", "Mode: full"]
    assert [seen.count(words) for words in wanted] == [1] * len(wanted)
    assert ".pytest_cache" not in seen


def test_a_subfolders_instructions_outlast_trimming(make_agent, workspace, put):
    put("api/AGENTS.md", "Name every handler in French." + " Be kind." * 100)
    put("api/app.py", "a line of the app\n" * 200)
    model = SmallModel(call("Read", file_path="api/app.py"), *reads(workspace, 10), "Done.")
    model.window = model.limit = 12000
    agent = make_agent(model)
    agent.chat("Read them")
    assert [event.summary for event in compactions(agent)] == [""]
    assert "in French" in str(model.results_seen[0]) and len(str(model.results_seen[0])) < 2500


@pytest.mark.parametrize("known_window", [WINDOW, None])
async def test_a_prompt_that_is_too_long_is_dropped_and_costs_no_summary(make_agent, known_window):
    model = SmallModel("Hello.", "Hi again.", window=known_window)
    agent = make_agent(model, max_cost=0.5)
    await agent.run("Hello")
    agent.attach("piped_input", "word " * 50_000)
    refused = await agent.run("more " * 50_000)
    assert refused.status == "failed" and "left out of the conversation" in refused.reason
    agent.close()

    assert (await make_agent(model, resume="").run("hi")).answer == "Hi again."
    assert [m.text for m in model.requests[-1].messages[1:]] == ["Hello", "Hello.", "hi"]
    assert len(model.requests) == 2


async def test_the_cap_on_cost_holds_between_summary_requests(make_agent):
    model = SmallModel(*["word " * 3000] * 8)
    model.limit = 10 * WINDOW
    agent = make_agent(model, max_cost=0.5)
    for number in range(8):
        await agent.run(f"Essay {number}")
    model.window = model.limit = WINDOW
    model.summary = says("Essays.", usage=Usage(cost_usd=0.3))
    ended = await agent.run("Go on")
    assert (ended.status, ended.usage.cost_usd) == ("blocked", 0.6)


def test_trimming_keeps_whole_lines_unless_one_is_too_long():
    def kept(text):
        return trimmed(ToolResult("1", "mine", {"content": text})).result["output"].split("\n")

    lines = [f"line {number} of some length" for number in range(200)]
    assert kept("\n".join(lines)) == [*lines[:13], "[...]", *lines[-12:]]
    assert kept("a\n" + "b" * 2000) == ["a", "b" * 298, "[...]", "b" * 300]
