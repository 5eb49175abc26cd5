"""What commands and file tools reach besides the workspace, and what they still do not."""

import os
import tempfile

import pytest

from sayso.protocol import UsageError
from sayso.sandbox.stand_ins import NOTE
from sayso.settings import load_settings
from support.serving import tool_server
from support.shell import make_repository, shell_in

pytestmark = pytest.mark.needs("bwrap")


def run(server, command, **options):
    return server.call("Bash", {"command": command}, **options)


def read(server, path, **options):
    return server.post("Read", {"file_path": str(path)}, **options)


def write(server, path, content="x", **options):
    return server.post("Write", {"file_path": str(path), "content": content}, **options)


@pytest.mark.slow
def test_read_finds_the_source_that_a_command_downloaded(workspace, tmp_path, monkeypatch):
    users = tmp_path / "cargo"
    users.mkdir()
    monkeypatch.setenv("CARGO_HOME", str(users))
    monkeypatch.setenv("GOPATH", str(tmp_path / "none"))
    monkeypatch.setenv("PATH", str(tmp_path / "bin"), prepend=":")  # so commands see tmp_path
    fill = "mkdir -p $d/lib; cd $d/lib; echo fn > a.rs; ln -s /proc/1/environ link; pwd"
    with tool_server(workspace) as server:
        result = run(server, f"for d in $CARGO_HOME $GOPATH; do {fill}; done")
        overlaid, moved = result["stdout"].split()
        for folder in (overlaid, moved):
            assert r"1\tfn" in read(server, f"{folder}/a.rs").text
            assert "a.rs" in str(server.call("Grep", {"pattern": "fn", "path": folder}))
            assert read(server, f"{folder}/link").status_code == 403
            assert write(server, f"{folder}/a.rs", mode="auto").status_code == 428
            assert r"1\tfn" not in read(server, f"{folder}/a.rs", mode="plan").text
        assert read(server, f"{moved}/../../../../audit.jsonl").status_code == 403
    assert not any(users.iterdir())


@pytest.mark.slow
def test_commands_and_file_tools_share_a_tmp_that_lasts_for_the_conversation(workspace):
    ours = {"conversation": "a", "mode": "auto"}
    with tool_server(workspace, wait=True) as server:
        run(server, "echo plum > /tmp/x.log; ln -s /tmp/x.log link", **ours)
        assert "plum" in read(server, "/tmp/x.log", **ours).text
        assert "plum" in read(server, "link", **ours).text
        written = write(server, "/tmp/t.sh", "echo pear", **ours).json()["result"]
        assert written["file_path"] == "/tmp/t.sh"
        found = server.call("Glob", {"pattern": "*.log", "path": "/tmp"}, **ours)
        assert found["files"] == ["/tmp/x.log"]
        assert "plum" not in read(server, "/tmp/x.log", conversation="b").text
        (real,) = server.settings.workspace_state.glob("tmp/*/x.log")
        assert read(server, real, conversation="b", allow=["Read(//**)"]).status_code == 403
    with tool_server(workspace) as resumed:
        assert run(resumed, "sh /tmp/t.sh", **ours)["stdout"] == "pear\n"


@pytest.mark.slow
def test_read_sees_what_cat_sees_and_a_write_there_asks(server, put):
    sibling = put("../lib/a.py", "plum")
    assert "plum" in read(server, sibling).text and read(server, "/etc/passwd").status_code == 200
    assert write(server, sibling, mode="auto").status_code == 428
    assert write(server, sibling, mode="full").status_code == 200


def test_file_tools_never_see_this_machines_tmp_or_a_process(server, put):
    with tempfile.NamedTemporaryFile("w", dir="/tmp") as file:
        print("plum", file=file, flush=True)
        run(server, f"ln -s {file.name} out; ln -s /proc/{os.getpid()}/environ /tmp/environ")
        for path in (file.name, "out", f"/etc/../{file.name}", f"/proc/self/root{file.name}"):
            assert "plum" not in read(server, path).text
        assert "plum" in read(server, file.name, allow=[f"Read(/{file.name})"]).text
        mentioned = server.ask("briefing", prompt=f"@{file.name}", first=False)
        assert "plum" in str(mentioned)
    beside = put("../Desktop/note.txt", "pear")
    assert "pear" in str(server.ask("briefing", prompt=f"@{beside}", first=False))
    for path in ("/tmp/environ", "/proc/self/environ"):
        assert read(server, path, mode="full" if "proc" in path else "auto").status_code == 403
    assert read(server, "/proc/self/environ", allow=["Read(//proc/**)"]).status_code == 403
    assert read(server, "/dev/zero").status_code == read(server, "/run/x").status_code == 403


