"""Gives the model a prompt, behind its context: a model heeds most what it reads last."""

from sayso.conversation.conversation import is_standing
from sayso.events import Notice, Prefix, UserMessage
from sayso.loop.agent_tools import offered_agent_tools
from sayso.loop.chosen_tools import as_flags_say
from sayso.loop.guards import Blocked
from sayso.loop.memory import known_memory
from sayso.loop.turn import Turn
from sayso.protocol.operations.turns import Brief, Briefing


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
        listed += [tool.spec for tool in offered_agent_tools(turn).values()]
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
    _give_attachments(turn)


async def _give(turn: Turn, prompt: str, window: int | None, first: bool) -> None:
    conversation = turn.conversation
    request = Brief(prompt, first, window, tuple(known_memory(conversation)))
    briefing = await turn.client.ask_if_offered(request, turn.caller)
    briefing = briefing or Briefing(context=[], notices=[], stop_hooks=False)
    if reason := briefing.get("blocked"):
        raise PromptBlocked(f"A hook blocked the prompt: {reason}")
    turn.has_stop_hooks = briefing["stop_hooks"]
    for text in briefing["notices"]:
        turn.emit(Notice(text))
    for part in briefing["context"]:
        message = UserMessage(part["text"], part["label"], part.get("image"))
        if not (is_standing(message) and message in conversation.messages):
            turn.emit(message)
    _give_attachments(turn)
    turn.emit(UserMessage(prompt, turn=turn.id))


def _give_attachments(turn: Turn) -> None:
    attachments = turn.role.inbox.attachments
    while attachments:
        turn.emit(attachments.popleft())
