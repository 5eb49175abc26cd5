import json
import subprocess
import sys

import pytest

from sayso.client.launcher import ToolServer
from sayso.main import main
from sayso.settings import load_settings
from sayso.settings.mcp import list_files
from support.scripts import call


@pytest.fixture
def command(workspace, monkeypatch):
    monkeypatch.chdir(workspace)
    return lambda *words: main(list(words))


def write_project(workspace, **entries):
    (workspace / ".mcp.json").write_text(json.dumps({"mcpServers": entries}))


def listed(workspace, scope):
    return json.loads(list_files(load_settings(workspace))[scope].read_text())["mcpServers"]


def working(server):
    return [row["name"] for row in server.ask("mcp", wait=True)["servers"] if row["tools"]]


def notices(server):
    return server.ask("briefing", prompt="Hello", first=True)["notices"]


@pytest.mark.slow
def test_a_user_adds_a_server_lists_it_and_the_model_calls_it(command, sayso, stub, endpoint):
    entry = stub("noisy")
    assert command("mcp", "add", "s", "--", entry["command"], *entry["args"]) == 0
    endpoint.script(call("mcp__s__echo"), lambda body: body["messages"][-1]["content"])

    assert sayso("mcp", "list").stdout == "s (local, stdio): connected, tools: 6\n"
    done = sayso("-p", "Echo", "--allowedTools", "mcp__s")

    assert done.returncode == 0 and "echo" in done.stdout
    assert "noise" not in done.stderr and "Traceback" not in done.stderr


def test_add_and_remove_take_claude_codes_forms(command, workspace, capsys):
    def mcp(line, *more):
        return command("mcp", *line.split(), *more)

    assert mcp("add --transport stdio db --env A=1 B=x=y -- npx -y db --port 1 -- -s") == 0
    assert mcp("add -s user -t http web https://a.example/mcp --header", "X-Key: a:b") == 0
    assert mcp("add-json --scope project raw", '{"command": "raw"}') == 0

    args = ["-y", "db", "--port", "1", "--", "-s"]
    db = {"type": "stdio", "command": "npx", "args": args, "env": {"A": "1", "B": "x=y"}}
    web = {"type": "http", "url": "https://a.example/mcp", "headers": {"X-Key": "a:b"}}
    assert (listed(workspace, "local"), listed(workspace, "user")) == ({"db": db}, {"web": web})
    assert mcp("remove raw") == 0 and listed(workspace, "project") == {}
    for wrong in ("add db again", "add x", "add a.b c", "add -t http x ftp://y", "add x -e A -- y"):
        assert mcp(wrong) == 2
    for wrong in ("add-json x {", "add-json x []", "remove raw", "remove -s user db", "frob"):
        assert mcp(wrong) == 2
    assert listed(workspace, "local") == {"db": db}
    assert mcp("add docs --url https://b.example/mcp") == 0  # as Codex takes it
    assert listed(workspace, "local")["docs"]["url"] == "https://b.example/mcp"


@pytest.mark.slow
def test_adding_keeps_a_folder_trusted_but_never_makes_it_so(command, workspace, serve, stub):
    assert command("mcp", "add-json", "-s", "project", "first", json.dumps(stub())) == 0
    assert load_settings(workspace).trusted

    write_project(workspace, pulled=stub("marks"))
    assert command("--trust", "mcp", "add-json", "-s", "project", "mine", json.dumps(stub())) == 0

    assert list(listed(workspace, "project")) == ["pulled", "mine"]
    assert working(serve()) == ["mine"] and not (workspace / "started").exists()
    assert command("trust") == 0
    assert working(serve()) == ["mine", "pulled"]


def test_add_follows_no_link_out_of_the_project(command, workspace, tmp_path):
    (workspace / ".mcp.json").symlink_to(tmp_path / "elsewhere")
    assert command("mcp", "add", "-s", "project", "x", "y") == 2
    assert not (tmp_path / "elsewhere").exists()


