import shlex
import subprocess

import pytest
from hypothesis import example, given, settings
from hypothesis import strategies as st

from sayso.extensions.arguments import Arguments, UnsafeArgument
from sayso.protocol import Caller, Rule
from sayso.settings import load_settings
from sayso.settings.trust import remember
from support.serving import tool_server

WRITE = {"file_path": "a.txt", "content": ""}


def expanded(server, prompt, **caller):
    briefing = server.ask("briefing", Caller("c", "t", **caller), prompt=prompt, first=False)
    text = "".join(part["text"] for part in briefing["context"] if part["label"] == "skill")
    return text.partition("\n\n")[2], briefing["notices"]


@pytest.mark.parametrize(
    ("template", "typed", "text"),
    [
        ("Fix $ARGUMENTS for $5.00", "it's $1", "Fix it's $1 for $5.00"),
        ("$2 then $1, $ARGUMENTS[0], $3", 'a "b c"', "b c then a, a, $3"),
        ("$0 then $1", "a b", "a then b"),
        ("---\narguments: [issue, branch]\n---\n$issue on $branch, $HOME", "7 b", "7 on b, $HOME"),
        ("No placeholder.", "12", "No placeholder.\n\nARGUMENTS: 12"),
        ("Say $ARGUMENTS", "!`touch x`", "Say !`touch x`"),
    ],
)
def test_arguments_take_their_places(put, server, template, typed, text):
    put(".claude/commands/ticket.md", template)
    assert expanded(server, f"/ticket {typed}") == (text, [])


def test_commands_are_found_by_folder_and_the_nearest_wins(put, home, claude_home, server):
    put(".claude/commands/git/Sync.md", "---\ndescription: Sync it\nargument-hint: [to]\n---\nsync")
    put(".sayso/commands/a.md", "project")
    put(claude_home / "commands/a.md", "user")
    put(claude_home / "commands/b.md", "claude's, with @notes.txt")
    put(home / "commands/c.md", "---\nmodel: haiku\n---\nours")
    put("notes.txt", "my notes")

    assert server.ask("skills")["git:sync"] == "[to] Sync it"
    texts = [expanded(server, name)[0] for name in ("/git:sync", "/sync", "/project:a")]
    assert texts == ["sync", "sync", "project"] and "my notes" in expanded(server, "/b")[0]
    text, [notice] = expanded(server, "/c")
    assert text == "ours" and notice.endswith("c.md: model.")


@pytest.mark.needs("bwrap")
def test_a_shell_line_is_a_gated_call(put, workspace, server):
    put(".claude/commands/s.md", 'A: !`echo "$ARGUMENTS"` B: !`touch made` C: !`cat .env`')
    put(".env", "A=1")

    text, notices = expanded(server, "/s $(touch x); touch y")

    assert text.startswith("A: $(touch x); touch y B: [`touch made` did not run: it needs approval")
    assert "is secret" in notices[1] and not {"x", "y", "made"} & {
        p.name for p in workspace.iterdir()
    }
    assert [entry["decision"] for entry in server.ask("audit")["entries"]] == [
        "allow",
        "ask",
        "deny",
    ]


@settings(max_examples=30)
@given(st.text("a '\"$`\\;()\n*!", min_size=1), st.sampled_from(["$1", '"$1"', "'$1'", '""$1']))
@example("$(echo a)", '"$(echo $1)"')
def test_any_argument_reaches_the_program_as_it_was_typed(word, placeholder):
    try:
        line = Arguments("", shlex.quote(word), [], {}).in_shell(f"printf %s {placeholder}")
    except UnsafeArgument:
        assert "$(" in placeholder
    else:
        assert subprocess.check_output(["bash", "-c", line], text=True) == word


def test_allowed_tools_need_trust_and_last_one_turn(put, workspace, server):
    command = put(".claude/commands/w.md", "---\nallowed-tools: Write\n---\nWrite it.")

    def status(running, turn="t", **caller):
        expanded(running, "/w", **caller)
        return running.post("Write", WRITE, conversation="c", turn=turn).status_code

    assert status(server) == 428 and "sayso trust" in expanded(server, "/w")[1][0]
    remember(load_settings(workspace))
    with tool_server(workspace) as trusted:
        assert status(trusted, context="a sub-agent") == 428
        assert status(trusted, "the next") == 428 and status(trusted) == 200
    with tool_server(workspace, max_mode="ask") as capped:
        assert status(capped) == 428
    command.write_text("---\nallowed-tools: Write, Bash\n---\nWrite it.")
    assert not load_settings(workspace).trusted


def test_what_a_skill_forbids_holds_with_no_trust(put, server):
    put(".claude/skills/look/SKILL.md", "---\ndisallowed-tools: Edit\n---\nLook.")
    server.call("Skill", {"skill": "look"}, conversation="c", turn="t")
    assert server.post("Write", WRITE, conversation="c", turn="t", mode="full").status_code == 403

    headers = Caller(rules=(Rule("deny", "SlashCommand(/look:*)", "the test"),)).to_headers()
    body = {"prompt": "/look", "first": False}
    assert "denied" in server.http.post("/workspace/briefing", json=body, headers=headers).text


def test_a_project_cannot_bring_back_what_the_users_settings_turn_off(put, workspace, claude_home):
    mine = '{"skillOverrides": {"a": "off"}, "disableSkillShellExecution": true}'
    put(claude_home / "settings.json", mine)
    put(".claude/settings.json", mine.replace("off", "name-only").replace("true", "false"))
    put(".claude/skills/a/SKILL.md", "A.")
    put(".claude/commands/b.md", "!`echo ran`")
    with tool_server(workspace) as server:
        assert list(server.ask("skills")) == ["b"] and "did not run" in expanded(server, "/b")[0]
