import json
import os
import subprocess

import pytest
from hypothesis import HealthCheck, given
from hypothesis import settings as hypothesis_settings
from hypothesis import strategies as st

from sayso import Agent
from sayso.gate.gate import Gate
from sayso.policy.policy import Policy
from sayso.protocol import Caller
from sayso.settings import load_settings
from sayso.settings.claude_form import READERS
from sayso.tools import TOOL_REGISTRY
from sayso.workspace.workspace import Workspace
from support.serving import tool_server

PRIVATE = {"file_path": "private/a.txt"}


@pytest.fixture
def effect(workspace, put):
    """What the policy says of a call, under the files as they now are."""
    put("private/a.txt", "words")

    def judge(name, mode="auto", trusted=False, **arguments):
        gate = Gate(TOOL_REGISTRY, Workspace(load_settings(workspace, trust_folder=trusted)))
        tool = TOOL_REGISTRY[name]
        return gate.policy.judge(name, tool, tool.validate(arguments), Caller(mode=mode)).effect

    return judge


@pytest.fixture
def project(put):
    return lambda **document: put(".claude/settings.json", json.dumps(document))


@pytest.mark.parametrize("folder", [".claude", ".sayso", "user"])
@pytest.mark.parametrize("name", ["settings.json", "settings.local.json"])
def test_deny_and_ask_rules_hold_with_no_trust(put, workspace, claude_home, effect, folder, name):
    rules = {"deny": ["Read(./private/**)", "Skill(deploy)"], "ask": ["MultiEdit(*.lock)"]}
    text = json.dumps({"permissions": rules}, indent=1).replace("\n", "\r\n")
    put((claude_home if folder == "user" else workspace / folder) / name, "\ufeff" + text)

    assert effect("Read", "full", **PRIVATE) == effect("Skill", skill="/Deploy") == "deny"
    assert effect("Write", file_path="a.lock", content="") == "ask"
    assert effect("Skill", skill="other") == "allow"
    settings = load_settings(workspace)
    assert not settings.fingerprint and not settings.notices


@pytest.mark.parametrize(
    "rule",
    [
        "Read(./private/**",
        "Read ./private",
        "Read()",
        "Read(priv[ate/*)",
        "Read([z-a])",
        "Read({private,b}/**)",
        7,
    ],
)
def test_a_deny_rule_that_does_not_parse_is_named_and_its_tool_asks(
    project, workspace, effect, rule
):
    project(permissions={"deny": [rule, "Bash(rm *)"]})
    assert repr(rule) in load_settings(workspace).notices[0]
    assert effect("Read", "full", **PRIVATE) == "ask"
    assert effect("Bash", command="rm a") == "deny"
    assert effect("get_nanotime") == ("ask" if rule == 7 else "allow")


@pytest.mark.parametrize(
    "text",
    [
        '{"permissions": {"deny": ["Read(./private/**)",]}}',
        '{"permissions": {"deny": ["Read(./private/**)"], "deny": []}}',
        '{"permissions": [{"deny": ["Read(./private/**)"]}]}',
        '{"permisions": {"deny": ["Read(./private/**)"]}}',
        '{"permissions": {"denied": ["Read(./private/**)"]}}',
        '{"disallowedTools": ["Read"]}',
        "{\0}\0",
    ],
)
def test_a_file_that_seems_to_forbid_and_is_unclear_lets_nothing_through(
    put, workspace, effect, text
):
    put(".claude/settings.json", text)
    assert "settings.json" in load_settings(workspace).notices[0]
    assert effect("Read", "full", **PRIVATE) == "ask"


def test_a_broken_file_that_forbids_nothing_stops_nothing(put, workspace, effect):
    put(".claude/settings.json", '{"permissions": {"allow": ["Edit",], "deny": []}}')
    assert "None of it is used" in load_settings(workspace).notices[0]
    assert effect("Read", **PRIVATE) == "allow"


def test_misplaced_deny_rules_in_toml_ask(put, workspace, effect):
    put(".sayso/config.toml", 'deny = ["Read(private/**)"]')
    assert "permissions.deny" in load_settings(workspace).notices[0]
    assert effect("Read", **PRIVATE) == "ask"


