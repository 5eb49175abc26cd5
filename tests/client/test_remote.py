"""The agent on one machine, and the workspace on another, behind a TLS proxy."""

import asyncio
import os
import shutil
import ssl
import subprocess
import sys
from contextlib import asynccontextmanager, suppress
from dataclasses import replace
from urllib.parse import urlsplit

import pytest
import trustme
from starlette.responses import HTMLResponse

from sayso import Agent
from sayso.conversation import places
from sayso.conversation.log import recent_logs
from sayso.http.listening import listen, url_of
from sayso.server import create_app
from sayso.settings import load_settings
from sayso.workflow.plan import Plan, PlanStep, recent_plans
from support.paths import FIXTURES
from support.scripts import ScriptedModel, call
from support.serving import TOKEN, serving

PUBLIC_NAME = "tools.example"


@asynccontextmanager
async def tls_proxy(upstream, authority):
    """Ends TLS on loopback, and passes its public name on as the Host, as proxies do."""
    tls = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
    authority.issue_cert("127.0.0.1").configure_cert(tls)

    async def carry(source, target):
        with suppress(OSError):
            while data := await source.read(1 << 16):
                target.write(data.replace(b"Host: 127.0.0.1", f"Host: {PUBLIC_NAME}".encode()))
        target.close()

    async def connect(reader, writer):
        up_reader, up_writer = await asyncio.open_connection("127.0.0.1", urlsplit(upstream).port)
        with suppress(asyncio.CancelledError):
            await asyncio.gather(carry(reader, up_writer), carry(up_reader, writer))

    proxy = await asyncio.start_server(connect, "127.0.0.1", 0, ssl=tls)
    yield f"https://127.0.0.1:{proxy.sockets[0].getsockname()[1]}"
    proxy.close()


def far_server(folder, **flags):
    """It has a state folder of its own, as on another machine."""
    (project := folder / "project").mkdir(parents=True)
    settings = replace(load_settings(project, **flags), state=folder / "state")
    return create_app(settings, TOKEN)


@pytest.mark.needs("bwrap")
@pytest.mark.slow
async def test_everything_works_on_a_workspace_that_the_agent_cannot_see(
    tmp_path, workspace, endpoint
):
    app = far_server(far := tmp_path / "far", allowed_hosts=PUBLIC_NAME)
    (far / "project/AGENTS.md").write_text("Always rhyme.\n")
    (code := far / "project/app.py").write_text("colour = 'plum'\n")
    (authority := trustme.CA()).cert_pem.write_to_path(tmp_path / "ca.pem")
    endpoint.script(call("Edit", file_path="app.py", old_string="plum", new_string="pear"), "Done.")
    hide = ["bwrap", "--dev-bind", "/", "/", "--tmpfs", str(far), "--die-with-parent"]
    lines = "/remember Indent with tabs\nMake @app.py pear\n/diff\n/review\n/undo\n/memory\n"
    assert subprocess.check_output([*hide, "ls", "-A", far]) == b""
    with serving(app) as plain_url:
        async with tls_proxy(plain_url, authority) as url:
            remote = {"AGENT_SERVER_URL": url, "AGENT_SERVER_TOKEN": TOKEN}
            run = await asyncio.to_thread(
                subprocess.run,
                [*hide, sys.executable, "-m", "sayso.main", "--mode", "auto"],
                env=os.environ | remote | {"SSL_CERT_FILE": str(tmp_path / "ca.pem")},
                cwd=workspace,
                input=lines,
                capture_output=True,
                text=True,
            )
    prompt = str(endpoint.requests[0]["messages"])
    assert all(words in prompt for words in ("Always rhyme.", "Indent with tabs", "colour = "))
    shown = ("+colour = 'pear'", "untested: app.py", "restored  app.py", "Changed: app.py")
    assert run.returncode == 0 and all(words in run.stdout for words in shown), run.stderr
    assert code.read_text() == "colour = 'plum'\n" and not list(workspace.iterdir())


@pytest.mark.parametrize(
    ("allowed", "certificates", "fix"),
    [
        (PUBLIC_NAME, "other.pem", "SSL_CERT_FILE"),
        (PUBLIC_NAME, "missing.pem", "SSL_CERT_FILE"),
        ("", "ca.pem", "SAYSO_ALLOWED_HOSTS"),
    ],
)
async def test_a_proxy_that_is_set_up_wrong_names_the_fix(
    tmp_path, workspace, monkeypatch, allowed, certificates, fix
):
    (authority := trustme.CA()).cert_pem.write_to_path(tmp_path / "ca.pem")
    trustme.CA().cert_pem.write_to_path(tmp_path / "other.pem")
    monkeypatch.setenv("SSL_CERT_FILE", str(tmp_path / certificates))
    with serving(far_server(tmp_path / "far", allowed_hosts=allowed)) as plain_url:
        async with tls_proxy(plain_url, authority) as url:
            settings = load_settings(workspace, server_url=url, server_token=TOKEN)
            with await asyncio.to_thread(Agent, ScriptedModel(), settings=settings) as agent:
                assert fix in (await agent.run("Hello")).reason


async def test_a_call_that_a_proxy_gave_up_on_may_have_run(tmp_path, workspace):
    app = far_server(tmp_path / "far")

    async def impatient(scope, receive, send):
        late = scope.get("path") == "/tools/Bash"
        await (HTMLResponse("<h1>Time-out</h1>", 504) if late else app)(scope, receive, send)

    model = ScriptedModel(call("Bash", command="make"), "I cannot tell.")
    with serving(impatient) as url:
        settings = load_settings(workspace, server_url=url, server_token=TOKEN)
        with Agent(model, settings=settings) as agent:
            await agent.run("Build")
    assert model.results_seen[0].status == "unknown"


async def test_two_workspaces_behind_one_address_keep_their_own_conversations(tmp_path, workspace):
    apps = {name: far_server(tmp_path / name) for name in "ab"}
    tunnel = {}

    async def forward(scope, receive, send):
        await tunnel["to"](scope, receive, send)

    def lead_to(name):
        tunnel["to"] = apps[name]
        places._state_for.cache_clear()  # as in a new process

    lead_to("a")
    with serving(forward, wait=True) as url:
        settings = load_settings(workspace, server_url=url, server_token=TOKEN)
        ids = {}
        for name in apps:
            lead_to(name)
            with Agent(settings=settings) as agent:
                await agent.run("1+1")
            ids[name] = agent.conversation.id
            Plan(name, ids[name], [PlanStep("Do it")]).save(settings)
        lead_to("a")
        with Agent(settings=settings, resume="") as continued:
            assert continued.conversation.id == ids["a"]
        assert [plan.goal for plan in recent_plans(settings, pytest.fail)] == ["a"]
    lead_to("a")  # the tunnel is down now, and the last workspace that it led to is listed
    assert [log.id for log in recent_logs(settings)] == [ids["a"]]
    assert not recent_logs(load_settings(workspace))


def test_ids_in_the_first_format_still_open(workspace):
    with listen("127.0.0.1", 0) as closed:
        url = url_of(closed)
    settings = load_settings(workspace, server_url=url)
    shutil.copytree(FIXTURES / "places-1", settings.workspace_state)
    servers = settings.workspace_state / "servers.json"
    servers.write_text(servers.read_text().replace("http://127.0.0.1:8000", url))
    assert places.agent_state(settings) == settings.workspace_state
