"""Sub-agents: the same loop, with a conversation and a role of their own."""

from contextlib import nullcontext
from dataclasses import replace
from functools import partial

from sayso.conversation.conversation import Conversation
from sayso.conversation.log import Log
from sayso.events import (
    AssistantMessage,
    CallStarted,
    Event,
    Notice,
    OutputDelta,
    Spent,
    ToolCall,
    UserMessage,
)
from sayso.loop.agent_tools import AgentTool
from sayso.loop.arguments import TEXT, object_of, required_text
from sayso.loop.ending import take_turn
from sayso.loop.inbox import Inbox
from sayso.loop.isolation import new_draft, role_in, take_changes
from sayso.loop.role import Role
from sayso.loop.turn import Turn
from sayso.models.base import Model
from sayso.models.choose import choose_model
from sayso.protocol import MODES, Json, Refusal, Rule, ToolSpec, UsageError
from sayso.protocol.agent_tools import TASK
from sayso.protocol.operations.turns import FindRole, RoleDefinition
from sayso.settings import Settings

NOTE = "Another agent gave you this task. It sees only your last message: report in full."
ISOLATION = TEXT | {"description": '"draft": edits run in parallel, and are merged at its end'}


def sub_agent_role(parent: Role, conversation: Conversation) -> Role:
    """It keeps its parent's rules and budget, and its changes are part of its parent's turn."""
    inbox = Inbox()
    inbox.attachments.append(UserMessage(NOTE, "note"))
    return replace(
        parent,
        agent_tools=tuple(tool for tool in parent.agent_tools if tool.for_sub_agents),
        caller=replace(parent.caller, context=conversation.id),
        inbox=inbox,
        checks=(),
        gives_receipt=False,
        answer_schema=None,
        draft=None,
    )


def narrowed(role: Role, definition: RoleDefinition) -> Role:
    """The role of a `subagent_type`. Each limit comes on top of those that the parent has."""

    def settings() -> Settings:
        now = role.settings()
        return replace(now, mode=min(now.mode, definition["max_mode"], key=MODES.index))

    tools, inherited = definition["tools"], role.caller.tools
    if tools is None:
        tools = None if inherited is None else list(inherited)
    elif inherited is not None:
        tools = [text for text in tools if text in inherited or text.partition("(")[0] in inherited]
    caller = replace(
        role.caller,
        role=definition["name"],
        rules=role.caller.rules + tuple(Rule(*limit) for limit in definition["limits"]),
        tools=None if tools is None else tuple(tools),
    )
    prompt = f"{role.system_prompt}\n\n{definition['prompt']}".strip()
    return replace(
        role,
        system_prompt=prompt,
        caller=caller,
        settings=settings,
        max_steps=definition["max_steps"],
    )


async def _definition_of(parent: Turn, call: ToolCall) -> RoleDefinition | None:
    if not call.arguments.get("subagent_type"):
        return None
    name = required_text(call, "subagent_type")
    definition = await parent.client.ask_if_offered(FindRole(name), parent.caller)
    for notice in definition["notices"] if definition else ():
        parent.emit(Notice(notice))
    return definition


def _model_of(definition: RoleDefinition, settings: Settings) -> Model | None:
    """That of the user's profile which the role names. A broken one fails only this call."""
    if definition["model"] not in (settings.profiles or ()):
        return None
    try:
        return choose_model(settings, definition["model"])
    except UsageError as error:
        raise Refusal(400, f"The sub-agent {definition['name']} has no model. {error}") from None


async def _delegate(parent: Turn, call: ToolCall) -> Json:
    prompt = required_text(call, "prompt")
    definition = await _definition_of(parent, call)
    own_model = _model_of(definition, parent.settings) if definition else None
    is_isolated = call.arguments.get("isolation") or (definition and definition["isolated"])
    draft = new_draft(parent) if is_isolated else None
    conversation = Conversation(Log.new_in(parent.conversation.log.path.with_suffix(".tasks")))
    role = sub_agent_role(parent.role, conversation)
    role = narrowed(role, definition) if definition else role
    if own_model:
        role = replace(role, model=lambda: own_model)
    try:
        async with role_in(draft, role, parent) if draft else nullcontext(role) as role:
            turn = Turn(conversation, role, partial(_pass_on, parent, call.id))
            ended = await take_turn(role.work, turn, prompt)
    finally:
        conversation.log.close()
        if own_model:
            await own_model.disconnect()
    parent.unapproved += [advice for advice in turn.unapproved if advice not in parent.unapproved]
    result = {"report": ended.answer} | ({"error": ended.reason} if ended.reason else {})
    return result | await take_changes(parent, call, draft, ended) if draft else result


def _pass_on(parent: Turn, call_id: str, event: Event) -> None:
    """What the parent's listeners hear of a sub-agent."""
    if isinstance(event, AssistantMessage | Spent):
        parent.emit(Spent(event.usage, "sub-agent"))
    elif isinstance(event, CallStarted):
        subject = " ".join(f"{next(iter(event.call.arguments.values()), '')!s:.200}".split())
        parent.emit(OutputDelta(call_id, f"{event.call.name}({subject})\n"))
    elif isinstance(event, Notice):
        parent.emit(event)


TASK_TOOL = AgentTool(
    ToolSpec(
        TASK,
        "Hand a search or a sub-task to a sub-agent that sees only your prompt. Gives its report.",
        object_of(
            ["prompt"], description=TEXT, prompt=TEXT, subagent_type=TEXT, isolation=ISOLATION
        ),
        kind="delegate",
    ),
    _delegate,
    for_sub_agents=False,
)
