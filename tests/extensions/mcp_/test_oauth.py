import shutil
import threading
from pathlib import Path

import httpx
import pytest

from sayso.http.listening import http_server, listen, url_of
from sayso.main import main
from support.oauth_server import Grants, guarded_app
from support.serving import TOKEN

STORED = Path(__file__).parents[2] / "fixtures" / "mcp-login-1.json"


@pytest.fixture
def grants():
    listener, grants = listen("127.0.0.1", 0), Grants()
    grants.url = f"{url_of(listener)}/mcp"
    server = http_server(guarded_app(url_of(listener), grants), quiet=True)
    threading.Thread(target=server.run, args=([listener],)).start()
    yield grants
    server.should_exit = True


@pytest.fixture
def server(grants, serve, workspace, monkeypatch):
    """A tool server that the command line finds, with a browser that follows redirects."""
    server = serve({"g": {"url": grants.url}})
    monkeypatch.chdir(workspace)
    monkeypatch.setenv("AGENT_SERVER_URL", server.url)
    monkeypatch.setenv("AGENT_SERVER_TOKEN", TOKEN)
    monkeypatch.setattr(
        "webbrowser.open", lambda url: httpx.get(url, follow_redirects=True, trust_env=False)
    )
    return server


def whoami(server):
    return server.call("mcp__g__whoami", mode="full")


@pytest.mark.slow
def test_a_user_logs_in_stays_logged_in_and_logs_out(grants, server, serve, home, capsys):
    assert "sayso mcp login g" in whoami(server)["error"]

    assert main(["mcp", "login", "g"]) == 0
    assert whoami(server) == {"content": "You are [redacted:MCP_TOKEN]"}
    [stored] = (home / "mcp-logins").iterdir()
    assert stored.stat().st_mode & 0o077 == 0
    assert server.post("Read", {"file_path": str(stored)}, mode="full").status_code == 403

    later = serve()
    for each in (later, server, later):  # two processes share one login, whose token rotates
        grants.access.clear()
        assert whoami(each) == {"content": "You are [redacted:MCP_TOKEN]"}

    assert main(["mcp", "logout", "g"]) == 0
    assert "revoked" in capsys.readouterr().out and not grants.access and not stored.exists()
    assert "sayso mcp login g" in whoami(server)["error"]
    assert "sayso mcp login g" in whoami(later)["error"]


@pytest.mark.slow
def test_a_refused_login_is_named_and_keeps_the_one_before(grants, server, home, capsys):
    assert main(["mcp", "login", "g"]) == 0
    grants.refuses = True
    assert main(["mcp", "login", "g"]) == 1 and "access_denied" in capsys.readouterr().err
    assert "content" in whoami(server) and main(["mcp", "login", "absent"]) != 0

    [stored] = (home / "mcp-logins").iterdir()
    shutil.copy(STORED, stored)  # whose tokens this server never gave
    grants.access.clear()
    assert "sayso mcp login g" in whoami(server)["error"]
