import socket
import sys

import httpx
import psutil
import pytest

from sayso.sandbox.sandbox import Sandbox
from sayso.toolbox.shell import processes
from support.shell import eventually, shell_in

SERVE = f"{sys.executable} -S -m http.server"


async def url_of(shell, started, port):
    job = shell.workspace.part(processes.Processes).jobs[started["id"]]
    await eventually(lambda: job.urls)
    return (await shell.jobs())["jobs"][0]["ports"][str(port)]


async def test_each_read_of_a_background_command_gives_what_is_new(shell, workspace):
    command = "(echo one; until [ -e go ]; do sleep 0.01; done; echo two) & exit 4"
    started = await shell.run(command, run_in_background=True)
    assert started["running"]
    listed = [{"id": started["id"], "command": command, "running": True}]
    assert await shell.jobs() == {"jobs": listed}

    (workspace / "go").touch()
    ended = await shell.jobs(id=started["id"], wait=20)

    assert (started["stdout"] + ended["stdout"], ended["exit_code"]) == ("one\ntwo\n", 4)
    assert (await shell.jobs(id=started["id"]))["stdout"] == ""


async def test_a_background_command_that_fails_at_once_says_so_at_once(bare, monkeypatch):
    monkeypatch.setattr("sayso.toolbox.shell.tools.START_UP_SECONDS", 20)
    result = await bare.run("no-such-program", run_in_background=True)
    assert result["exit_code"] == 127 and "not found" in result["stderr"]


async def test_too_many_background_commands_are_refused(bare, monkeypatch):
    monkeypatch.setattr(processes, "MAX_RUNNING", 0)
    assert "Stop one" in (await bare.run("true", run_in_background=True))["error"]


@pytest.mark.needs("bwrap")
async def test_a_dev_server_is_reached_by_later_commands_and_by_this_machine(sandboxed, workspace):
    page = bytes(range(256)) * 4000
    (workspace / "page").write_bytes(page)
    with socket.create_server(("127.0.0.1", 0)) as spare:
        port = spare.getsockname()[1]
    connect = f"true </dev/tcp/127.0.0.1/{port}"

    started = await sandboxed.run(f"{SERVE} {port}", run_in_background=True)
    url = await url_of(sandboxed, started, port)

    assert url == f"http://127.0.0.1:{port}"
    await sandboxed.ok(connect)
    async with shell_in(workspace) as another_server:
        assert "own localhost" in (await another_server.run(connect))["sandbox"]
    async with httpx.AsyncClient(trust_env=False, verify=False) as browser:
        assert (await browser.get(f"{url}/page")).content == page
        assert "GET /page" in (await sandboxed.jobs(id=started["id"], stop=True))["stderr"]
        with pytest.raises(httpx.ConnectError):
            await browser.get(url)


@pytest.mark.needs("bwrap")
async def test_a_port_that_is_taken_on_this_machine_is_relayed_to_another(sandboxed):
    with socket.create_server(("127.0.0.1", 0)) as taken:
        port = taken.getsockname()[1]
        started = await sandboxed.run(f"{SERVE} -b 127.0.0.1 {port}", run_in_background=True)
        url = await url_of(sandboxed, started, port)

    assert not url.endswith(f":{port}")
    async with httpx.AsyncClient(trust_env=False, verify=False) as browser:
        assert (await browser.get(url)).status_code == 200


@pytest.mark.needs("bwrap")
async def test_the_network_is_made_anew_if_its_holder_is_killed(sandboxed):
    await sandboxed.ok("true")
    network = sandboxed.workspace.part(Sandbox)._working.network
    psutil.Process(network.pid).kill()
    await eventually(lambda: not network.alive)

    assert await sandboxed.ok("echo back") == "back\n"


@pytest.mark.slow
@pytest.mark.needs("bwrap")
async def test_only_so_many_ports_of_one_command_are_relayed(sandboxed):
    opens = "import socket, time; s = [socket.create_server(('127.0.0.1', 0)) for _ in range(40)]"
    command = f"{sys.executable} -c \"{opens}; open('open', 'w'); time.sleep(99)\""
    name = (await sandboxed.run(command, run_in_background=True))["id"]
    job = sandboxed.workspace.part(processes.Processes).jobs[name]
    await eventually(lambda: (sandboxed.workspace.root / "open").exists() and len(job.urls) >= 16)
    await sandboxed.jobs(id=name, wait=0.3)
    assert len(job.urls) == 16