@pytest.mark.slow
def test_an_added_folder_has_the_workspaces_rules_secrets_and_guards(workspace, put, tmp_path):
    make_repository(tmp_path / "lib", {"a.py": "1", "private/b": "2"})
    put("../lib/.env", "T=plum7")
    with tool_server(workspace, add_dirs=["../lib"]) as server:
        assert write(server, "../lib/b.py", mode="auto").status_code == 200
        result = run(server, "cd ../lib; echo 2 > a.py; grep -r T= .; rm -rf .git")
        assert "plum7" not in str(result) and (tmp_path / "lib/.git/HEAD").exists()
        assert (tmp_path / "lib/a.py").read_text() == "2\n"
        assert read(server, "../lib/.env").status_code == 403
        assert read(server, "../lib/private/b", deny=["Read(private/**)"]).status_code == 403
        assert write(server, "../lib/.git/config", mode="auto").status_code == 428
        assert write(server, "../other/a", mode="auto").status_code == 428


@pytest.mark.slow
def test_a_folder_can_be_added_while_the_server_runs_but_not_past_a_ceiling(server, put, workspace):
    put("../lib/a", "")
    server.ask("add_folder", path="../lib")
    assert run(server, "touch ../lib/b")["exit_code"] == 0
    assert server.http.post("/workspace/add_folder", json={"path": "nowhere"}).status_code == 400
    with tool_server(workspace, max_mode="auto") as capped:
        assert capped.http.post("/workspace/add_folder", json={"path": "../lib"}).status_code == 403


@pytest.mark.parametrize(
    "flags", [{"add_dirs": ["nowhere"]}, {"add_dirs": ["/"]}, {"pass_env": ["OPENAI_API_KEY"]}]
)
def test_a_flag_that_cannot_be_obeyed_is_an_error(workspace, flags):
    with pytest.raises(UsageError, match="names"):
        load_settings(workspace, **flags)


def test_a_folder_cannot_widen_its_own_sandbox_unasked(workspace, put):
    put(".sayso/config.toml", 'add_dirs = [".."]\n[sandbox]\nenv = ["*"]\nwritable = [".."]')
    settings = load_settings(workspace)
    assert settings.add_dirs == settings.pass_env == settings.writable == ()


def test_a_passed_variable_reaches_the_command_and_not_the_model(workspace, put, monkeypatch):
    put(".env", "DB_PASSWORD=swordfish\nDB_PORT=5433\nOTHER_TOKEN=x1\nOPENAI_API_KEY=k-1234567")
    monkeypatch.setenv("CI_TOKEN", "pear-9-tree")
    show = 'echo "$DB_PASSWORD ${#DB_PASSWORD} $DB_PORT ${#CI_TOKEN} ${#OPENAI_API_KEY}"'
    with tool_server(workspace, pass_env=["DB_*", "CI_TOKEN", "OPEN*"]) as server:
        assert run(server, show)["stdout"] == "[redacted:DB_PASSWORD] 9 5433 11 0\n"
        assert run(server, show, mode="plan")["stdout"] == " 0  0 0\n"
        assert "--pass-env OTHER_TOKEN" in run(server, 'set -u; echo "$OTHER_TOKEN"')["sandbox"]


def test_a_passed_variable_with_no_value_is_named_once(workspace, put):
    put(".env", "DB_PASSWORD=swordfish")
    with tool_server(workspace, pass_env=["DB_*", "DB_PASWORD"]) as server:
        first, second = (run(server, "true", call=call, conversation="c") for call in "12")
    assert "DB_PASWORD cannot be passed" in str(first) and "DB_*" not in str(first)
    assert "DB_PASWORD" not in str(second)


@pytest.mark.needs("curl")
async def test_a_silent_curl_is_told_that_the_sandbox_has_its_own_localhost(sandboxed):
    assert "Network(localhost:4567)" in (await sandboxed.run("curl -s localhost:4567"))["sandbox"]
    assert "sandbox" not in await sandboxed.run("exit 7")


