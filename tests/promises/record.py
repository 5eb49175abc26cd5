"""Has the installed sayso write a fixture: a state folder, its workspace, and what it offers.

Run it at each release, from tests/, where the path below is free (as in a container):

python -m promises.record /home/you fixtures/release-N
"""

import json
import os
import re
import shutil
import sys
from pathlib import Path

import httpx
from promises.outside import ModelService, call, json_lines, run, served

PROJECT = {
    "AGENTS.md": "Prices are in cents.\n",
    "prices.txt": "tea 250\n",
    "old.txt": "no longer needed\n",
    ".sayso/config.toml": '[permissions]\nallow = ["Edit(trusted.txt)"]\n',
    ".sayso/tools/till.py": "from sayso import tool\n\n\n@tool\ndef double(cents: int) -> int:\n"
    '    """Double a price."""\n    return cents * 2\n',
}
PLAN = "1. Add cake\n   files: prices.txt\n   risk: low\n   check: none\n2. Add pie\n   risk: low"


def write_state(project, model):
    from sayso import Agent

    run(project, "trust")
    model.script(
        call("Task", description="Look", prompt="Find the price of tea"),
        call("Read", file_path="prices.txt"),
        "Tea is 250.",
        call("Write", file_path="menu.txt", content="tea\n"),
        "The menu has tea.",
    )
    with Agent(workspace=project, mode="ask", approve=lambda asked: True) as agent:
        agent.chat("Write the menu")
    model.script("Summary: the menu lists tea, which costs 250.")
    run(project, "-c", input="/compact\n")
    model.script(call("Bash", command="echo coffee 300 >> prices.txt; rm old.txt"), "Added.")
    run(project, "-c", "--mode", "auto", "-p", "Add coffee")

    model.script(call("Write", file_path="drafts/sign.txt", content="open\n"), "The sign is up.")
    run(project, "--mode", "auto", "-p", "Make a sign")
    run(project, "undo")

    model.script(PLAN)
    run(project, "plan", "Sell baked goods")
    run(project, "remember", "The shop shuts on Mondays")
    token = run(project, "token").strip()
    with served(project) as url:
        http = httpx.Client(base_url=url, headers={"Authorization": f"Bearer {token}"})
        phrase = {"language": "Italian", "english": "cat", "translation": "gatto"}
        http.post("/tools/add_phrase", json=phrase).raise_for_status()
        command = {"command": "mkdir -p ."}
        ticket = http.post("/tools/Bash", json=command).json()["ticket"]
        always = {"Sayso-Ticket": ticket, "Sayso-Always": "true"}
        http.post("/tools/Bash", json=command, headers=always).raise_for_status()
    stored = project.with_name("state") / "token.json"  # so that nobody takes it for a real one
    stored.write_text(stored.read_text().replace(token, "made-up-token"))


def command_line():
    """Each shell command's flags and positional words, with a value that each takes."""
    from sayso.ui.cli import build_parser

    def forms(parser):
        needed, optional = [], []
        for action in parser._actions:
            if action.dest in ("help", "version", "command", "which"):  # which follows an action
                continue
            values = [[str(choice)] for choice in action.choices or ["1"]]
            values = [[]] if action.nargs == 0 else values + [[]] * (action.nargs == "?")
            flags = [[flag] for flag in action.option_strings] or [[]]
            optional += [flag + value for flag in flags for value in values]
            if action.required and not action.option_strings and action.nargs in (None, "+"):
                needed = values[0]
        return sorted({" ".join(w if w[:1] and w[0][0] != "-" else needed + w) for w in optional})

    parser = build_parser()
    [commands] = [action.choices for action in parser._actions if action.dest == "command"]
    return {"": forms(parser)} | {name: forms(own) for name, own in commands.items()}


def offered(project, model):
    from sayso.settings.options import OPTIONS
    from sayso.tools import TOOL_SCHEMAS

    model.script(call("Write", file_path="a", content="a"), "No.")
    events = json_lines(run(project, "-p", "Go", "--output-format", "stream-json", status=3))
    model.script(call("Bash", command="echo hello"), "Done.")
    events += json_lines(run(project, "-p", "Go", "--output-format", "stream-json"))
    tools = [*model.requests[-1]["tools"], *TOOL_SCHEMAS]
    helped = run(project, input="/help\n")
    return {
        "commands": command_line(),
        "slash_commands": sorted(re.findall(r"^ *(/\w+)", helped, re.MULTILINE)),
        "variables": sorted(option.variable for option in OPTIONS.values() if option.variable),
        "config_keys": sorted(option.key for option in OPTIONS.values() if option.key),
        "listed_tools": [tool["function"]["name"] for tool in model.requests[-1]["tools"]],
        "tools": {tool["function"]["name"]: arguments_of(tool["function"]) for tool in tools},
        "events": {event["type"]: fields_of(event) for event in events},
    }


def arguments_of(function):
    schema = function["parameters"]
    return {"takes": sorted(schema["properties"]), "needs": sorted(schema.get("required", ()))}


def fields_of(event):
    nested = [name for name in ("call", "approval", "usage") if name in event]
    return sorted([*event, *(f"{name}.{field}" for name in nested for field in event[name])])


def main(home, fixture):
    project, scratch = home / "project", home / "scratch"
    scratch.mkdir()
    for name, text in PROJECT.items():
        (project / name).parent.mkdir(parents=True, exist_ok=True)
        (project / name).write_text(text)
    with ModelService() as model:
        os.environ.update(model.variables, SAYSO_HOME=str(home / "state"))
        write_state(project, model)
        os.environ["SAYSO_HOME"] = str(home / "scratch-state")
        surface = offered(scratch, model)
    for name in ("project", "state"):
        shutil.copytree(home / name, fixture / name, ignore=shutil.ignore_patterns("__pycache__"))
    (fixture / "offered.json").write_text(json.dumps(surface).replace('], "', '],\n"') + "\n")


if __name__ == "__main__":
    main(*map(Path, sys.argv[1:]))
