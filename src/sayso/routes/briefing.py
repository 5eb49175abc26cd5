"""Gathers what goes with a prompt: context for the model, and notices for the user."""

from sayso.extensions import roles, skills
from sayso.extensions.documents import Documents
from sayso.extensions.hooks import HookDecision
from sayso.extensions.instructions import Instructions
from sayso.extensions.session_hooks import SessionHooks
from sayso.gate.gate import Gate
from sayso.protocol import Caller
from sayso.protocol.labels import Label
from sayso.protocol.operations.turns import Brief, Briefing
from sayso.routes.commands import expand_command
from sayso.routes.oversight import idle_hooks, idle_rules
from sayso.settings.unused import notices_of
from sayso.toolbox.memory.memory import Memory
from sayso.toolbox.memory.recall import recall
from sayso.undo.reminders import take_reminders
from sayso.workspace.news import News
from sayso.workspace.workspace import Workspace


async def brief(request: Brief, gate: Gate, caller: Caller) -> Briefing:
    workspace, servers = gate.workspace, gate.catalog.servers
    is_users = not caller.context  # a sub-agent's prompt is a model's
    session = workspace.part(SessionHooks)
    briefing = Briefing(context=[], notices=[], stop_hooks=session.has_stop_hooks(caller))
    await session.on_prompt(caller, request.first)
    hooks_said = HookDecision()
    if is_users:
        hooks_said = await gate.hooks.run("UserPromptSubmit", caller, prompt=request.prompt)
    if hooks_said.effect == "deny":
        briefing["blocked"] = hooks_said.reason
        return briefing

    _add_instructions(briefing, request, workspace, caller)
    if request.first:
        _add_listings(briefing, request, workspace, caller)
    await expand_command(briefing, request.prompt, gate, caller)
    if request.first and is_users:
        briefing["notices"] += [*gate.catalog.user_tools.notices, *gate.hooks.notices()]
        briefing["notices"] += idle_rules(gate, caller)
        briefing["notices"] += [
            f"The matcher {hook.matcher!r} names no tool, so its {hook.event} hook never runs."
            for hook in idle_hooks(gate)
        ]
    for said in (session.take_said_at_start(caller), hooks_said):
        _add(briefing, "hook", said.context)
        # Nothing can block a start, so a hook's reason for that is only shown.
        briefing["notices"] += filter(None, [said.notice, said.objection])
    briefing["notices"] += servers.notices(caller.conversation)
    _add(briefing, "mcp", servers.news_for_model(caller.reader, afresh=request.first))
    if is_users:  # the model that saw the undone turn is the one to hear of it
        _add(briefing, "reverted", "\n".join(take_reminders(workspace, caller.conversation)))
    _add(briefing, "note", workspace.part(News).take(caller, "model"))
    briefing["notices"] += filter(None, [workspace.part(News).take(caller, "user")])
    _add_memory(briefing, request, workspace, caller)
    if "@" in request.prompt:
        from sayso.routes.mentions.attachments import attach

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
    text, notices = workspace.part(Instructions).follow(caller, request.window, request.first)
    _add(briefing, "instructions", text)
    briefing["notices"] += [] if caller.context else notices


def _add_listings(briefing: Briefing, request: Brief, workspace: Workspace, caller: Caller) -> None:
    """Tell the model of the skills that it may load, and the roles that it may give a task to."""
    documents = Documents(workspace, caller)
    loadable = {
        name: "" if skill.override == "name-only" else skill.description
        for name, skill in skills.find_skills_and_commands(documents).items()
        if not skill.is_command and skill.model_may_load
    }
    texts = [skills.listing(skills.PREFACE, loadable, request.window)]
    if not caller.context:
        found = roles.find_roles(documents)
        described = {name: role.front.text("description") for name, role in found.items()}
        texts.append(skills.listing(roles.PREFACE, described, request.window))
        briefing["notices"] += notices_of(documents.skipped)
    _add(briefing, "skills", "\n\n".join(filter(None, texts)))


def _add_memory(briefing: Briefing, request: Brief, workspace: Workspace, caller: Caller) -> None:
    memory = workspace.part(Memory)
    try:
        recalled = recall(memory, request, caller)
    except OSError as error:
        briefing["notices"].append(f"Memory is left out. {error}")
    else:
        _add(briefing, "memory", recalled)
