import asyncio
import json
import os
import re
import signal
import subprocess
import sys
import time

import psutil
import pytest
from starlette.responses import JSONResponse

from sayso.main import main
from sayso.ui.context import Context
from sayso.ui.frontend import Frontend
from support.scripts import ScriptedModel, call

PROGRAM = [sys.executable, "-m", "sayso.main"]


def test_one_task_prints_the_answer_alone_and_attaches_piped_input(sayso, endpoint):
    endpoint.script(call("get_nanotime"), "x[/]y[red] \x1b[31mdone")
    run = sayso("-p", "Explain", input="\ufeffa log line")
    assert (run.returncode, run.stdout) == (0, "x[/]y[red] \\x1b[31mdone\n")
    assert "get_nanotime" in run.stderr and "\x1b" not in run.stderr
    assert "a log line" in json.dumps(endpoint.requests[0]["messages"])


def test_stream_json_is_one_event_a_line_with_the_result_last(sayso, endpoint):
    endpoint.script(call("get_nanotime"), "Now.")
    run = sayso("-p", "-", "--output-format", "stream-json", input="What time is it?")
    *events, result = map(json.loads, run.stdout.splitlines())
    assert {"user", "assistant", "call_started", "tool_result"} <= {e["type"] for e in events}
    assert (result["result"], result["is_error"], result["num_turns"]) == ("Now.", False, 2)
    assert (result["usage"]["input_tokens"], result["total_cost_usd"]) == (200, None)


@pytest.mark.slow
def test_an_approval_that_nobody_can_give_exits_3_and_names_a_flag_that_works(
    sayso, endpoint, workspace
):
    write = call("Write", file_path="app/main.py", content="VERBOSE = True\n")
    endpoint.script(write, "I was refused.", write, "Written.")
    refused = sayso("-p", "Add it", "--output-format", "json")
    assert refused.returncode == 3 and json.loads(refused.stdout)["is_error"]
    assert not (workspace / "app").exists()

    rule = refused.stderr.split("--allowedTools '")[1].split("'")[0]
    conversation = re.search(r"and add -r (\w+)\.", refused.stderr)[1]
    assert sayso("-r", conversation, "-p", "Again", "--allowedTools", rule).returncode == 0
    assert (workspace / "app/main.py").read_text() == "VERBOSE = True\n"
    assert "I was refused." in json.dumps(endpoint.requests[-1]["messages"])


def test_a_wrong_key_exits_1_with_one_line(sayso, endpoint):
    endpoint.script(JSONResponse({"error": {"message": "Incorrect API key"}}, 401))
    run = sayso("-p", "Hi")
    assert (run.returncode, run.stdout, run.stderr.count("\n")) == (1, "", 1)


def test_with_no_model_it_exits_2_and_names_both_ways_on(sayso):
    run = sayso("-p", "Hi")
    assert run.returncode == 2
    assert "OPENAI_API_KEY" in run.stderr and "--model local" in run.stderr


@pytest.mark.slow
def test_an_untrusted_endpoint_exits_2_until_the_folder_is_trusted(
    sayso, endpoint, workspace, monkeypatch
):
    (workspace / ".env").write_text(f"OPENAI_BASE_URL={os.environ['OPENAI_BASE_URL']}\n")
    monkeypatch.delenv("OPENAI_BASE_URL")
    endpoint.script("Hello.")
    refused = sayso("-p", "Hi")
    assert (refused.returncode, endpoint.requests) == (2, [])
    assert "sayso trust" in refused.stderr
    sayso("trust")
    assert sayso("-p", "Hi").stdout == "Hello.\n"


@pytest.mark.slow
def test_diff_all_shows_the_open_conversation_and_no_earlier_one(sayso):
    run = sayso("--mode", "full", input="!echo plum > a\n/diff --all\n/clear\n/diff --all\n")
    assert run.stdout.count("+plum") == 1 and "No changes" in run.stderr


