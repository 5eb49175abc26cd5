"""What every API's form of the history shares: the wording of messages, call ids and caching."""

import hashlib
import re
from collections.abc import Callable, Iterable, Sequence
from typing import NamedTuple

from sayso.events import AssistantMessage, Message, ToolCall, ToolResult, UserMessage
from sayso.models.apis.images import EncodedImage, fitted, image_in
from sayso.models.wire.transport import encoded
from sayso.protocol import Json
from sayso.protocol.results import result_text
from sayso.providers import Dialect

NO_IMAGE = "[An image was left out: this model takes none.]"
REFUSED_IMAGE = "[An image was left out: the provider refused it.]"
NO_TEXT = "(no reply)"  # services refuse a message with nothing in it
BOUND_TO = "bound_to"  # in a reply's `private`: the digest of the request that it answered


class HistoryStep(NamedTuple):
    """One reply, and all that followed it before the next. The first step has no reply."""

    reply: AssistantMessage | None
    results: list[ToolResult]
    said: list[UserMessage]
    ids: dict[str, str]  # the id that each of the reply's calls goes by
    private: Json  # the reply's, if it may go back to the model that is now being asked
    moved: bool  # whether anything before the reply has changed since, which voids a signature

    def id_of(self, result: ToolResult) -> str:
        return self.ids.get(result.call_id, result.call_id)


class EncodedMessages(NamedTuple):
    """The history of one request."""

    parts: list[bytes]
    steps: list[HistoryStep]
    digest: str  # of the system prompt, the tools and these parts


class EncodedHistory:
    """Encodes each step once, so that a request costs one join, and its start never changes."""

    def __init__(
        self, origin: str, dialect: Dialect, translate: Callable[[HistoryStep], Iterable[Json]]
    ) -> None:
        self.origin, self.dialect, self._translate = origin, dialect, translate
        self._restart([])

    def _restart(self, preamble: list[bytes]) -> None:
        self._preamble = preamble
        self._digest = _digest("", preamble)
        self._settled: list[Message] = []
        self._steps: list[HistoryStep] = []
        self._parts: list[bytes] = []
        self._first_use: dict[str, int] = {}

    def encode(self, preamble: list[bytes], messages: Sequence[Message]) -> EncodedMessages:
        """`preamble` is what the model reads first: the system prompt and the tools."""
        if preamble != self._preamble or list(messages[: len(self._settled)]) != self._settled:
            self._restart(preamble)
        start = len(self._settled)
        for end in range(start + 1, len(messages)):
            if isinstance(messages[end], AssistantMessage):
                step, parts = self._encode_step(messages[start:end], start)
                self._steps.append(step)
                self._parts += parts
                self._digest = _digest(self._digest, parts)
                self._settled += messages[start:end]
                start = end
        step, parts = self._encode_step(messages[start:], start)  # the last may yet grow
        digest = _digest(self._digest, parts)
        return EncodedMessages(self._parts + parts, [*self._steps, step], digest)

    def _encode_step(
        self, messages: Sequence[Message], position: int
    ) -> tuple[HistoryStep, list[bytes]]:
        step = self._step(messages, position, self._digest)
        return step, [encoded(item) for item in self._translate(step)]

    def _step(self, messages: Sequence[Message], position: int, digest: str) -> HistoryStep:
        results = [m for m in messages if isinstance(m, ToolResult)]
        said = [m for m in messages if isinstance(m, UserMessage)]
        reply = next((m for m in messages if isinstance(m, AssistantMessage)), None)
        if not reply:
            return HistoryStep(None, results, said, {}, {}, moved=False)
        own = reply.origin == self.origin
        ids = {call.id: self._id_for(call.id, position, own) for call in reply.calls}
        refused = self.dialect.refused_content
        private = reply.private if own else {}
        if refused and fingerprint(private) in refused:
            private = {}
        return HistoryStep(
            reply, results, said, ids, private, private.get(BOUND_TO, digest) != digest
        )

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


def content_of(
    message: UserMessage | ToolResult, dialect: Dialect
) -> tuple[str, EncodedImage | None]:
    """A message's words, and the image that goes beside them."""
    image, note = image_in(message), ""
    if image and not dialect.images:
        image, note = None, NO_IMAGE
    elif image and dialect.refused_content and fingerprint(image) in dialect.refused_content:
        image, note = None, REFUSED_IMAGE
    elif image:
        image = fitted(image)
        note = image.note
    note = note and f"\n{note}"
    if isinstance(message, ToolResult):
        return result_text(message.name, message.result) + note, image
    text = message.text + note
    return f"<{message.label}>\n{text}\n</{message.label}>" if message.label else text, image


def fingerprint(content: object) -> str:
    return _digest("", [encoded(content)])


def _digest(earlier: str, parts: Iterable[bytes]) -> str:
    return hashlib.sha256(b"\n".join([earlier.encode(), *parts])).hexdigest()[:24]