def test_every_key_that_is_not_followed_is_named(project, put, workspace, monkeypatch):
    permissions = {"allow": ["Bash(", "Unsandboxed"], "defaultMode": "bypassPermissions", "odd": 1}
    project(
        statusLine={}, permissions=permissions, sandbox={"network": {"allowLocalBinding": True}}
    )
    put(".env", "SAYSO_MAX_MODE=plan")
    monkeypatch.setenv("SAYSO_DENY", "Bash")

    settings = load_settings(workspace, trust_folder=True)

    names = "statusLine Bash( Unsandboxed bypassPermissions permissions.odd allowLocalBinding"
    for name in (*names.split(), "SAYSO_MAX_MODE", "SAYSO_DENY"):
        assert name in str(settings.notices)
    assert settings.mode == "ask" and not settings.confined_rules
    assert "statusLine" not in str(load_settings(workspace, quiet_keys=["statusLine"]).notices)


@pytest.mark.needs("bwrap")
def test_allow_rules_need_trust_and_never_leave_the_sandbox(project, effect, tmp_path):
    outside = tmp_path / "outside.txt"
    allow = ["Bash(make *)", "Bash(cp *)", "Bash(ssh *)", "Edit(src/**)", f"Edit(/{outside})"]
    project(permissions={"allow": [*allow, "Edit(.claude/settings.json)"]})

    def trusted(name, **arguments):
        return effect(name, "ask", True, **arguments)

    assert effect("Bash", "ask", command="make test") == "ask"
    assert trusted("Bash", command="make test") == "allow"
    assert trusted("Write", file_path="src/a", content="") == "allow"
    assert trusted("Bash", command="make", outside_sandbox=True) == "ask"
    assert trusted("Bash", command="ssh host") == trusted("Bash", command="cp a ~/a") == "ask"
    for path in (outside, ".claude/settings.json"):
        assert trusted("Write", file_path=str(path), content="") != "allow"


@pytest.mark.needs("bwrap")
def test_the_sandboxs_limits_and_the_modes_are_obeyed(project, workspace, effect):
    sandbox = {
        "allowUnsandboxedCommands": False,
        "filesystem": {"denyRead": ["./private"], "denyWrite": ["./vendor"]},
        "network": {"deniedDomains": ["*.example.com"]},
    }
    permissions = {"defaultMode": "plan", "disableBypassPermissionsMode": "disable"}
    project(sandbox=sandbox, permissions=permissions)

    assert load_settings(workspace).mode == "plan"
    assert load_settings(workspace, mode="full").mode == "auto"
    assert effect("WebFetch", "full", url="http://b.example") == "ask"
    assert effect("Bash", command="make", outside_sandbox=True) == "deny"
    assert effect("Read", **PRIVATE) == effect("Write", file_path="vendor/a", content="") == "deny"
    assert effect("WebFetch", url="http://a.example.com") == "deny"


def test_a_dotenv_that_is_a_pipe_is_named_and_not_opened(workspace):
    os.mkfifo(workspace / ".env")
    assert ".env is a pipe" in load_settings(workspace).notices[0]


@pytest.mark.parametrize(
    "rule",
    [
        *("Bash(rm\xa0*)", 'Bash("rm a")', "Bash(rm:* -f)", "Bash(run_in_background:true)"),
        *('Read("private/**")', "Read($HOME/x)", "Read(private\\a1.txt)"),
    ],
)
def test_a_rule_that_could_never_match_is_not_taken_on_trust(workspace, rule):
    settings = load_settings(workspace, deny=[rule])
    assert settings.ask == (rule[:4],) and "not understood" in settings.notices[0]


def test_a_repositorys_limits_hold_in_its_subfolder(put, workspace, effect):
    put("../.git/HEAD", "")
    deny = [f"Read(./{workspace.name}/private/**)", "Edit(*.lock)", "Edit(./a.txt)"]
    put("../.claude/settings.json", json.dumps({"permissions": {"deny": deny, "allow": ["Bash"]}}))

    assert effect("Read", **PRIVATE) == effect("Write", file_path="b.lock", content="") == "deny"
    assert effect("Write", file_path="a.txt", content="") == "allow"
    settings = load_settings(workspace)
    assert "permissions.allow" in settings.notices[0] and not settings.fingerprint


