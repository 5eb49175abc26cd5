from pathlib import Path

import pytest

import sayso
from sayso.protocol import MODES, Caller, Refusal, Rule, UsageError
from sayso.settings import load_settings
from sayso.workspace.tool import Tool

MALFORMED = [
    *("Bash(rm *", "Bash()", "Read Edit", "Bash(ls),Bash(rm *)", "Bsh(rm *)", "Read(!a)"),
    *("WebFetch(example.com)", "WebFetch(domain:https://example.com)"),
]


def effects(verdict_in):
    return [verdict_in(mode).effect for mode in MODES]


def test_each_mode_treats_each_risk_as_documented(judge):
    def of(name, **arguments):
        return effects(lambda mode: judge.call(name, arguments, mode))

    assert of("Read", file_path="a") == ["allow"] * 4
    assert of("get_weather", city="Oslo") == ["allow"] * 4
    assert of("Write", file_path="a", content="") == ["deny", "ask", "allow", "allow"]
    assert of("remember", note="a") == ["deny", "ask", "allow", "allow"]
    assert of("Bash", command="make") == ["allow", "ask", "allow", "allow"]
    assert of("WebFetch", url="https://example.com") == ["ask", "ask", "ask", "allow"]
    assert not judge.call("remember", {"note": "a"}, "auto").writes


def test_deny_wins_then_ask_then_allow(judge):
    rule = ["Edit(a)"]
    assert judge.write("a", "full", deny=rule, ask=rule, allow=rule).effect == "deny"
    asked = judge.write("a", "full", ask=rule, allow=rule)
    assert (asked.effect, asked.always) == ("ask", ())
    assert judge.write("a", allow=rule).effect == "allow"
    assert judge.write("a", "plan", allow=rule).effect == "deny"
    assert judge.call("get_nanotime", {}, deny=["GET_NANOTIME"]).effect == "deny"


@pytest.mark.parametrize(
    ("pattern", "covered", "not_covered"),
    [
        ("src/**", "src/a/b.py", "lib/src/b.py"),
        ("*.md", "docs/a.md", "a.mdx"),
        ("/a.md", "a.md", "docs/a.md"),
        ("./a.md", "a.md", "docs/a.md"),
        ("build/", "x/build/a", "builder/a"),
        ("**", "a/b", "../a"),
    ],
)
def test_path_patterns_are_gitignore_style(judge, pattern, covered, not_covered):
    assert judge.write(covered, allow=[f"Edit({pattern})"]).effect == "allow"
    assert judge.write(not_covered, allow=[f"Edit({pattern})"]).effect != "allow"
    assert judge.read(covered, deny=[f"read({pattern})"]).effect == "deny"


@pytest.mark.parametrize("name", ["a b.txt", "app/[id]/*.tsx", "#1", "!x", "a (1), b(2).txt", "x "])
def test_always_allows_that_one_file_whatever_its_name(make_judge, tmp_path, name):
    (folder := tmp_path / "odd [1]*").mkdir()
    judge = make_judge(folder)
    always = judge.write(name).always
    assert judge.write(name, allow=always).effect == "allow"
    assert judge.write("app/i/b.tsx", allow=always).effect == "ask"


def test_a_read_rule_binds_searches_edits_and_links(judge, workspace):
    (workspace / "link").symlink_to("private/a")
    deny = ["Read(private/**)"]
    assert judge.read("link", deny=deny).effect == "deny"
    assert judge.write("private/a", "auto", deny=deny).effect == "deny"
    assert judge.call("Grep", {"pattern": "x", "path": "private"}, deny=deny).effect == "deny"
    assert judge.call("Glob", {"pattern": "*"}, deny=deny).effect == "allow"
    may_read = judge.policy.read_filter(Caller(rules=(Rule("ask", deny[0], "the test"),)))
    assert [may_read(workspace / n) for n in ("private/a", ".env", "a")] == [False, False, True]


def test_a_path_is_judged_by_where_it_really_leads(judge, workspace, tmp_path):
    (workspace / "door").symlink_to(tmp_path)
    for mode in ("ask", "auto"):
        for path in ("door/a", "../a", tmp_path / "a", f"{workspace}-twin/a"):
            verdict = judge.write(path, mode, allow=["Edit", "Edit(door/**)", "Edit(**)"])
            assert verdict.effect == "ask"
            assert "outside the workspace" in verdict.reason
    assert judge.read("/run/a", "full", allow=["Read"]).effect == "deny"
    assert judge.read("door/a", allow=[f"Read(/{tmp_path}/**)"]).effect == "allow"
    assert judge.write("door/a", "auto", allow=[f"Read(/{tmp_path}/**)"]).effect == "ask"
    assert judge.write("door/a", allow=["Edit(../a)"]).effect == "allow"


