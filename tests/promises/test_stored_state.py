"""What the first release stored still opens. `record.py` wrote the fixture, with that release."""

import hashlib
import json
import shutil
from pathlib import Path

import httpx
import pytest
from promises.outside import call, json_lines, run, served

from sayso import Agent

RELEASE = Path(__file__).parents[1] / "fixtures" / "release-1"
WRITTEN_IN = Path("/home/you/project")
MENU, SIGN, PLANNING = "81a1f4446899", "830ade24f974", "460dc7968a43"

pytestmark = pytest.mark.slow


def sha256(data):
    return hashlib.sha256(data).hexdigest()


def state_of(state, project):
    return state / "workspaces" / sha256(bytes(project))[:16]


def trust_record(project):
    """What that release stores for this fixture's folder, when it lies at `project`."""
    tool = ".sayso/tools/till.py"
    files = [[str(project / tool), sha256((RELEASE / "project" / tool).read_bytes())]]
    trusted = json.dumps([[["allow", ["Edit(trusted.txt)"]]], files])
    return {"format": 1, "folder": str(project), "fingerprint": sha256(trusted.encode())}


@pytest.fixture
def project(tmp_path, state, model):
    """The fixture, moved. Only a folder's name and the trust record depend on where it lies."""
    project = tmp_path.resolve() / "project"
    shutil.copytree(RELEASE / "project", project)
    shutil.copytree(RELEASE / "state", state)
    for file in project.glob("*.txt"):
        file.chmod(0o644)  # a checkout does not keep modes
    trust = state_of(state, WRITTEN_IN).rename(state_of(state, project)) / "trust.json"
    assert json.loads(trust.read_text()) == trust_record(WRITTEN_IN)
    trust.write_text(json.dumps(trust_record(project)))
    return project


def texts_in(project):
    return {str(path.relative_to(project)): path.read_text() for path in project.rglob("*.txt")}


def test_its_turns_are_redone_and_undone(project):
    found = texts_in(project)
    run(project, input="/redo\n")
    assert texts_in(project) == found | {"drafts/sign.txt": "open\n"}
    run(project, input="/undo\n" * 3)
    assert texts_in(project) == {"prices.txt": "tea 250\n", "old.txt": "no longer needed\n"}
    run(project, input="/redo\n" * 2)
    assert texts_in(project) == found


def only_double(asked):
    return asked.call.name == "double"


def test_a_compacted_conversation_goes_on_with_its_tools_and_its_trust(project, state, model):
    log = state_of(state, project) / "conversations" / f"{MENU}.jsonl"
    stored = log.read_bytes()
    model.script(
        call("Task", prompt="Double the price of tea"),
        call("double", cents=250),
        "It is 500.",
        call("Write", file_path="trusted.txt", content="500\n"),
        "Doubled.",
    )
    with Agent(workspace=project, resume=MENU, approve=only_double) as agent:
        assert agent.chat("Is the shop open on Mondays?") == "Doubled."

    assert model.requests[0]["messages"][0]["content"] == json_lines(stored.decode())[1]["system"]
    for kept in ("Summary: the menu", "Add coffee", "in cents", "shuts on Mondays", "It is 500."):
        assert kept in model.last_sent
    assert "Find the price of tea" not in model.last_sent
    assert "500" in model.requests[2]["messages"][-1]["content"]
    assert (project / "trusted.txt").read_text() == "500\n"
    assert log.read_bytes().startswith(stored)


def test_the_model_still_hears_of_an_undo_from_before_the_upgrade(project, model):
    model.script("I see.")
    run(project, "-r", SIGN, "-p", "And now?")
    assert "The user undid" in model.last_sent


def test_its_conversations_audit_memory_and_rules_are_listed(project):
    def listed(command):
        return json_lines(run(project, command, "--json"))

    assert {row["id"] for row in listed("sessions")} == {MENU, SIGN, PLANNING}
    assert [(row["tool"], row["decision"]) for row in listed("audit")][:4] == [
        ("Read", "allow"),
        ("Write", "ask"),
        ("Write", "approved"),
        ("Bash", "allow"),
    ]
    said = run(project, input=f"/memory\n/permissions\n/replay {MENU}\n/trace {MENU}\n")
    for kept in ("shuts on Mondays", "Asked: Add coffee", "Bash(mkdir *)", "Tea is 250."):
        assert kept in said


def test_its_plan_runs(project, model):
    model.script("Cake is in.", "Pie is in.")
    said = run(project, input="/plan run\n/plan show\n")
    assert "1. [done] Add cake" in said
    assert "2. [done] Add pie" in said
    assert "No file changed" in said


def test_its_token_phrases_and_saved_rules_hold(project):
    token = {"Authorization": "Bearer made-up-token"}
    with served(project) as url, httpx.Client(base_url=url, headers=token, timeout=60) as http:
        cat = http.post("/tools/translate", json={"text": "cat", "target_language": "it"})
        assert cat.json()["result"]["translated"] == "gatto"
        assert http.post("/tools/Bash", json={"command": "mkdir made"}).status_code == 200
        assert http.post("/tools/Bash", json={"command": "rmdir made"}).status_code == 428
