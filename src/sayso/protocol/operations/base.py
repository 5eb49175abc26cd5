"""What ties a request to its route, its answer and the function that gives that answer."""

from collections.abc import Awaitable, Callable
from dataclasses import asdict, dataclass, fields
from typing import Any, ClassVar, Generic, Self, TypedDict, TypeVar, get_args

from sayso.protocol import Caller, Json

Result = TypeVar("Result")
Subject = TypeVar("Subject")


@dataclass(frozen=True)
class Operation(Generic[Result]):
    """A request. A subclass's fields are its JSON body, and `Result` is its answer's TypedDict."""

    route: ClassVar[str]
    stops_with_client: ClassVar[bool] = False  # whether it is cancelled when its client leaves
    __pydantic_config__: ClassVar[Json] = {"extra": "forbid"}

    @property
    def body(self) -> Json:
        """Defaults are left out, so that a server which is older than a field still answers."""
        values = asdict(self)
        return {f.name: values[f.name] for f in fields(self) if values[f.name] != f.default}

    @classmethod
    def is_answered_by(cls, body: Json) -> bool:
        """Another program's server may answer 200 to any path."""
        [result] = get_args(vars(cls)["__orig_bases__"][0])
        return all(name in body for name in getattr(result, "__required_keys__", ()))

    @classmethod
    def handled_by(
        cls, function: Callable[[Self, Subject, Caller], Result | Awaitable[Result]]
    ) -> "Handler[Subject]":
        """Has mypy check that `function` takes this request, and gives its answer."""
        return Handler(cls, function)


@dataclass(frozen=True)
class Handler(Generic[Subject]):
    """The server's function for one operation. It works on a `Subject`, such as the workspace."""

    operation: type[Operation[Any]]
    function: Callable[[Any, Subject, Caller], object]


class Nothing(TypedDict):
    """The answer of an operation that is only done."""