@pytest.mark.parametrize("path", ["a\0b", "\ud800", "a/" * 5000], ids=["nul", "odd", "long"])
def test_what_cannot_be_a_path_is_a_clear_error(judge, path):
    with pytest.raises(Refusal) as refused:
        judge.read(path)
    assert refused.value.status == 400


@pytest.mark.parametrize(
    "path", [".sayso/config.toml", ".mcp.json", ".git/hooks/pre-commit", "sub/.GIT/config"]
)
def test_configuration_asks_even_when_edits_are_allowed(judge, path):
    for mode in MODES[1:]:
        verdict = judge.write(path, mode, allow=["Edit", "Edit(**)", "Write"])
        assert verdict.effect == "ask"
        assert judge.write(path, mode, allow=verdict.always).effect == "allow"
    assert judge.write(".github/ci.yml", "auto").effect == "allow"


def test_the_running_code_asks_even_when_edits_are_allowed(make_judge):
    tools = Path(sayso.__file__).with_name("tools.py").resolve()
    verdict = make_judge(tools.parent).write(tools, "auto")
    assert (verdict.effect, "running code" in verdict.reason) == ("ask", True)


def test_a_callers_rules_cannot_lift_the_ceiling(make_judge, tmp_path):
    everything = ["Edit", "Bash", "Unsandboxed", "Read(//run/**)"]
    assert make_judge(max_mode="ask").write("a", "full", allow=everything).effect == "ask"
    judge = make_judge(max_mode="auto", allow=["Bash(git commit *)"])
    assert judge.write("a", "ask", allow=everything).effect == "allow"
    assert judge.bash("make", "full", allow=everything).sandbox_level == "workspace"
    assert judge.bash("git push", "full", allow=everything).effect == "ask"
    assert judge.read("/run/a", allow=everything).effect == "deny"
    assert judge.bash("git commit").effect == "allow"


def test_a_domain_rule_covers_that_host_in_any_tool(judge):
    def effect(url, name="WebFetch"):
        return judge.call(name, {"url": url}, allow=["WebFetch(domain:Example.com)"]).effect

    assert effect("https://EXAMPLE.com.:8443/a") == effect("example.com", "open_page") == "allow"
    assert effect("https://example.com.test/") == effect("https://example.com@a.test/") == "ask"
    with pytest.raises(Refusal):
        effect("https://a.test\\@example.com/")
    for url in ("http://[::1]:80/", "https://bücher.test/"):
        always = judge.call("WebFetch", {"url": url}).always
        assert judge.call("WebFetch", {"url": url}, allow=always).effect == "allow"


def test_an_mcp_rule_names_a_server_or_one_tool(judge):
    def effect(rule):
        tool = Tool(lambda: {}, "execute")
        return judge.call("mcp__db__query", {}, "auto", tool=tool, allow=[rule]).effect

    assert {effect(r) for r in ("mcp__db", "mcp__db__*", "mcp__db__query")} == {"allow"}
    assert {effect(r) for r in ("mcp__d", "mcp__db__drop", "Bash")} == {"ask"}


@pytest.mark.parametrize("rule", MALFORMED)
def test_a_malformed_rule_is_an_error_wherever_it_comes_from(judge, workspace, rule):
    with pytest.raises(UsageError, match="--disallowedTools"):
        load_settings(workspace, deny=[rule])
    with pytest.raises(Refusal, match="from the test"):
        judge.read("a", deny=[rule])


def test_a_verdict_says_what_kind_of_thing_decided(make_judge):
    judge = make_judge()
    assert judge.write("a").decided_by == judge.bash("ls").decided_by == "mode"
    assert judge.write("a", "plan").decided_by == judge.bash("make").decided_by == "mode"
    assert judge.bash("make", allow=["Bash(make)"]).decided_by == "rule"
    assert judge.read("a", deny=["Read"]).decided_by == "rule"
    assert judge.read(".env").decided_by == judge.write(".git/config").decided_by == "guard"
    assert judge.bash("$tool").decided_by == "guard"
    assert make_judge(max_mode="ask").write("a", allow=["Edit"]).decided_by == "ceiling"