def test_piped_lines_are_prompts_and_commands(sayso, endpoint):
    endpoint.script("One.", "A short summary.", "Two.", "Three.")
    lines = "First\r\n\n2 + 2 * 3\n/compact\n/fork\nSecond\n/cost\n/clear\nThird\nEXIT\nNever\n"
    run = sayso(input=lines)
    assert run.returncode == 0, run.stderr
    assert run.stdout.startswith("One.\n12\nTwo.\nAbout ") and run.stdout.endswith("Three.\n")
    second, third = (json.dumps(request["messages"]) for request in endpoint.requests[2:])
    assert "A short summary." in second and "A short summary." in run.stderr
    assert "Two." not in [message["content"] for message in json.loads(third)]


def test_a_conversation_is_listed_traced_and_replayed_with_no_side_effect(
    make_agent, endpoint, workspace, monkeypatch, capsys
):
    endpoint.script(call("Write", file_path="a.txt", content="plum"), "Written.")
    make_agent(approve=lambda asked: True).chat("Write a file")
    (workspace / "a.txt").unlink()
    monkeypatch.chdir(workspace)

    def output_of(*arguments):
        assert main(list(arguments)) == 0
        return capsys.readouterr().out

    listed = json.loads(output_of("sessions", "--json"))
    assert listed["title"] == "Write a file"
    timeline = json.loads(output_of("trace", listed["id"][:6]))["timeline"]
    first, tool, last = (entry for entry in timeline if entry["type"].endswith("_call"))
    assert (first["usage"]["input_tokens"], last["text"]) == (100, "Written.")
    assert (tool["name"], tool["status"], tool["answer"]["choice"]) == ("Write", "ok", "yes")
    replayed = output_of("replay", listed["id"])
    assert "> Write a file" in replayed and "+plum" in replayed and "Written." in replayed
    assert len(endpoint.requests) == 2 and list(workspace.iterdir()) == []


@pytest.mark.parametrize(
    ("arguments", "complaint"),
    [
        (["--mode", "wild", "sessions"], "plan, ask, auto, full"),
        (["sessions", "--max-steps", "0"], "above 0"),
        (["trace", "../nope"], "sayso sessions"),
        (["--output-format", "json"], "-p"),
        (["plan", "run", "2"], "plan retry 2"),
    ],
)
def test_a_usage_error_exits_2_with_the_fix(arguments, complaint, workspace, monkeypatch, capsys):
    monkeypatch.chdir(workspace)
    assert main(arguments) == 2
    assert complaint in capsys.readouterr().err


@pytest.mark.slow
def test_an_idle_open_pipe_does_not_hang_it(workspace):
    pipes = dict.fromkeys(("stdin", "stdout", "stderr"), subprocess.PIPE)
    with subprocess.Popen([*PROGRAM, "-p", "1 + 1"], cwd=workspace, text=True, **pipes) as run:
        assert run.stdout.read() == "2\n"
        assert "No piped input" in run.stderr.read()


@pytest.mark.slow
def test_closed_streams_and_a_narrow_locale_leave_the_answer_alone_on_stdout(endpoint, workspace):
    endpoint.script(call("get_nanotime"), "caf\xe9\r\n\u65e5")
    command = ["sh", "-c", 'PYTHONIOENCODING=latin-1 "$@" <&- 2>&-', "sh", *PROGRAM, "-p", "Hi"]
    run = subprocess.run(command, cwd=workspace, capture_output=True)
    assert (run.returncode, run.stdout) == (0, b"caf\xe9\n\\u65e5\n")


def test_a_script_gets_its_json_when_no_turn_could_begin(workspace, monkeypatch, capsys):
    monkeypatch.chdir(workspace)
    workspace.rmdir()
    assert main(["-p", "Hi", "--output-format", "json"]) == 2
    result = json.loads(capsys.readouterr().out)
    assert result["is_error"] and "current folder" in result["result"]


