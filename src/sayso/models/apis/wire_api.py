"""What an API must supply: the form of a request, and a reader for its reply."""

from abc import ABC, abstractmethod
from collections.abc import Callable, Iterable, Sequence
from typing import TypeVar

from sayso.events import Emit
from sayso.models.apis.encoding import BOUND_TO, EncodedHistory, HistoryStep, body_with
from sayso.models.apis.partial_reply import PartialReply
from sayso.models.apis.tool_schemas import acceptable
from sayso.models.base import Request
from sayso.models.window import ContextWindow
from sayso.models.wire.transport import Transport, encoded
from sayso.protocol import Json, ToolSpec
from sayso.providers import Dialect

ReplyType = TypeVar("ReplyType", bound=PartialReply)


class WireApi(ABC):
    """One endpoint's API, in one dialect. A change of dialect makes a new one."""

    path: str

    def __init__(self, transport: Transport, dialect: Dialect, window: ContextWindow) -> None:
        self.transport, self.dialect, self.window = transport, dialect, window
        self.endpoint = transport.endpoint
        self.history = EncodedHistory(self.origin, dialect, self.translate)
        self.optional_fields: list[str] = []  # of the last request
        self._tools: tuple[Sequence[ToolSpec], list[bytes]] = (), []

    @property
    def origin(self) -> str:
        """Marks its replies, whose reasoning is of use to no other model or host."""
        return f"{self.endpoint.model} at {self.endpoint.host}"

    @abstractmethod
    def translate(self, step: HistoryStep) -> Iterable[Json]:
        """One step of the history, in this API's form."""

    @abstractmethod
    def tool_forms(self, tools: Sequence[ToolSpec]) -> list[Json]:
        """The request's `tools`."""

    @abstractmethod
    async def ask(self, request: Request, emit: Emit) -> PartialReply:
        """Send one request, and read its reply."""

    def encoded_tools(self, request: Request) -> list[bytes]:
        """Encoded once, since a conversation's list never changes."""
        if request.tools is not self._tools[0]:
            forms = self.tool_forms(acceptable(request.tools, self.dialect))
            self._tools = request.tools, [encoded(form) for form in forms]
        return self._tools[1]

    def body(self, options: Json, **lists: Sequence[bytes]) -> bytes:
        """`options` are the fields that a request can do without, if the server refuses them."""
        kept = {k: v for k, v in options.items() if k not in self.dialect.refused_fields}
        self.optional_fields = list(kept)
        return body_with(self.required_fields() | kept, **lists)

    def required_fields(self) -> Json:
        return {"model": self.endpoint.model, "stream": self.endpoint.stream}

    async def send(
        self, body: bytes, digest: str, new_reply: Callable[[], ReplyType], emit: Emit
    ) -> ReplyType:
        reply = await self.transport.read(self.path, body, new_reply, emit)
        reply.finish()
        if reply.private:
            reply.private[BOUND_TO] = digest
        return reply
