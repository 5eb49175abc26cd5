import pytest

from sayso.client.drafts import all_drafts
from sayso.protocol import Caller
from support.scripts import ScriptedModel, call

WRITE = call("Write", file_path="a.txt", content="x")


@pytest.fixture
def delegate(put, make_agent):
    """Gives a task to a role with this front matter. Gives the model, which made these calls."""

    def run(front, *calls, name="reviewer", **flags):
        put(
            ".claude/agents/r.md",
            f"---\nname: Reviewer\ndescription: Reviews\n{front}\n---\nBe hard.",
        )
        model = ScriptedModel(call("Task", prompt="Go", subagent_type=name), *calls, "report", "ok")
        make_agent(model, **{"mode": "auto"} | flags).chat("Review")
        return model

    return run


def statuses(model):
    return [m.status for m in model.requests[-2].messages if hasattr(m, "status")]


def test_a_role_gives_its_prompt_and_only_its_tools(delegate, workspace):
    tools = "tools: Read, Bash(git log *), NoSuch"
    model = delegate(
        tools, WRITE, call("Bash", command="git log; touch a.txt"), call("get_nanotime")
    )

    assert "- reviewer: Reviews" in str(model.requests[0].messages)
    assert model.requests[1].system.endswith("Be hard.")
    assert {spec.name for spec in model.requests[1].tools} == {
        "Read",
        "Bash",
        "find_tools",
        "use_tool",
    }
    assert "ok" not in statuses(model) and not (workspace / "a.txt").exists()


@pytest.mark.parametrize(
    ("front", "flags"),
    [
        ("disallowedTools: Write", {}),
        ("disallowedTools: Write(a.txt", {}),
        ("permissionMode: plan", {}),
        ("tools: []", {}),
        ("allowed-tools: Read", {}),
        ("hooks:\n  PreToolUse:\n  - matcher: Write\n    hooks: [{command: ./check}]", {}),
        ("permissionMode: bypassPermissions\ntools: Write", {"mode": "ask"}),
        ("tools: Write", {"deny": ["Edit"]}),
        ("", {"name": "Explore"}),
    ],
)
def test_a_role_only_narrows_what_its_parent_may_do(delegate, workspace, front, flags):
    assert len(statuses(delegate(front, WRITE, **flags))) == 1
    assert not (workspace / "a.txt").exists()


def test_a_role_stops_at_its_own_limit_of_steps(delegate, workspace):
    model = delegate("maxTurns: 1", WRITE)
    assert (workspace / "a.txt").exists() and "maxTurns" in str(model.requests[-1].messages[-1])


@pytest.mark.parametrize(
    ("flags", "said"),
    [({"name": "absent"}, "There are: reviewer"), ({"deny": ["Agent(Reviewer)"]}, "denied")],
)
def test_an_unknown_or_denied_role_does_not_start(delegate, flags, said):
    model = delegate("", **flags)
    assert len(model.requests) == 2 and said in str(model.requests[1].messages[-1])


def test_a_list_of_tools_covers_a_command_only_as_a_whole(server):
    headers = Caller(tools=("Bash(echo *)", "Read(docs/**)")).to_headers()

    def status(tool, **arguments):
        return server.post(tool, arguments, mode="full", headers=headers).status_code

    assert status("Bash", command="echo a") == status("Read", file_path="docs/a") == 200
    assert status("Bash", command="echo a > b") == status("Read", file_path="a") == 403


def test_a_role_gets_the_model_of_the_users_profile_of_that_name(put, home, make_agent, endpoint):
    put(
        home / "config.toml",
        f'profiles.haiku = {{base_url = "{endpoint.url}/v1", model = "small"}}',
    )
    put(".claude/agents/quick.md", "---\nmodel: Haiku\n---\nBe quick.")
    endpoint.script("report")
    make_agent(ScriptedModel(call("Task", prompt="Go", subagent_type="quick"), "ok")).chat("Go")
    assert [request["model"] for request in endpoint.requests] == ["small"]


def test_a_role_whose_profile_is_broken_fails_only_its_call(put, home, make_agent):
    put(home / "config.toml", 'profiles.haiku = {model = "small"}')
    put(".claude/agents/quick.md", "---\nmodel: haiku\nisolation: worktree\n---\nBe quick.")
    model = ScriptedModel(call("Task", prompt="Go", subagent_type="quick"), "I did it myself.")
    agent = make_agent(model)
    assert agent.chat("Go") == "I did it myself."
    assert "quick has no model. The profile haiku needs" in model.results_seen[0].result["error"]
    assert not all_drafts(agent.settings)


def test_a_patch_counts_as_the_edit_that_it_stands_for(server, put):
    put("a.txt", "one\n")
    patch = {"operation": "update_file", "file_path": "a.txt", "diff": "@@\n-one\n+two\n"}

    def status(*tools):
        headers = Caller(tools=tools).to_headers()
        return server.post("apply_patch", patch, mode="full", headers=headers).status_code

    assert (status("Read"), status("Edit(b.txt)"), status("Edit")) == (403, 403, 200)
