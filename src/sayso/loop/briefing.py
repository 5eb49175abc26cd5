"""Gives the model a prompt, behind its context: a model heeds most what it reads last."""

from sayso.conversation.conversation import is_standing
from sayso.events import Notice, Prefix, UserMessage
from sayso.loop.agent_tools import offered_agent_tools
from sayso.loop.chosen_tools import as_flags_say
from sayso.loop.guards import Blocked
from sayso.loop.memory import memory_in
from sayso.loop.turn import Turn
from sayso.protocol.operations.turns import Brief, Briefing, ContextPart, DescribeEnvironment
from sayso.settings.rules import is_among


class PromptBlocked(Blocked):
    """One of the user's hooks refuses a prompt."""


async def give_prompt(turn: Turn, prompt: str) -> None:
    """Begin a turn. The first also fixes the system prompt and the tool list."""
    model = turn.role.model()
    await model.warm_up()
    window = await model.context_window()
    turn.served = await turn.client.first_specs(window)
    if not (prefix := turn.conversation.prefix):
        listed = [spec for spec in turn.served if not spec.on_demand]
        tools = [tool for tool in offered_agent_tools(turn).values() if not tool.spec.on_demand]
        listed += [tool.spec for tool in tools if turn.role.user.answer or not tool.needs_person]
        listed = [spec for spec in listed if is_among(spec.name, turn.caller.tools)]
        prefix = Prefix(turn.role.system_prompt, tuple(listed))
    if (prefix := as_flags_say(prefix, turn)) != turn.conversation.prefix:
        turn.emit(prefix)
    await _give(turn, prompt, window, first=not turn.conversation.briefed)


async def give_news(turn: Turn) -> None:
    """Before each step. What the user typed meanwhile is treated as any other prompt."""
    typed = turn.role.inbox.typed
    while typed:
        try:
            await _give(turn, typed.popleft(), turn.conversation.window, first=False)
        except PromptBlocked as blocked:
            turn.emit(Notice(str(blocked)))
    if turn.told_mode != turn.settings.mode:
        _give_context(turn, await _environment(turn))
    _give_attachments(turn)


async def _give(turn: Turn, prompt: str, window: int | None, first: bool) -> None:
    conversation = turn.conversation
    known, compacted = memory_in(conversation.messages), memory_in(conversation.summarised)
    request = Brief(prompt, first, window, known, compacted)
    briefing = await turn.client.ask_if_offered(request, turn.caller)
    briefing = briefing or Briefing(context=[], notices=[], stop_hooks=False)
    if reason := briefing.get("blocked"):
        raise PromptBlocked(f"A hook blocked the prompt: {reason}")
    turn.has_stop_hooks = briefing["stop_hooks"]
    for text in briefing["notices"]:
        turn.emit(Notice(text))
    context = [*map(_as_message, briefing["context"]), *await _environment(turn)]
    # What lasts goes first, where other conversations can share its cache.
    _give_context(turn, sorted(context, key=is_standing, reverse=True))
    _give_attachments(turn)
    chosen = turn.role.model().choice
    turn.emit(
        UserMessage(
            prompt, turn=turn.id, model=chosen, mode=turn.settings.mode, draft=turn.draft_id
        )
    )


async def _environment(turn: Turn) -> list[UserMessage]:
    turn.told_mode = turn.settings.mode
    part = await turn.client.ask_if_offered(DescribeEnvironment(), turn.caller)
    return [_as_message(part)] if part else []


def _as_message(part: ContextPart) -> UserMessage:
    return UserMessage(part["text"], part["label"], part.get("image"))


def _give_context(turn: Turn, context: list[UserMessage]) -> None:
    for message in context:
        if not turn.conversation.is_in_force(message):
            turn.emit(message)


def _give_attachments(turn: Turn) -> None:
    attachments = turn.role.inbox.attachments
    while attachments:
        turn.emit(attachments.popleft())
