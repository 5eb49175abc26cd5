"""What instructions, skills and hooks bring to a turn."""

import re

from sayso.extensions.instructions import Instructions
from sayso.extensions.skills import find_skills, listing
from sayso.gate.gate import Gate
from sayso.protocol import Caller, Json

SKILL_COMMAND = re.compile(r"/([\w-]+)(?:\s+(.*))?", re.DOTALL)


def conventions(
    gate: Gate, caller: Caller, prompt: str, first: bool, window: int | None
) -> tuple[list[Json], list[str]]:
    """A briefing's context and notices, from AGENTS.md and the skills."""
    instructions = gate.workspace.part(Instructions)
    instructions.follow(caller, window, afresh=first)
    command = SKILL_COMMAND.fullmatch(prompt.strip())
    found = find_skills(gate.workspace, caller) if first or command else {}
    texts, notices = {}, list[str]()
    if first:
        texts["instructions"], notices = instructions.standing(caller)
        texts["skills"] = listing(found, window)
        notices += [*gate.tools.notices(), *gate.hooks.notices()]
    if command and (skill := found.get(command[1].lower())):
        texts["skill"] = skill.instructions(command[2] or "")
    return [{"label": label, "text": text} for label, text in texts.items() if text], notices


def skills(gate: Gate, caller: Caller) -> Json:
    """Each skill's description, by name."""
    return {name: s.description for name, s in find_skills(gate.workspace, caller).items()}


async def stop(gate: Gate, caller: Caller, again: bool) -> Json:
    """Run the Stop hooks. With an `objection`, the agent must go on."""
    ruling = await gate.hooks.run("Stop", caller, stop_hook_active=again)
    return {"objection": ruling.reason if ruling.effect == "deny" else "", "notice": ruling.notice}
