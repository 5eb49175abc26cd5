"""Gathers what goes with a prompt: context for the model, and notices for the user."""

import re

from sayso.extensions.hooks import HookDecision
from sayso.extensions.instructions import Instructions
from sayso.extensions.skills import find_skills, listing
from sayso.gate.gate import Gate
from sayso.protocol import Caller
from sayso.protocol.labels import Label
from sayso.protocol.operations.turns import Brief, Briefing
from sayso.routes.mentions.attachments import attach
from sayso.routes.oversight import idle_rules
from sayso.toolbox.memory.memory import Memory
from sayso.toolbox.memory.recall import recall
from sayso.undo.reminders import take_reminders
from sayso.workspace.workspace import Workspace

SKILL_COMMAND = re.compile(r"/([\w-]+)(?:\s+(.*))?", re.DOTALL)


async def brief(request: Brief, gate: Gate, caller: Caller) -> Briefing:
    workspace, servers = gate.workspace, gate.catalog.servers
    is_users = not caller.context  # a sub-agent's prompt is a model's
    briefing = Briefing(context=[], notices=[], stop_hooks=is_users and gate.hooks.has("Stop"))
    hooks_said = HookDecision()
    if is_users:
        hooks_said = await gate.hooks.run("UserPromptSubmit", caller, prompt=request.prompt)
    if hooks_said.effect == "deny":
        briefing["blocked"] = hooks_said.reason
        return briefing

    _add_instructions(briefing, request, workspace, caller)
    _add_skills(briefing, request, workspace, caller)
    if request.first and is_users:
        briefing["notices"] += [*gate.catalog.user_tools.notices, *gate.hooks.notices()]
        briefing["notices"] += idle_rules(gate, caller)
    _add(briefing, "hook", hooks_said.context)
    if hooks_said.notice:
        briefing["notices"].append(hooks_said.notice)
    briefing["notices"] += servers.notices(caller.conversation)
    if request.first:
        _add(briefing, "mcp", servers.reminder())
    if is_users:  # the model that saw the undone turn is the one to hear of it
        _add(briefing, "reverted", "\n".join(take_reminders(workspace, caller.conversation)))
    _add_memory(briefing, request, workspace, caller)
    if "@" in request.prompt:
        attached = await attach(gate, caller, request.prompt, request.window)
        briefing["context"] += attached.context
        briefing["notices"] += attached.notices
    return briefing


def _add(briefing: Briefing, label: Label, text: str) -> None:
    if text:
        briefing["context"].append({"label": label, "text": text})


def _add_instructions(
    briefing: Briefing, request: Brief, workspace: Workspace, caller: Caller
) -> None:
    instructions = workspace.part(Instructions)
    instructions.follow(caller, request.window, afresh=request.first)
    if request.first:
        text, notices = instructions.standing(caller)
        _add(briefing, "instructions", text)
        briefing["notices"] += notices


def _add_skills(briefing: Briefing, request: Brief, workspace: Workspace, caller: Caller) -> None:
    command = SKILL_COMMAND.fullmatch(request.prompt.strip())
    skills = find_skills(workspace, caller) if request.first or command else {}
    if request.first:
        _add(briefing, "skills", listing(skills, request.window))
    if command and (skill := skills.get(command[1].lower())):
        _add(briefing, "skill", skill.instructions(command[2] or ""))


def _add_memory(briefing: Briefing, request: Brief, workspace: Workspace, caller: Caller) -> None:
    memory = workspace.part(Memory)
    try:
        recalled = recall(memory, request.prompt, caller, request.known, request.window)
    except OSError as error:
        briefing["notices"].append(f"Memory is left out. {error}")
    else:
        _add(briefing, "memory", recalled)
