import asyncio
import json
import os
import sys
import tracemalloc

from sayso.toolbox.shell import live
from sayso.workspace.environment import command_environment
from support.shell import make_repository


async def test_a_failing_command_is_a_result_and_no_error(shell, workspace):
    result = await shell.run("pwd; echo no >&2; exit 7")
    assert result == {"stdout": f"{workspace}\n", "stderr": "no\n", "exit_code": 7}
    assert (await shell.run("kill -9 $$"))["exit_code"] == 137


async def test_nothing_waits_for_stdin_a_pager_an_editor_or_a_terminal(
    shell, workspace, monkeypatch
):
    make_repository(workspace, {"a": "1"})
    (workspace / "a").write_text("2")
    for name in ("PAGER", "GIT_PAGER", "EDITOR", "GIT_EDITOR"):
        monkeypatch.setenv(name, "sleep 99;")
    sandbox_level = "none" if shell.sandbox_level == "none" else "git"

    result = await shell.run(
        "read x; read y </dev/tty; git -p log; git commit -a", sandbox_level=sandbox_level
    )

    assert "First" in result["stdout"]
    assert "empty commit message" in result["stderr"]


async def test_bytes_that_are_not_text_come_back_as_valid_text(shell):
    assert await shell.ok(r"printf '\377\0ok'") == "\ufffd\0ok"


async def test_a_command_that_cannot_start_says_why(bare):
    assert "too long" in (await bare.run("#" * 3_000_000))["error"]


async def test_output_is_shown_while_the_command_runs(shell, workspace):
    shown = []

    async def show(text):
        shown.append(text)
        (workspace / "seen").touch()

    # The two bytes of é arrive apart.
    command = r"printf 'caf\303'; until [ -e seen ]; do sleep 0.01; done; printf '\251'"
    assert await shell.ok(command, output=show) == "café"
    assert shown == ["caf", "é"]


async def test_a_stalled_watcher_does_not_hold_up_the_time_out(bare, workspace):
    stalls = [asyncio.Event().wait]

    async def show(text):
        await (stalls.pop()() if stalls else asyncio.sleep(0))

    assert "Timed out" in (await bare.run("echo a; sleep 99", output=show, timeout=150))["error"]


async def test_huge_output_takes_flat_memory_and_can_be_read_in_pages(bare):
    shown = []

    async def show(text):
        shown.append(len(text))

    await bare.ok("true")
    tracemalloc.start()
    result = await bare.run("seq 9000000; exit 3", output=show)
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()

    assert peak < 10_000_000 and sum(shown) < 2 * live.WHOLE_BYTES
    head, gap, tail = result["stdout"].replace("...]\n", "[...").split("[...")
    assert head.startswith("1\n2\n") and tail.endswith("\n9000000\n") and result["exit_code"] == 3
    assert gap == f" {70_888_896 - len(head + tail)} bytes cut, from offset {len(head)} "

    page = await bare.jobs(id=result["id"], offset=len(head))
    following = await bare.jobs(id=result["id"], offset=page["next_offset"])
    numbers = (head + page["stdout"] + following["stdout"]).split()
    assert numbers == [str(n) for n in range(1, len(numbers) + 1)]
    assert (await bare.jobs(id=result["id"], offset=-8))["stdout"] == "9000000\n"


async def test_the_same_command_gives_the_same_result_so_a_loop_can_be_seen(bare):
    first = await bare.run("seq 20000 >&2")
    assert first == await bare.run("seq 20000 >&2")
    assert (await bare.jobs(id=first["id"], stream="stderr", offset=2))["stderr"][:2] == "2\n"


async def test_only_the_latest_long_outputs_are_kept(bare):
    ids = [(await bare.run(f"seq {20000 + n}"))["id"] for n in range(10)]
    assert [job["id"] for job in (await bare.jobs())["jobs"]] == ids[2:]
    assert ids[2] in (await bare.jobs(id=ids[0]))["error"]


async def test_commands_see_no_key_and_no_token(shell, monkeypatch):
    names = ("OPENAI_API_KEY", "AGENT_SERVER_TOKEN", "HF_TOKEN", "AWS_SECRET_ACCESS_KEY", "X_KEY")
    for name in names:
        monkeypatch.setenv(name, "plum7")
    monkeypatch.setenv("TOKENIZERS_PARALLELISM", "kept")

    variables = await shell.ok("env")

    assert "plum7" not in variables and "TOKENIZERS_PARALLELISM=kept" in variables


def test_our_own_virtualenv_is_left_behind_unless_it_is_meant(tmp_path, workspace, monkeypatch):
    own = tmp_path.resolve() / "sayso/.venv"
    monkeypatch.setattr(sys, "prefix", str(own))
    monkeypatch.setenv("VIRTUAL_ENV", str(own))
    monkeypatch.setenv("PATH", f"{own}/bin:{os.defpath}")
    monkeypatch.delenv("VIRTUAL_ENV_PROMPT", raising=False)

    variables = command_environment(workspace)
    assert variables["PATH"] == os.defpath and "VIRTUAL_ENV" not in variables
    assert command_environment(own.parent)["VIRTUAL_ENV"] == str(own)
    monkeypatch.setenv("VIRTUAL_ENV_PROMPT", "activated by hand")
    assert command_environment(workspace)["PATH"].startswith(str(own))


def test_output_streams_over_http_with_the_result_last(server):
    headers = {"Accept": "application/x-ndjson"}
    response = server.post("Bash", {"command": "echo hi"}, mode="full", headers=headers)
    assert [json.loads(line) for line in response.iter_lines()] == [
        {"output": "hi\n"},
        {"name": "Bash", "result": {"stdout": "hi\n", "stderr": "", "exit_code": 0}},
    ]
