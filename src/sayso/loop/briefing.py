"""What the model is given besides the user's words: the prefix, and the server's briefing."""

from sayso.client.tools import ToolClient
from sayso.conversation.conversation import is_standing
from sayso.events import Notice, Prefix, UserMessage
from sayso.loop.guards import Blocked
from sayso.loop.memory import known_memory
from sayso.loop.own_tools import tools_to_list
from sayso.loop.turn import Turn
from sayso.protocol.operations.turns import Brief, Briefing


async def brief(
    turn: Turn, client: ToolClient, system: str, prompt: str, window: int | None
) -> None:
    """Log the prompt, behind its context: a model heeds most what it reads last."""
    conversation = turn.conversation
    if not conversation.prefix:
        turn.emit(Prefix(system, tools_to_list(await client.specs(window), turn)))
    first, known = not conversation.briefed, known_memory(conversation)
    request = Brief(prompt, first, window, tuple(known), delegated=bool(turn.parent))
    briefing = await client.ask_if_offered(request, turn.caller)
    briefing = briefing or Briefing(context=[], notices=[], stop_hooks=False)
    if reason := briefing.get("blocked"):
        raise Blocked(f"A hook blocked the prompt: {reason}")
    turn.has_stop_hooks = bool(briefing.get("stop_hooks"))
    for text in briefing.get("notices", ()):
        turn.emit(Notice(text))
    for part in briefing.get("context", ()):
        message = UserMessage(part["text"], part["label"], part.get("image"))
        if not (is_standing(message) and message in conversation.messages):
            turn.emit(message)
    while conversation.attachments:
        label, text = conversation.attachments.pop(0)
        turn.emit(UserMessage(text, label))
    turn.emit(UserMessage(prompt))
