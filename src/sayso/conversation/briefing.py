"""What the model is given besides the user's words: the prefix, and the server's briefing."""

from sayso.conversation.client import ToolClient
from sayso.conversation.memory import known_memory
from sayso.conversation.own_tools import tools_to_list
from sayso.conversation.turn import Turn
from sayso.events import Notice, Prefix, UserMessage


async def brief(
    turn: Turn, client: ToolClient, system: str, prompt: str, window: int | None
) -> None:
    """Log the prompt, behind its context: a model heeds most what it reads last."""
    conversation = turn.conversation
    if not conversation.prefix:
        turn.emit(Prefix(system, tools_to_list(await client.specs(), turn)))
    first, known = not conversation.briefed, known_memory(conversation)
    briefing = await client.ask_if_able(
        "briefing", turn.caller, prompt=prompt, first=first, window=window, known=known
    )
    for text in briefing.get("notices", ()):
        turn.emit(Notice(text))
    for part in briefing.get("context", ()):
        turn.emit(UserMessage(part["text"], part["label"], part.get("image")))
    while conversation.attachments:
        label, text = conversation.attachments.pop(0)
        turn.emit(UserMessage(text, label))
    turn.emit(UserMessage(prompt))
