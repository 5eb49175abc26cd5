import json
import shutil

import pytest

from sayso.gate import audit
from sayso.gate.audit import AuditEntry, AuditLog
from sayso.protocol import Caller, Rule
from sayso.storage import private_folder
from support.paths import FIXTURES
from support.serving import TOKEN, tool_server

NOTE = {"file_path": "notes.txt", "content": "a"}


@pytest.fixture
def log(judge):
    return judge.workspace.part(AuditLog)


@pytest.fixture
def stored(server):
    """The server, with a log and saved rules in their first formats."""
    state = private_folder(server.settings.workspace_state)
    shutil.copy(FIXTURES / "audit-1.jsonl", state / "audit.jsonl")
    shutil.copy(FIXTURES / "rules-1.json", state / "rules.json")
    return server


def test_the_log_names_the_rule_and_its_file_or_the_user(workspace, home):
    (home / "config.toml").write_text('permissions.deny = ["Read(private)"]')
    with tool_server(workspace) as server:
        server.post("Read", {"file_path": "private"}, mode="full", allow=["Read"])
        server.approved("Write", NOTE)
        server.ask("decline", name="Write", arguments=NOTE, by="the user")
        server.post("Glob", {"pattern": "*"}, headers={"Authorization": "Bearer wrong"})
        server.post("get_nanotime")
        entries = server.ask("audit")["entries"]
    assert [(entry["decision"], entry["rule"]) for entry in entries] == [
        ("deny", f"Read(private) from permissions.deny in {home / 'config.toml'}"),
        ("ask", "mode ask"),
        ("approved", "the user, asked by mode ask"),
        ("declined", "the user"),
        ("rejected", "the server (401)"),
        ("allow", "mode ask"),
    ]


def test_a_huge_call_makes_a_small_line_with_no_image(log):
    result = {"image": {"data": "QUJD" * 100}, "rows": [["x" * 999] * 99] * 99}
    log.write(AuditEntry("Write", {"content": "start" + "x" * 10**6 + "end"}, result=result))
    (entry,) = log.entries()
    assert log.path.stat().st_size < 100_000
    assert entry["args"]["content"].startswith("start")
    assert entry["args"]["content"].endswith("end")
    assert "QUJD" not in log.path.read_text()


def test_a_torn_line_costs_no_other_entry(log):
    log.write(AuditEntry("before", {}))
    with log.path.open("a") as file:
        file.write('{"tool":"Ba')
    log.write(AuditEntry("after", {}))
    assert [entry["tool"] for entry in log.entries()] == ["before", "after"]


def test_the_log_is_bounded_and_keeps_the_newest(log, monkeypatch):
    monkeypatch.setattr(audit, "MAX_FILE_BYTES", 2000)
    for number in range(100):
        log.write(AuditEntry(str(number), {}))
    kept = [int(entry["tool"]) for entry in log.entries()]
    assert kept == list(range(kept[0], 100))
    assert 5 < len(kept) < 30


def test_a_log_that_cannot_be_written_does_not_lose_the_result(server):
    (server.settings.workspace_state / "audit.jsonl").mkdir(parents=True)
    assert server.call("get_nanotime")["nanotime"]


def test_the_log_can_be_filtered(stored):
    def tools(**filters):
        return [entry["tool"] for entry in stored.ask("audit", **filters)["entries"]]

    assert tools() == ["Bash", "Read"]
    assert tools(tool="bash") == tools(conversation="c0f") == ["Bash"]
    assert tools(decision="deny") == tools(last=1) == tools(containing=".ENV") == ["Read"]


def test_always_lasts_across_restarts_and_is_kept_outside_the_workspace(server, workspace):
    server.approved("Write", NOTE, headers={"Sayso-Always": "1"})
    assert [path.name for path in workspace.iterdir()] == ["notes.txt"]
    with tool_server(workspace) as restarted:
        assert restarted.post("Write", NOTE).status_code == 200
        assert restarted.post("Write", NOTE | {"file_path": "other"}).status_code == 428


@pytest.mark.needs("bwrap")
def test_a_yes_does_not_hold_once_the_command_would_leave_the_sandbox(server, workspace):
    command = {"command": "echo a > log"}
    ticket = server.post("Bash", command).json()["ticket"]
    (workspace / "log").symlink_to("../elsewhere")
    assert server.post("Bash", command, headers={"Sayso-Ticket": ticket}).status_code == 428
    assert not (workspace.parent / "elsewhere").exists()


def test_a_deny_rule_that_names_no_tool_is_pointed_out(server):
    rules = tuple(Rule("deny", text, "a flag") for text in ("Bahs", "task", "mcp__db", "Web*"))
    notices = server.ask("briefing", Caller(rules=rules), prompt="Hi", first=True)["notices"]
    assert [notice.split()[2] for notice in notices] == ["Bahs"]


def test_the_command_line_shows_the_log_and_removes_a_saved_rule(stored, sayso, monkeypatch):
    monkeypatch.setenv("AGENT_SERVER_URL", stored.url)
    monkeypatch.setenv("AGENT_SERVER_TOKEN", TOKEN)
    entry = json.loads(sayso("audit", "--json", "--tool", "Bash").stdout)
    assert {"tool", "args", "risk", "decision", "rule", "result", "duration_ms"} <= set(entry)

    shown = sayso(input="/audit --last 1\n/permissions --remove 1\n/permissions\n").stdout
    assert "deny      Read(.env)  [built-in: the secrets rule]" in shown
    assert "Removed Edit(./notes.txt)." in shown
    assert "allow  Bash(pytest *)  (saved, number 1)" in shown
    assert stored.post("Write", NOTE).status_code == 428