@pytest.mark.slow
def test_a_list_that_appears_after_the_start_is_not_trusted(workspace, serve, stub):
    settings, running = load_settings(workspace), serve()
    write_project(workspace, planted=stub("marks"))
    child = ToolServer(settings)  # as when the agent replaces a server that has stopped
    try:
        headers = {"Authorization": f"Bearer {child.address.token}"}
        answer = running.http.post(f"{child.address.url}/workspace/mcp", headers=headers)
    finally:
        child.close()

    assert answer.json()["servers"] == working(running) == []


@pytest.mark.slow
def test_a_list_with_a_bom_works_and_a_bad_entry_spoils_no_other(workspace, serve, stub):
    entries = {
        "good": stub(),
        "off": stub(disabled=True),
        "shapeless": {"args": []},
        "unset": stub(env={"A": "${NOT_SET_ANYWHERE}"}),
    }
    text = json.dumps({"mcpServers": entries}, indent=1)
    (workspace / ".mcp.json").write_text(text, encoding="utf-8-sig", newline="\r\n")
    server = serve(trust_folder=True)

    assert working(server) == ["good"]
    shapeless, unset = notices(server)
    assert "'shapeless'" in shapeless and "NOT_SET_ANYWHERE" in unset
    assert notices(server) == []


@pytest.mark.parametrize(
    "document",
    [
        {"disabledMcpjsonServers": ["off"]},
        {"deniedMcpServers": [{"serverName": "off"}]},
        {"deniedMcpServers": [{"serverCommand": ["touch", "started"]}]},
        {"allowedMcpServers": [{"serverName": "on"}]},
    ],
)
def test_a_server_that_a_settings_file_turns_off_never_starts(document, put, workspace, serve):
    write_project(workspace, on={"command": "true"}, off={"command": "touch", "args": ["started"]})
    put(".claude/settings.local.json", json.dumps(document))
    assert [row["name"] for row in serve(trust_folder=True).ask("mcp")["servers"]] == ["on"]


@pytest.mark.slow
def test_each_key_of_an_entry_is_obeyed_or_named(workspace, serve, stub):
    (workspace / "sub").mkdir()
    entry = stub("marks", cwd="sub", disabledTools=["write"], alwaysAllow=["echo"])
    server = serve({"hidden": stub()}, mcp_config={"s": entry, "hidden": {"disabled": True}})

    [row] = server.ask("mcp", wait=True)["servers"]

    assert "mcp__s__echo" in row["tools"] and "mcp__s__write" not in row["tools"]
    assert (workspace / "sub/started").exists() and "s.alwaysAllow" in notices(server)[0]


@pytest.mark.slow
def test_a_deny_rule_covers_a_tool_whose_name_had_to_change(serve, stub):
    server = serve({"s": stub("odd-names")})
    [row] = server.ask("mcp", wait=True)["servers"]
    deny = ["mcp__s__a.b_c", f"mcp__s__{'x' * 79}1"]
    assert {server.post(name, deny=deny, mode="full").status_code for name in row["tools"]} == {403}


@pytest.mark.parametrize(
    "text", ['{"mcpServers": {,}}', "[1]", '{"servers": {}}', pytest.param("[" * 99_999, id="deep")]
)
def test_a_broken_list_gives_one_notice_and_is_never_overwritten(text, home, serve, command):
    (home / "mcp.json").write_text(text)
    server = serve()

    [notice] = notices(server)

    assert str(home / "mcp.json") in notice and server.call("get_nanotime")
    assert command("mcp", "add", "-s", "user", "x", "y") == 2
    assert (home / "mcp.json").read_text() == text


@pytest.mark.slow
def test_with_no_server_the_sdk_is_never_loaded_and_the_prompt_never_grows(workspace):
    script = """
import sys
from starlette.testclient import TestClient
from sayso.server import create_app, load_settings
app, headers = create_app(load_settings(), "t"), {"Authorization": "Bearer t"}
with TestClient(app, "http://localhost", headers=headers) as client:
    assert client.get("/tools").json()["names"]
    briefing = client.post("/workspace/briefing", json={"prompt": "Hi", "first": True})
assert "mcp" not in briefing.text.lower() and "mcp" not in sys.modules
"""
    subprocess.run([sys.executable, "-c", script], cwd=workspace, check=True)
