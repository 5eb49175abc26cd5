"""`@sayso.tool`. It only marks a function, so a file of tools imports none of the server."""

from collections.abc import Callable
from typing import Any, TypeVar, get_args, overload

from sayso.protocol import Risk

Function = TypeVar("Function", bound=Callable[..., Any])
MARK = "sayso_risk"
DEFAULT_RISK: Risk = "execute"


@overload
def tool(function: Function, /) -> Function: ...
@overload
def tool(*, risk: Risk = ...) -> Callable[[Function], Function]: ...
def tool(function: Any = None, /, *, risk: Risk = DEFAULT_RISK) -> Any:
    """Offer a typed function to the model. Its risk decides when a call asks first."""
    if risk not in get_args(Risk) or not (function is None or callable(function)):
        raise ValueError(f"Write @sayso.tool(risk=...), with one of {get_args(Risk)}.")

    def mark(function: Function) -> Function:
        setattr(function, MARK, risk)
        return function

    return mark(function) if function else mark
