"""The seam between the loop and any model."""

from abc import ABC, abstractmethod
from collections.abc import Sequence
from dataclasses import dataclass, field
from typing import Literal, NamedTuple
from urllib.parse import urlsplit

from sayso.events import AssistantMessage, Emit, Message
from sayso.protocol import SaysoError, ToolSpec, UsageError
from sayso.providers import ApiName

CallStyle = Literal["native", "text", "guided"]


class ModelError(SaysoError):
    """The model gave no reply, and trying again will not help."""


class NoModel(UsageError):
    """No model is configured."""


class ContextOverflow(ModelError):
    """The request does not fit the model's window."""


@dataclass(frozen=True)
class Endpoint:
    """Where a model is, and how to speak to it."""

    base_url: str
    model: str
    api: ApiName = "chat"  # to begin with: a refusal can change it
    tool_calls: CallStyle = "native"
    provider: str = ""  # whose dialect it speaks; empty for a plain compatible server
    key: str = field(default="", repr=False)
    key_variable: str = ""
    key_source: str = ""  # such as "OPENAI_API_KEY in .env"
    openai_headers: bool = False  # whether OPENAI_ORG_ID and its like are meant for it
    context_window: int | None = None
    reasoning_effort: str = ""
    stream: bool = True
    first_token_seconds: float = 900  # a laptop can take minutes to read a long prompt
    stall_seconds: float = 180
    prices: tuple[float, float] | None = None  # USD for a million tokens in, and out

    @property
    def host(self) -> str:
        """With its port, and without any password that the address holds."""
        return urlsplit(self.base_url).netloc.rpartition("@")[2]


@dataclass(frozen=True)
class Request:
    """One question to a model. Every call in `messages` is followed by its result."""

    system: str
    messages: Sequence[Message]
    tools: Sequence[ToolSpec] = ()
    conversation: str = ""


class ListedModel(NamedTuple):
    """One entry of an endpoint's list."""

    name: str
    window: int | None = None
    prices: tuple[float, float] | None = None  # USD for a million tokens in, and out
    retires: str = ""  # a date


class Model(ABC):
    """Whatever gives the loop its next message: a service, a local server or a test's script."""

    name: str  # as the user should see it
    description: str = ""  # for the banner: where it runs, and where its key came from
    choice: str = ""  # how the user named it for this conversation; empty for their default
    notice: str = ""  # what to say of its key where there is no banner
    api_name: ApiName | None = None  # how its endpoint is asked, if the user has a say in that
    varied: bool = False  # one of several tries, so it should not give its likeliest reply

    async def warm_up(self) -> None:  # noqa: B027
        """Load what the first reply needs. The loop calls this while the tool server starts."""

    async def others(self) -> list[ListedModel]:
        """The models that its endpoint offers, itself among them."""
        return [ListedModel(self.name)]

    @abstractmethod
    async def reply(self, request: Request, emit: Emit) -> AssistantMessage:
        """Give the next message, emitting text as it comes. Cancelling it stops the request."""

    @abstractmethod
    async def context_window(self) -> int | None:
        """How many tokens a request may hold, or None where that is not known."""

    @abstractmethod
    async def disconnect(self) -> None:
        """Close connections, which belong to one event loop. The next reply opens new ones."""
