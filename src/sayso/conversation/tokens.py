"""How much of a model's window a message takes, and how a tool's output is made to take less."""

from dataclasses import replace

from sayso.events import AssistantMessage, Message, Prefix, ToolResult
from sayso.protocol import as_json
from sayso.protocol.result_fields import FOLDER_INSTRUCTIONS
from sayso.protocol.results import result_text
from sayso.protocol.text import CHARACTERS_A_TOKEN

IMAGE_TOKENS = 1500
TRIMMED_CHARACTERS = 600


def text_of(message: Message) -> str:
    if isinstance(message, ToolResult):
        return result_text(message.name, message.result)
    if isinstance(message, AssistantMessage):
        calls = (f"{call.name} {as_json(call.arguments)}" for call in message.calls)
        return "\n".join([message.text, *calls]).strip()
    return message.text


def tokens_in(part: Message | Prefix) -> int:
    """An estimate, since every model has a tokenizer of its own."""
    if isinstance(part, Prefix):
        text, image = part.system + as_json([tool.schema for tool in part.tools]), None
    else:
        text = text_of(part)
        image = (
            part.result.get("image") if isinstance(part, ToolResult) else vars(part).get("image")
        )
    return 4 + int(len(text) / CHARACTERS_A_TOKEN) + (IMAGE_TOKENS if image else 0)


def trimmed(message: Message) -> Message:
    """A long tool result cut to its two ends. Any other message is left as it is."""
    if not isinstance(message, ToolResult):
        return message
    output = dict(message.result)
    lasting = {name: output.pop(name) for name in output.keys() & {FOLDER_INSTRUCTIONS}}
    text, half = text_of(replace(message, result=output)), TRIMMED_CHARACTERS // 2
    if len(text) <= 2 * TRIMMED_CHARACTERS and "image" not in message.result:
        return message
    if len(text) > TRIMMED_CHARACTERS:
        text = f"{_first_lines(text, half)}\n[...]\n{_first_lines(text[::-1], half)[::-1]}"
    note = "Cut to fit the context window. If you need it, call again for a smaller part."
    return replace(
        message,
        result={"output" if message.status == "ok" else "error": text, "note": note} | lasting,
    )


def _first_lines(text: str, room: int) -> str:
    """Only a line that is itself longer than `room` is cut."""
    whole = text[: room + 1].rpartition("\n")[0]
    following = text[len(whole) :].removeprefix("\n").partition("\n")[0]
    return whole if len(following) <= room else text[:room]
