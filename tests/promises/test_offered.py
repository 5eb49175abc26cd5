"""A program written against the first release still works. `offered.json` is what that offered."""

import json
import sys
from pathlib import Path

import httpx
import pytest
from promises.outside import call, json_lines, run, served
from promises.record import arguments_of, fields_of

OFFERED = json.loads((Path(__file__).parents[1] / "fixtures/release-1/offered.json").read_text())
TOKEN = {"Authorization": "Bearer made-up-token"}

PROGRAM = '''
import asyncio, json
from sayso import Agent, tool
from sayso.main import main
from sayso.server import app
from sayso.tools import TOOL_REGISTRY, TOOL_SCHEMAS
from starlette.testclient import TestClient

def only_edits(asked):
    assert (asked.call.name, asked.call.arguments["file_path"]) == ("Write", "notes.txt")
    assert "+hello" in asked.approval.preview
    return asked.approval.risk == "write"

with Agent("scripted", workspace=".", mode="ask", approve=only_edits) as agent:
    assert agent.chat("Write hello into notes.txt") == "Written."

async def follow_up():
    agent = Agent(resume="")
    events = {event.type: event async for event in agent.stream("Read it back")}
    agent.close()
    started, result = events["call_started"].call, events["tool_result"]
    ended = events["turn_ended"]
    assert (started.name, started.arguments) == ("Read", {"file_path": "notes.txt"})
    assert (result.call_id, result.name, result.status) == (started.id, "Read", "ok")
    assert "hello" in result.result["content"]
    assert events["text_delta"].text == ended.answer == "It says hello."
    assert (ended.status, ended.reason) == ("done", "")

asyncio.run(follow_up())

def shout(text: str) -> str:
    """Put text in capitals."""
    return text.upper()

assert tool(shout)("a") == "A"
assert TOOL_REGISTRY["ltr_evaluate"](expr="2 + 3 * 4") == {"value": 20}
assert {schema["type"] for schema in TOOL_SCHEMAS} == {"function"}
TOOL_REGISTRY["shout"] = shout
with TestClient(app, base_url="http://127.0.0.1:8000") as http:
    assert "shout" in http.get("/tools").json()["names"]
assert main(["-c", "-p", "Thanks"]) == 0
'''


@pytest.fixture
def project(tmp_path, model, monkeypatch):
    monkeypatch.setenv("AGENT_SERVER_TOKEN", "made-up-token")
    (tmp_path / "project").mkdir()
    return tmp_path / "project"


def assert_takes_the_same_arguments(schemas, names):
    now = {schema["function"]["name"]: arguments_of(schema["function"]) for schema in schemas}
    for name in names:
        then = OFFERED["tools"][name]
        assert set(now[name]["takes"]) >= set(then["takes"]), name
        assert set(now[name]["needs"]) <= set(then["needs"]), name


def test_every_command_line_is_still_understood():
    from sayso.ui.cli import build_parser

    parser = build_parser()
    for command, forms in OFFERED["commands"].items():
        for form in forms:
            assert (parser.parse_args(f"{command} {form}".split()).command or "") == command


def test_every_setting_is_still_read():
    from sayso.settings.options import OPTIONS

    assert {option.variable for option in OPTIONS.values()} >= set(OFFERED["variables"])
    assert {option.key for option in OPTIONS.values()} >= set(OFFERED["config_keys"])


def test_every_tool_takes_the_same_arguments():
    from sayso.tools import TOOL_REGISTRY, TOOL_SCHEMAS

    served_tools = OFFERED["tools"].keys() - {"TodoWrite", "Task", "find_tools", "use_tool"}
    assert TOOL_REGISTRY.keys() >= served_tools
    assert_takes_the_same_arguments(TOOL_SCHEMAS, served_tools)


@pytest.mark.slow
def test_a_python_program_runs(project, model):
    model.script(call("Write", file_path="notes.txt", content="hello\n"), "Written.")
    model.script(call("Read", file_path="notes.txt"), "It says hello.", "You are welcome.")
    assert run(project, "-c", PROGRAM, program=[sys.executable]) == "You are welcome.\n"
    assert "Write hello into notes.txt" in model.last_sent


