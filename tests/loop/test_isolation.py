import asyncio

import pytest

from sayso import Agent
from sayso.client.drafts import all_drafts
from sayso.events import ToolResult
from sayso.protocol import Caller
from sayso.protocol.operations.changes import Undo
from support.scripts import ScriptedModel, call, calls

TEXT = "top\n1\n2\n3\nbottom\n"


@pytest.mark.slow
def test_sub_agents_edit_side_by_side_and_are_one_turn(workspace, put):
    file = put("a", TEXT)
    edits = {"one": ("top", "TOP"), "two": ("bottom", "BOTTOM"), "three": ("top", "other")}
    all_have_edited, asked = asyncio.Barrier(3), []

    async def sub_agent(request):
        if isinstance(request.messages[-1], ToolResult):
            await asyncio.wait_for(all_have_edited.wait(), 60)
            assert file.read_text() == TEXT
            return "Edited."
        old, new = edits[request.messages[-1].text]
        return call("Edit", file_path="a", old_string=old, new_string=new)

    tasks = calls(*(call("Task", prompt=name, isolation="worktree") for name in edits))
    model = ScriptedModel(tasks, *[sub_agent] * 6, "Done.")

    def approve(question):
        asked.append(question.call.name)
        return True

    async def run(agent):
        assert (await agent.run("Go")).changed == ("a",)
        assert file.read_text() in ("TOP\n1\n2\n3\nBOTTOM\n", "other\n1\n2\n3\nBOTTOM\n")
        await agent.client.ask(Undo(), Caller())
        await agent.disconnect()

    with Agent(model, workspace=workspace, approve=approve) as agent:
        asyncio.run(run(agent))
        [kept] = all_drafts(agent.settings)
    assert file.read_text() == TEXT and "Task" in asked
    results = [each.result for each in model.results_seen]
    assert all(result["report"] == "Edited." and "@@" in result["diff"] for result in results)
    [conflict] = [result for result in results if result["changes"] != "Applied."]
    assert kept.id in conflict["changes"] and "conflict" in conflict["error"]


def test_isolation_is_refused_where_it_cannot_be_had(make_agent):
    model = ScriptedModel(call("Task", prompt="Edit", isolation="draft"), "I see.")
    make_agent(model).chat("Go")
    assert "no isolation here" in model.results_seen[0].result["error"]
