import shlex

import pytest

from sayso.ui.cli import parse_arguments, settings_flags


def parsed(line):
    arguments = parse_arguments(shlex.split(line))
    return vars(arguments) | settings_flags(arguments)


@pytest.mark.parametrize(
    ("line", "meaning"),
    [
        ("-p --model X hi", {"prompt": "hi", "model": "X"}),
        ("-m X 'do it' -p", {"prompt": "do it", "model": "X"}),
        ("-p -m X review", {"prompt": "review", "command": None}),
        ("-p -- '--help me'", {"prompt": "--help me"}),
        ("-p '-(2+3)'", {"prompt": " -(2+3)"}),
        ("-p --mode auto", {"prompt": "-"}),
        ("'with no terminal'", {"prompt": "with no terminal"}),
        ("-m trust undo -C a", {"command": "undo", "model": "trust", "folder": "a"}),
        ("--allowedTools Read,Edit undo", {"allow": ["Read", "Edit"], "command": "undo"}),
        (
            "-p --allowed-tools 'Bash(git log, x *), Read Glob' Edit mcp__a__b 'Fix it'",
            {
                "allow": ["Bash(git log, x *)", "Read", "Glob", "Edit", "mcp__a__b"],
                "prompt": "Fix it",
            },
        ),
        ("--disallowed-tools 'Bash (rm *)'", {"deny": ["Bash (rm *)"]}),
        ("--disallowedTools 'Bash(echo :) *)'", {"deny": ["Bash(echo :) *)"]}),
        ("--permission-mode acceptEdits", {"mode": "ask", "allow": ["Edit"]}),
        ("--permission-mode manual", {"mode": "ask"}),
        ("--permission-mode bypassPermissions", {"mode": "full"}),
        ("--dangerously-skip-permissions", {"mode": "full"}),
        ("--max-turns 3 --max-budget-usd=0.5", {"max_steps": "3", "max_cost": "0.5"}),
        ("--tools ''", {"tools": []}),
        ("--tools default", {"tools": None}),
        ("--mcp-config a.json b.json -p hi", {"mcp_config": ["a.json", "b.json"]}),
    ],
)
def test_a_command_line_means_what_it_does_elsewhere(line, meaning):
    found = parsed(line)
    assert {name: found[name] for name in meaning} == meaning


@pytest.mark.parametrize(
    ("line", "complaint"),
    [
        ("-p hi --no-such 3", "no flag --no-such."),
        ("--max-turn=3 -p hi", "Did you mean --max-turns?"),
        ("sesions", "Did you mean sessions?"),
        ("fix the bug", "needs quotes"),
        ("-p fix the bug", "in quotes"),
        ("--permission-mode wild", "acceptEdits"),
        ("--permission-mode plan --mode full", "Give one"),
        ("-p hi --input-format stream-json", "on stdin"),
    ],
)
def test_a_mistake_is_named(line, complaint, capsys):
    with pytest.raises(SystemExit, match="2"):
        parsed(line)
    assert complaint in capsys.readouterr().err