@pytest.mark.slow
def test_a_script_gets_the_same_events_results_and_exit_statuses(project, model):
    stream = ("--output-format", "stream-json")
    model.script(call("Write", file_path="a", content="a"), "No.")
    events = json_lines(run(project, "-p", "Go", *stream, status=3))
    assert (events[-1]["status"], events[-1]["is_error"]) == ("blocked", True)
    assert_takes_the_same_arguments(model.requests[-1]["tools"], OFFERED["listed_tools"])

    model.script(call("Bash", command="echo hello | tee a"), "Done.")
    flags = ("-r", events[-1]["session_id"], "--allowedTools", "Bash", "--check", "test -f a")
    events += json_lines(run(project, *flags, "-p", "-", *stream, input="Again"))
    assert (events[-1]["result"], events[-1]["num_turns"]) == ("Done.", 2)
    assert "Changed a. Since then" in events[-1]["receipt"]
    for kind, fields in OFFERED["events"].items():
        event = next(event for event in events if event["type"] == kind)
        assert set(fields_of(event)) >= set(fields), kind

    said = run(project, input="/help\n/diff --json\n/undo --json\n")
    assert [name for name in OFFERED["slash_commands"] if name not in said] == []
    diff, undone = json_lines("\n".join(said.splitlines()[-2:]))
    assert diff.keys() >= {"files", "uncovered", "caveats"}
    assert diff["files"][0].keys() >= {"path", "kind", "at", "diff"}
    assert undone.keys() >= {"turn", "conversation", "conflicts", "uncovered", "caveats"}
    assert [(row["path"], row["kind"]) for row in undone["restored"]] == [("a", "deleted")]
    run(project, "--mode", "bold", "-p", "Go", status=2)


@pytest.mark.slow
def test_the_tool_server_answers_as_it_did(project):
    with served(project) as url, httpx.Client(base_url=url, timeout=60) as http:

        def post(tool, headers=TOKEN, **arguments):
            return http.post(f"/tools/{tool}", json=arguments, headers=headers)

        def result(tool, **arguments):
            return post(tool, TOKEN | {"Sayso-Mode": "auto"}, **arguments).json()["result"]

        assert http.get("/healthz").json() == {"status": "ok"}
        assert http.get("/tools").json().keys() >= {"names", "schemas"}
        assert http.get("/docs").status_code == 200
        assert "/tools/Read" in http.get("/openapi.json").json()["paths"]
        assert post("ltr_evaluate", {}, expr="2 + 2 * 3").json() == {
            "name": "ltr_evaluate",
            "result": {"value": 12},
        }
        june = 1748887200000000000
        assert result("get_nanotime").keys() >= {"nanotime", "nanotime_text"}
        assert result("day_of_week_from_nanotime", nanotime=june) == {"day_of_week": "Monday"}
        assert result("format_date", nanotime=str(june), fmt="%B") == {"formatted": "June"}
        assert result("translate", text="Monday", target_language="es")["translated"] == "lunes"

        note = {"file_path": "note.txt", "content": "buy milk\n"}
        asked = post("Write", **note)
        assert asked.json().keys() >= {"detail", "risk", "rule", "preview", "ticket", "always"}
        denying = {"Sayso-Rules": json.dumps([["deny", "Read(note.txt)", "my script"]])}
        answers = {
            428: asked,
            200: post("Write", TOKEN | {"Sayso-Ticket": asked.json()["ticket"]}, **note),
            400: post("Read"),
            401: post("Read", {}, file_path="note.txt"),
            403: post("Read", TOKEN | denying, file_path="note.txt"),
            404: post("nothing"),
        }
        assert [answer.status_code for answer in answers.values()] == list(answers)

        edit = {"file_path": "note.txt", "old_string": "milk", "new_string": "tea"}
        assert result("Edit", **edit).keys() >= {"file_path", "diff"}
        assert "buy tea" in result("Read", file_path="note.txt")["content"]
        assert result("Glob", pattern="*.txt")["files"] == ["note.txt"]
        assert "note.txt:1:buy tea" in str(result("Grep", pattern="tea", output_mode="content"))
        lines = TOKEN | {"Accept": "application/x-ndjson", "Sayso-Mode": "full"}
        output, last = json_lines(post("Bash", lines, command="cat note.txt").text)
        assert output == {"output": "buy tea\n"}
        assert (
            last["result"].items() >= {"stdout": "buy tea\n", "stderr": "", "exit_code": 0}.items()
        )


@pytest.mark.slow
def test_the_chat_server_answers_as_it_did(project, model):
    model.script("Hello.", call("Write", file_path="a", content="a"), "Written.")
    with (
        served(project, "--chat") as url,
        httpx.Client(base_url=url, headers=TOKEN, timeout=60) as http,
    ):
        first = http.post("/chat", json={"message": "Hi"}).json()
        assert set(fields_of(first)) >= set(OFFERED["events"]["result"])
        again = {"message": "Write a", "session_id": first["session_id"], "mode": "ask"}
        events = []
        with http.stream("POST", "/chat", json=again, headers={"Accept": "text/event-stream"}) as r:
            for line in r.iter_lines():
                if line.startswith("data:"):
                    events.append(json.loads(line.removeprefix("data:")))
                    if events[-1]["type"] == "approval_asked":
                        yes = {"ticket": events[-1]["approval"]["ticket"], "choice": "yes"}
                        http.post("/chat/approvals", json=yes).raise_for_status()
        assert (events[0]["type"], events[-1]["result"]) == ("session", "Written.")
        assert (project / "a").read_text() == "a"
