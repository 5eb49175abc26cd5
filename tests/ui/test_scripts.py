"""What scripts that were written for Claude Code rely on."""

import asyncio
import json
import os
import re
import subprocess
import sys
import time
from pathlib import Path

import pytest

from sayso.main import main
from support.scripts import call
from support.serving import TOKEN

UUID = "0b0e9c52-6f0a-4c57-9d3e-7a1c2b3d4e5f"
SCHEMA = '{"type": "object", "properties": {"n": {"type": "integer"}}, "required": ["n"]}'
STREAM = ("--output-format", "stream-json", "--verbose")


@pytest.fixture
def run(workspace, server, endpoint, monkeypatch, capsys):
    """Runs the command line in this process, and gives the JSON lines that it printed."""
    monkeypatch.setenv("AGENT_SERVER_URL", server.url)
    monkeypatch.setenv("AGENT_SERVER_TOKEN", TOKEN)
    monkeypatch.setattr("sayso.ui.keyboard.has_terminal", lambda: False)

    def run(*arguments, status=0):
        code = main(["-C", str(workspace), "-p", "Go", "--output-format", "json", *arguments])
        printed = capsys.readouterr()
        assert code == status, printed.err
        run.stderr = printed.err
        return [json.loads(line) for line in printed.out.splitlines()]

    return run


def tool_names(request):
    return [tool["function"]["name"] for tool in request.get("tools", ())]


def test_the_stream_and_the_result_have_claude_codes_fields(run, endpoint):
    touch = call("Bash", command="touch b")
    write = call("Write", file_path="src/a.txt", content="plum")
    endpoint.script(write, call("Task", prompt="Make b"), touch, "Refused.", "Half done.")
    init, *events, result = run(*STREAM, "--permission-mode", "acceptEdits", status=3)
    assert (init["subtype"], init["permissionMode"]) == ("init", "acceptEdits")
    assert "Write" in init["tools"] and "+plum" in run.stderr
    assert {line["session_id"] for line in (init, *events)} == {result["session_id"]}
    blocks = [block for e in events if "message" in e for block in e["message"]["content"]]
    assert {"type": "tool_use", "id": write.id, "name": "Write", "input": write.arguments} in blocks
    assert write.id in [block.get("tool_use_id") for block in blocks]
    assert blocks[-1] == {"type": "text", "text": "Half done."}
    assert [e["text"] for e in events if e["type"] == "user" and not e["label"]] == ["Go"]
    assert result["changed_files"] == ["src/a.txt"]
    assert result["permission_denials"] == [
        {"tool_name": "Bash", "tool_use_id": touch.id, "tool_input": touch.arguments}
    ]
    assert result["duration_ms"] >= result["duration_api_ms"] > 0


def test_dont_ask_refuses_and_goes_on_and_a_limit_has_its_subtype(run, endpoint, workspace):
    endpoint.script(call("Write", file_path="a", content=""), "No.", *[call("get_nanotime")] * 2)
    [refused] = run("--permission-mode", "dontAsk")
    assert (refused["subtype"], len(refused["permission_denials"])) == ("success", 1)
    assert not (workspace / "a").exists()
    [stopped] = run("--max-turns", "1", status=3)
    assert stopped["subtype"] == "error_max_turns" and "1 step" in stopped["errors"][0]


def test_flags_choose_the_tools_and_the_system_prompt_also_on_resuming(run, endpoint, workspace):
    endpoint.script(call("use_tool", name="Bash", arguments={"command": "touch a"}), *"abcd")
    run("--tools", "read,Grep,Reed", "--mode", "full", "--append-system-prompt", "Rhyme.")
    assert "Reed" in run.stderr and not (workspace / "a").exists()
    run("-c")
    run("-c", "--tools", "", "--system-prompt", "Be a cat.")
    first, _, same, changed = endpoint.requests
    assert tool_names(first) == ["Read", "Grep"] == tool_names(same)
    assert re.fullmatch(r"You are sayso.*\n\nRhyme\.", first["messages"][0]["content"], re.DOTALL)
    assert same["messages"][0] == first["messages"][0]
    assert (changed["messages"][0]["content"], tool_names(changed)) == ("Be a cat.", [])


def test_a_role_keeps_its_own_narrower_tools(run, endpoint, put):
    put(
        ".claude/agents/reader.md", "---\nname: reader\ndescription: Reads\ntools: Read\n---\nRead."
    )
    put(".claude/commands/ticket.md", "Work on ticket $ARGUMENTS")
    endpoint.script(call("Task", prompt="Look", subagent_type="reader"), "Seen.", "Done.")
    run("--tools", "Task,Read,Grep", "-p", "/ticket 12")
    assert "Work on ticket 12" in json.dumps(endpoint.requests[0])
    assert tool_names(endpoint.requests[1]) == ["Read"] and "names no tool" not in run.stderr


def test_a_script_chooses_the_conversations_id(run, endpoint):
    endpoint.script("One.", "Two.")
    assert run("--session-id", UUID.upper())[0]["session_id"] == UUID
    assert "exists already" in run("--session-id", UUID, status=2)[0]["result"]
    assert "UUID" in run("--session-id", "../x", status=2)[0]["result"]
    assert UUID in run("-r", status=2)[0]["result"]
    assert run("-r", UUID)[0]["session_id"] == UUID and "One." in json.dumps(endpoint.requests[1])


