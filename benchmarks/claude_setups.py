"""How much of a set-up for Claude Code works in sayso: `python benchmarks/claude_setups.py DIR...`.

Each DIR is a project with a `.claude/` folder. What it holds is counted here, from the files, and
each item is then tried on its own. No model is asked, no MCP server starts, and no command or hook
runs: a rule is tried by having the policy judge a call that it covers.
"""

import asyncio
import json
import os
import re
import sys
import tempfile
from collections import Counter
from collections.abc import AsyncIterator
from pathlib import Path

from sayso.extensions.front_matter import FrontMatter
from sayso.extensions.roles import find_role
from sayso.gate.gate import Gate
from sayso.protocol import Caller, Json, SaysoError
from sayso.protocol.operations.status import DescribeSetup
from sayso.protocol.operations.turns import Briefing, FindRole
from sayso.routes.commands import expand_command
from sayso.routes.setup import describe_setup
from sayso.settings import load_settings
from sayso.tools import TOOL_REGISTRY
from sayso.workspace.tool import Tool
from sayso.workspace.workspace import Workspace

CALLER = Caller("measuring", mode="ask")
MCP_TOOL = Tool(dict, "execute")


def covered_call(rule: str) -> tuple[str, Json]:
    tool, _, pattern = rule.removesuffix(")").partition("(")
    example = re.sub(r"\*+", "x", pattern.replace(":*", " *"))
    arguments = {
        "Bash": {"command": example},
        "Read": {"file_path": example},
        "Edit": {"file_path": example, "old_string": "a", "new_string": "b"},
        "WebFetch": {"url": f"https://{example.removeprefix('domain:')}/"},
        "Skill": {"skill": example},
    }
    return tool, arguments.get(tool, {})


def rule_works(gate: Gate, effect: str, rule: str) -> bool:
    name, arguments = covered_call(rule)
    if not (tool := MCP_TOOL if name.startswith("mcp__") else TOOL_REGISTRY.get(name)):
        return False
    arguments = arguments if tool is MCP_TOOL else tool.validate(arguments)
    return gate.policy.judge(name, tool, arguments, CALLER).effect == effect


async def starts(gate: Gate, name: str, file: Path) -> bool:
    """Whether `/name` gives the model the file's first line."""
    briefing = Briefing(context=[], notices=[], stop_hooks=False)
    await expand_command(briefing, f"/{name}", gate, CALLER)
    first_line = FrontMatter.of(file.read_text()).body.strip().partition("\n")[0]
    return any(first_line in part["text"] for part in briefing["context"])


async def items_of(gate: Gate, folder: Path) -> AsyncIterator[tuple[str, str, bool]]:
    """Each item's kind and name, and whether it works."""
    for path in sorted(folder.glob("settings*.json")):
        settings = json.loads(path.read_text())
        for effect in ("deny", "ask", "allow"):
            for rule in settings.get("permissions", {}).get(effect, ()):
                yield f"{effect} rules", rule, rule_works(gate, effect, rule)
        runnable = {(h.event, h.command) for h in gate.workspace.settings.hooks if not h.problem}
        for event, groups in settings.get("hooks", {}).items():
            for hook in (hook for group in groups for hook in group["hooks"]):
                yield "hooks", event, (event, hook.get("command", "").strip()) in runnable
    for file in sorted(folder.glob("commands/**/*.md")):
        name = ":".join(file.relative_to(folder / "commands").with_suffix("").parts)
        yield "commands", name, await starts(gate, name, file)
    for file in sorted(folder.glob("skills/*/SKILL.md")):
        yield "skills", file.parent.name, await starts(gate, file.parent.name, file)
    for file in sorted(folder.glob("agents/*.md")):
        try:
            works = bool(find_role(FindRole(file.stem), gate.workspace, CALLER)["prompt"])
        except SaysoError:
            works = False
        yield "agents", file.stem, works


async def measure(project: Path, found: Counter[str], working: Counter[str]) -> None:
    workspace = Workspace(load_settings(project, trust_folder=True, shell_lines_off=True))
    gate = Gate(TOOL_REGISTRY, workspace)
    report = describe_setup(DescribeSetup(), gate, CALLER)["items"]
    named = {item["name"] for item in report if item["problem"] or item["caveat"]}
    async for kind, name, works in items_of(gate, project / ".claude"):
        found[kind] += 1
        working[kind] += works
        if not works:
            print(
                f"{project.name}: {name}", "(doctor names it)" if name in named else "(NOT NAMED)"
            )
    await workspace.close()


def main() -> None:
    found, working = Counter[str](), Counter[str]()
    with tempfile.TemporaryDirectory() as scratch:
        os.environ |= {"HOME": f"{scratch}/home", "SAYSO_HOME": f"{scratch}/state"}
        os.environ.pop("CLAUDE_CONFIG_DIR", None)
        for project in sys.argv[1:]:
            asyncio.run(measure(Path(project).resolve(), found, working))
    for kind in found:
        print(f"{kind}: {working[kind]} of {found[kind]}")
    print(f"all: {working.total()} of {found.total()}")


if __name__ == "__main__":
    main()
