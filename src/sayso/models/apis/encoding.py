"""What every API's form of the history shares: the wording of messages, call ids and caching."""

import hashlib
import re
from collections.abc import Callable, Iterable, Sequence
from typing import NamedTuple

from sayso.events import AssistantMessage, Message, ToolCall, ToolResult, UserMessage
from sayso.models.wire.transport import encoded
from sayso.protocol import Json
from sayso.protocol.results import result_text
from sayso.providers import Dialect

NO_IMAGE = "[An image was left out: this model takes none.]"
NO_TEXT = "(no reply)"  # services refuse a message with nothing in it


class HistoryStep(NamedTuple):
    """One reply, and all that followed it before the next. The first step has no reply."""

    reply: AssistantMessage | None
    results: list[ToolResult]
    said: list[UserMessage]
    ids: dict[str, str]  # the id that each of the reply's calls goes by
    own: bool  # whether the reply came from the model that is now being asked


class EncodedHistory:
    """Encodes each step once, so that a request costs one join, and its start never changes."""

    def __init__(
        self,
        origin: str,
        dialect: Dialect,
        translate: Callable[[HistoryStep, Dialect], Iterable[Json]],
    ) -> None:
        self.origin, self.dialect, self._translate = origin, dialect, translate
        self._settled: list[Message] = []
        self._parts: list[bytes] = []
        self._first_use: dict[str, int] = {}

    def encode(self, messages: Sequence[Message]) -> list[bytes]:
        if list(messages[: len(self._settled)]) != self._settled:
            self._settled, self._parts, self._first_use = [], [], {}
        start = len(self._settled)
        for end in range(start + 1, len(messages)):
            if isinstance(messages[end], AssistantMessage):
                self._parts += self._encode_step(messages[start:end], start)
                self._settled += messages[start:end]
                start = end
        return self._parts + self._encode_step(messages[start:], start)  # the last may yet grow

    def _encode_step(self, messages: Sequence[Message], position: int) -> list[bytes]:
        reply = next((m for m in messages if isinstance(m, AssistantMessage)), None)
        own = reply is not None and reply.origin == self.origin
        ids = {c.id: self._id_for(c.id, position, own) for c in (reply.calls if reply else ())}
        results = [m for m in messages if isinstance(m, ToolResult)]
        said = [m for m in messages if isinstance(m, UserMessage)]
        step = HistoryStep(reply, results, said, ids, own)
        return [encoded(item) for item in self._translate(step, self.dialect)]

    def _id_for(self, call_id: str, position: int, own: bool) -> str:
        """Another model's id stays only if this provider takes its form, and has not seen it."""
        fresh = self._first_use.setdefault(call_id, position) == position
        if own or (fresh and re.fullmatch(self.dialect.call_id, call_id)):
            return call_id
        return hashlib.sha256(encoded([position, call_id])).hexdigest()[:9]


def body_with(fields: Json, **lists: Sequence[bytes]) -> bytes:
    """A JSON object of `fields`, and of lists whose items are already encoded, unless empty."""
    parts = [
        b',"%b":[%b]' % (name.encode(), b",".join(items)) for name, items in lists.items() if items
    ]
    return b"".join([encoded(fields)[:-1], *parts, b"}"])


def legal_name(call: ToolCall) -> str:
    """A model may make up any name, and services check the names in the history too."""
    return re.sub(r"[^A-Za-z0-9_-]", "_", call.name)[:64] or "unnamed"


def text_of(message: UserMessage | ToolResult, images: bool) -> str:
    """A message's words. Its image goes beside them where `images` are taken."""
    image = image_of(message)
    left_out = f"\n{NO_IMAGE}" if image and not images else ""
    if isinstance(message, ToolResult):
        return result_text(message.name, message.result) + left_out
    text = message.text + left_out
    return f"<{message.label}>\n{text}\n</{message.label}>" if message.label else text


def image_of(message: UserMessage | ToolResult) -> str:
    """The message's image as a data URL, or nothing."""
    match message.result.get("image") if isinstance(message, ToolResult) else message.image:
        case {"media_type": str(media_type), "data": str(data)}:
            return f"data:{media_type};base64,{data}"
    return ""