async def test_a_hidden_file_looks_ordinary_and_reading_it_is_told(sandboxed, put, workspace):
    put(".env", "T=plum7")
    put("api/.env.example", "T=example")
    assert "sandbox" not in await sandboxed.run("test -f .env && stat .env")
    copied = await sandboxed.run("cp -r . /tmp/copy && cat /tmp/copy/.env")
    assert (copied["stdout"], copied["exit_code"]) == (NOTE, 0)
    assert ".env" in copied["sandbox"] and "--pass-env" in copied["sandbox"]
    assert "sandbox" not in await sandboxed.run("cat .env")
    assert "sandbox" in await sandboxed.run("cat .env; ls missing")
    await sandboxed.ok("cp api/.env.example api/.env")
    assert await sandboxed.ok("cat api/.env") == "T=example"


@pytest.mark.slow
async def test_npm_finds_its_registry_and_not_its_token(workspace, put, tmp_path, monkeypatch):
    monkeypatch.setenv("HOME", str(tmp_path / "me"))
    put("../me/.npmrc", "registry=https://npm.test/\n//npm.test/:_authToken=plum7\n_auth=cGx1bQ\n")
    async with shell_in(workspace) as shell:
        assert await shell.ok("cat ~/.npmrc") == NOTE + "registry=https://npm.test/\n"


@pytest.mark.slow
async def test_caches_last_for_one_workspace_and_never_reach_the_users(
    workspace, put, tmp_path, monkeypatch
):
    monkeypatch.setenv("HOME", str(tmp_path / "me"))
    for name in ("XDG_CACHE_HOME", "npm_config_cache"):
        monkeypatch.delenv(name, raising=False)
    warm, other = put("../me/.cache/warm", "mine"), put("../other/a", "").parent
    caches = 'c=${XDG_CACHE_HOME:-~/.cache}; n=${npm_config_cache:-~/.npm}; mkdir -p "$c" "$n"; '
    async with shell_in(workspace) as shell:
        await shell.ok(caches + "echo 1 > $c/warm; echo 2 > $n/new")
    async with shell_in(workspace) as again, shell_in(other) as elsewhere:
        assert await again.ok(caches + "cat $c/warm $n/new") == "1\n2\n"
        async with shell_in(workspace) as beside:
            assert await beside.ok(caches + "cat $c/warm") == "1\n"
        await elsewhere.ok(caches + "! grep -s 1 $c/warm && ! test -e $n/new")
    assert warm.read_text() == "mine" and os.listdir(tmp_path / "me") == [".cache"]


def test_in_plan_mode_any_command_runs_and_nothing_is_kept(server, workspace, put):
    make_repository(workspace, {"a": "1\n"})
    put(".env", "T=plum7")
    line = "echo 2 > a; cat a; grep -r T= .; touch /tmp/b ~/.cache/sayso-plan; rm -rf .git"
    result = run(server, line, mode="plan")
    assert result["stdout"] == "2\n" or "change nothing" in result["sandbox"]  # with no overlays
    assert (workspace / "a").read_text() == "1\n" and (workspace / ".git/HEAD").exists()
    assert run(server, "ls /tmp/b || ls ~/.cache/sayso-plan")["exit_code"]
    assert run(server, "git log -S'class NoneOf'", mode="plan")["exit_code"] == 0
    assert server.post("Bash", {"command": "git commit -m a"}, mode="plan").status_code == 403


@pytest.mark.slow
@pytest.mark.parametrize("ceiling", ["plan", "ask"])
def test_under_a_low_ceiling_plan_mode_still_refuses(workspace, ceiling):
    with tool_server(workspace, max_mode=ceiling) as server:
        assert server.post("Bash", {"command": "make"}, mode="plan").status_code == 403


@pytest.mark.slow
async def test_a_daemon_is_kept_in_the_background_and_else_its_end_is_told(sandboxed):
    daemon = "setsid -f sleep 99 >/dev/null 2>&1"
    assert "run_in_background" in (await sandboxed.run(daemon))["sandbox"]
    started = await sandboxed.run(daemon, run_in_background=True)
    assert (await sandboxed.jobs(id=started["id"], wait=0.3))["running"]