@pytest.mark.parametrize(
    ("stop", "status"), [(signal.SIGINT, 130), (signal.SIGTERM, 130), (signal.SIGKILL, -9)]
)
@pytest.mark.slow
def test_stopping_the_agent_ends_its_server_and_its_command(endpoint, workspace, stop, status):
    endpoint.script(call("Bash", command="touch started; sleep 99"))
    command = [*PROGRAM, "--mode", "full", "-p", "Wait"]
    with subprocess.Popen(command, cwd=workspace, stdin=subprocess.DEVNULL) as run:
        while not (workspace / "started").exists() and run.poll() is None:
            time.sleep(0.02)
        family = psutil.Process(run.pid).children(recursive=True)
        run.send_signal(stop)
    assert run.returncode == status and len(family) >= 2
    deadline = time.monotonic() + 10
    while any(map(is_alive, family)):
        assert time.monotonic() < deadline
        time.sleep(0.02)


def is_alive(process):
    try:
        return process.status() != psutil.STATUS_ZOMBIE
    except psutil.NoSuchProcess:
        return False


@pytest.mark.slow
@pytest.mark.needs("fish")
def test_fish_completes_commands_and_flags(sayso):
    script = (
        sayso("completion", "fish").stdout
        + "\ncomplete -C 'sayso sess'; complete -C 'sayso --max-s'"
    )
    completed = subprocess.run(["fish", "-N", "-c", script], capture_output=True, text=True)
    assert re.findall(r"(?m)^\S+", completed.stdout) == ["sessions", "--max-steps"]


def test_bash_completes_commands_and_flags(sayso):
    script = (
        sayso("completion", "bash").stdout
        + """
        try() { COMP_WORDS=(sayso "$1"); COMP_CWORD=1; _shtab_sayso; echo "${COMPREPLY[@]}"; }
        try sess; try --max-s"""
    )
    completed = subprocess.run(["bash", "-c", script], capture_output=True, text=True)
    assert completed.stdout == "sessions\n--max-steps\n"


async def test_a_long_silence_is_told_with_its_time(make_agent, monkeypatch, capsys):
    async def slowly(request):
        await asyncio.sleep(0.2)
        return "At last."

    monkeypatch.setattr("sayso.ui.context.SILENCE_SECONDS", 0.05)
    agent = make_agent(ScriptedModel(call("Bash", command="sleep 0.3"), slowly), mode="full")
    context = Context(agent.settings, Frontend())
    context.agent = agent
    await context.turn("Think hard")
    told = capsys.readouterr().err
    assert re.search(r"Still working, after [\d.]+ s, on Bash\(sleep 0.3\)\.", told)
    assert re.search(r"Still working, after [\d.]+ s\.", told.partition("<- Bash")[2])


def test_a_check_is_labelled_and_a_resumed_script_is_told_of_its_mode(sayso, endpoint):
    endpoint.script("Done.", call("Write", file_path="a", content=""), "Refused.")
    first = sayso("-p", "Go", "--mode", "full", "--check", "true").stderr
    assert "-> [check] Bash(true)" in first and "last turn" not in first
    second = sayso("-c", "-p", "Write").stderr
    assert second.count("this run is in ask mode. To go on in full mode, pass --mode full.") == 1
    assert "-> Write(a)" in second and "<- Write: not approved" in second
    assert "work around" not in second and "work around" in json.dumps(endpoint.requests[-1])


def test_doctor_says_when_the_api_setting_is_passed_over(sayso, endpoint, monkeypatch):
    monkeypatch.setenv("ANTHROPIC_BASE_URL", os.environ["OPENAI_BASE_URL"])
    monkeypatch.setenv("ANTHROPIC_API_KEY", "k")
    monkeypatch.setenv("SAYSO_API", "chat")
    report = sayso("doctor", "--model", "anthropic:m").stdout
    assert re.search("warn +api +SAYSO_API.* is passed over: .* through messages, not chat", report)