def test_a_wrong_answer_is_asked_for_again_until_it_fits_or_the_tries_run_out(run, endpoint):
    endpoint.script("Three.", '{"n": "3"}', 'Here:\n```json\n{"n": 3}\n```\n')
    assert run("--json-schema", SCHEMA, "--output-format", "text") == [{"n": 3}]
    assert "'3' is not of type 'integer'" in endpoint.requests[2]["messages"][-1]["content"]

    endpoint.script("{}", '{"n": 1, "m": NaN}', "[" * 5000)
    [result] = run("--json-schema", SCHEMA, status=3)
    assert result["subtype"] == "error_max_structured_output_retries"
    assert "structured_output" not in result

    endpoint.script(call("Task", prompt="Count"), "It is four.", '{"n": 4}')
    assert run("--json-schema", SCHEMA)[0]["structured_output"] == {"n": 4}


@pytest.mark.parametrize(
    ("schema", "complaint"),
    [
        ('{"type": "obj"}', "not a valid schema"),
        ("{oops", "not a JSON object"),
        ("missing.json", "name of a file"),
        ('{"$ref": "other.json"}', "does not define: other.json"),
        ('{"$ref": "#"}', "back to itself"),
    ],
)
def test_a_bad_schema_is_named(run, endpoint, schema, complaint):
    endpoint.script("{}")
    assert complaint in run("--json-schema", schema, status=2)[0]["result"]


@pytest.mark.slow
def test_a_conversation_is_held_over_pipes(endpoint, workspace):
    async def never(request):
        await asyncio.sleep(5)
        return "Too late."

    endpoint.script("One.", never, "Three.")
    command = [sys.executable, "-m", "sayso.main", "-p", "--input-format", "stream-json", *STREAM]
    pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE}
    with subprocess.Popen(command, cwd=workspace, text=True, **pipes) as program:

        def send(line, until="result"):
            print(
                line if isinstance(line, str) else json.dumps(line), file=program.stdin, flush=True
            )
            return next(e for e in map(json.loads, program.stdout) if e["type"] == until)

        def user(content):
            return {"type": "user", "message": {"role": "user", "content": content}}

        assert send(user("First"))["result"] == "One."
        assert "Line 2" in send("{torn")["result"]
        send(user("Second"), until="user")
        while len(endpoint.requests) < 2:
            assert program.poll() is None
            time.sleep(0.02)
        stop = {"type": "control_request", "request_id": "7", "request": {"subtype": "interrupt"}}
        assert send(stop)["status"] == "interrupted"
        assert send(user([{"type": "text", "text": "Third"}]))["result"] == "Three."
    assert program.returncode == 130 and "One." in json.dumps(endpoint.requests[2])


@pytest.mark.slow
@pytest.mark.needs("jq")
@pytest.mark.parametrize(("mended", "status"), [("price", 0), ("test.sh", 1)])
def test_the_manuals_ci_example(endpoint, workspace, put, tmp_path, mended, status):
    manual = (Path(__file__).parents[2] / "docs/scripting.md").read_text()
    script = re.search(r"### In CI.*?```bash\n(.*?)```", manual, re.DOTALL)[1]
    put("price", "1\n")
    put("test.sh", "grep -q 2 price\n")
    edit = call("Write", file_path=mended, content="echo 2\n")
    endpoint.script(call("Read", file_path=mended), edit, '{"cause": "A wrong price."}')
    variables = {
        "PATH": f"{Path(sys.executable).parent}:{os.environ['PATH']}",
        "RUNNER_TEMP": str(tmp_path),
        "GITHUB_STEP_SUMMARY": str(tmp_path / "summary"),
    }
    job = subprocess.run(["bash", "-c", script], cwd=workspace, env=os.environ | variables)
    assert job.returncode == status
    assert (tmp_path / "summary").read_text().startswith(f"A wrong price.\nChanged {mended}.")


@pytest.mark.slow
def test_mcp_config_starts_a_server_for_one_run(sayso, endpoint):
    stub = str(Path(__file__).parents[1] / "support" / "mcp_stub.py")
    servers = json.dumps({"mcpServers": {"stub": {"command": sys.executable, "args": [stub]}}})
    endpoint.script(call("mcp__stub__echo"), "Echoed.")
    done = sayso("-p", "Go", "--mcp-config", servers, "--allowedTools", "mcp__stub", "--tools", "")
    assert done.returncode == 0 and endpoint.requests[1]["messages"][-1]["content"] == "echo"


def test_compact_as_the_task_summarises_and_the_model_never_sees_the_command(run, endpoint):
    endpoint.script("Gone.", "It went.", "Again.")
    run()
    assert run("-c", "-p", "/compact the verbs")[0]["subtype"] == "success"
    [shown] = run("-c", "-p", "/cost")
    assert "Summary of its earlier part:\nIt went." in shown["result"]
    run("-c")
    assert len(endpoint.requests) == 3 and "It went." in str(endpoint.requests[2])
    assert "/compact" not in str(endpoint.requests)


@pytest.mark.parametrize(
    ("task", "fix"),
    [
        ("/mcp add x -- true", "Run `sayso mcp`"),
        ("/mode full", "in the REPL"),
        ("/compakt", "Did you mean /compact?"),
        ("/compact", "nothing to compact"),
    ],
)
def test_a_command_that_cannot_be_the_task_says_what_to_do(run, endpoint, task, fix):
    assert fix in run("-p", task, status=2)[0]["reason"] and not endpoint.requests


def test_a_path_or_the_users_own_command_as_the_task_goes_to_the_model(run, endpoint, put):
    put(".claude/commands/review.md", "Look for plums.")
    endpoint.script("Mended.", "No plums.")
    assert run("-p", "/healthz gives a 500")[0]["result"] == "Mended."
    assert run("-p", "/review")[0]["result"] == "No plums."
    assert "Look for plums." in str(endpoint.requests[1])
