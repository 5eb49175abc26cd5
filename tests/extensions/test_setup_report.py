import json

from sayso.ui.commands.setup_report import setup_lines
from support.serving import tool_server


def test_doctor_lists_what_is_in_use_and_why_the_rest_is_not(put, workspace, claude_home):
    mine = {"permissions": {"deny": ["Bash(sudo *)", "WebSearch"]}, "statusLine": {}}
    put(claude_home / "settings.json", json.dumps(mine))
    theirs = {
        "permissions": {"allow": ["Edit"]},
        "hooks": {"Stop": [{"hooks": [{"command": "a"}]}]},
    }
    put(".claude/settings.json", json.dumps(theirs))
    put(".claude/commands/review.md", "Review it.")
    put(claude_home / "commands/review.md", "Mine.")
    put(".claude/agents/tester.md", "---\nmodel: opus\n---\nTest.")
    put("CLAUDE.md", "Be brief.")

    with tool_server(workspace) as server:
        report = "\n".join(" ".join(line) for line in setup_lines(server.ask("setup")["items"]))

    for said in (
        "ok rules 1 of 3 in use",
        "Not used: WebSearch",
        "warn hooks Not used: Stop hook `a`",
        "The folder is not trusted",
        "ok guidance 1 of 1 in use: CLAUDE.md",
        "type /project:review",
        "has the same name, and wins",
        "Used in part: tester. These fields are ignored: model",
        "Not used: statusLine",
    ):
        assert said in report
