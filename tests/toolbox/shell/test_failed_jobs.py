import asyncio

import pytest

from sayso.events import Notice, UserMessage
from sayso.toolbox.shell import tools
from sayso.ui.context import Context
from sayso.ui.frontend import Frontend
from support.scripts import ScriptedModel, call

JOB = "until test -e go; do sleep 0.02; done; echo port taken >&2; exit 3"
START = call("Bash", command=JOB, run_in_background=True)


@pytest.fixture(autouse=True)
def no_wait_at_the_start(monkeypatch):
    monkeypatch.setattr(tools, "START_UP_SECONDS", 0)


def wait_for_its_end(server):
    """As another client, whose look does not count as the model's."""
    (server.settings.workspace / "go").touch()
    server.call("Jobs", {"id": server.call("Jobs")["jobs"][0]["id"], "wait": 20})


async def test_the_model_and_the_user_each_hear_once(make_agent, server):
    def later(request):
        wait_for_its_end(server)
        return call("Glob", pattern="a")

    model, events = ScriptedModel(START, later, call("Glob", pattern="b"), "Done."), []
    await make_agent(model, mode="full").run("Go", events.append)
    news = [seen.result.get("news", "") for seen in model.results_seen]
    assert "failed, with exit code 3" in news[1] and news[1].endswith("port taken") and not news[2]
    assert sum(isinstance(event, Notice) and "exit code 3" in event.text for event in events) == 1


async def test_between_turns_the_user_hears_at_once_and_the_model_with_the_prompt(
    make_agent, server
):
    agent = make_agent(model := ScriptedModel(START, "Started.", "Oh."), mode="full")
    context, shown = Context(agent.settings, Frontend(), agent.client.server), asyncio.Queue()
    context.agent = agent
    context.frontend.show = lambda event: isinstance(event, Notice) and shown.put_nowait(event)
    await context.turn("Go")
    wait_for_its_end(server)
    assert "exit code 3" in (await asyncio.wait_for(shown.get(), 20)).text
    await context.turn("Well?")
    said = [m.text for m in model.requests[-1].messages if isinstance(m, UserMessage)]
    assert any("port taken" in text for text in said)


async def test_a_job_that_was_stopped_is_no_news(make_agent):
    def stop(request):
        return call("Jobs", id=request.messages[-1].result["id"], stop=True)

    model = ScriptedModel(START, stop, call("Glob", pattern="a"), "Done.")
    await make_agent(model, mode="full").run("Go")
    assert not any("news" in seen.result for seen in model.results_seen)