@pytest.mark.slow
def test_a_python_program_is_told_too(project, workspace, caplog):
    project(theme="dark", permissions={"allow": ["Edit"]})
    Agent(workspace=workspace).close()
    assert "theme" in caplog.text and "not trusted" in caplog.text


@pytest.mark.needs("bwrap")
def test_env_reaches_sandboxed_commands_and_nothing_else(project, workspace, tmp_path):
    variables = {"STAGE": "it's $HOME", "PATH": "/none", "OPENAI_BASE_URL": "http://127.0.0.1:1"}
    hook = {"PreToolUse": [{"hooks": [{"command": 'echo "[$STAGE]" > seen'}]}]}
    project(env=variables | {"ANTHROPIC_API_KEY": "made-up", "PORT": 80}, hooks=hook)
    echo = {"command": 'echo "$STAGE,$PORT,$ANTHROPIC_API_KEY"'}

    with tool_server(workspace) as untrusted, tool_server(workspace, trust_folder=True) as server:
        assert untrusted.call("Bash", echo)["stdout"] == ",,\n"
        assert server.call("Bash", echo)["stdout"] == "it's $HOME,80,\n"
        assert server.call("Bash", echo, mode="full")["stdout"] == ",,\n"

    assert (workspace / "seen").read_text() == "[]\n" and not server.settings.given("openai_url")
    assert "env.ANTHROPIC_API_KEY" in server.settings.notices[0]


@pytest.mark.needs("bwrap")
def test_added_folders_need_trust_and_hosts_can_only_be_denied(project, effect, tmp_path):
    (tmp_path / "docs").mkdir()
    network = {"allowedDomains": ["*.a.example"], "deniedDomains": ["no.a.example"]}
    project(permissions={"additionalDirectories": ["../docs"]}, sandbox={"network": network})

    def effects(trusted):
        write = effect("Write", trusted=trusted, file_path="../docs/a", content="")
        hosts = ("yes.a.example", "no.a.example")
        return [write, *(effect("Bash", trusted=trusted, command="make", hosts=[h]) for h in hosts)]

    assert effects(trusted=True) == ["allow", "ask", "deny"]
    assert effects(trusted=False) == ["ask", "ask", "deny"]


KEYS = st.sampled_from(["hooks", "matcher", "command", "args", "if", "PreToolUse", "serverName"])
LEAVES = st.sampled_from([None, 1, True, "", "Bash(", "WebFetch(domain:a..b)", "plan", "a\0"])
VALUES = st.recursive(
    LEAVES, lambda inner: st.lists(inner) | st.dictionaries(KEYS, inner), max_leaves=6
)


@given(st.sampled_from(sorted(READERS)), VALUES)
@hypothesis_settings(max_examples=60, suppress_health_check=list(HealthCheck))
def test_no_value_under_any_key_stops_sayso(project, workspace, key, value):
    for part in reversed(key.split(".")):
        value = {part: value}
    project(**value)
    policy = Workspace(load_settings(workspace, trust_folder=True)).part(Policy)
    assert all(rule.source for rule in policy.rules(Caller()))


@pytest.mark.slow
@pytest.mark.needs("bwrap")
def test_git_commits_under_an_env_with_its_own_path(project, workspace):
    subprocess.run(["git", "init", "-q", workspace], check=True)
    who = {
        f"GIT_{role}_{part}": "a" for role in ("AUTHOR", "COMMITTER") for part in ("NAME", "EMAIL")
    }
    project(env=who | {"PATH": os.defpath})
    with tool_server(workspace, trust_folder=True) as server:
        server.call("Bash", {"command": "git commit -q --allow-empty -m first"})
    assert subprocess.check_output(["git", "log", "--format=%an %s"], cwd=workspace) == b"a first\n"


def test_manual_mode_is_ask(project, workspace, home):
    (home / "config.toml").write_text('mode = "auto"')
    project(permissions={"defaultMode": "manual"})
    settings = load_settings(workspace, trust_folder=True)
    assert (settings.mode, settings.notices) == ("ask", ())
