"""The arguments of the agent's own tools: their schemas, and reading them from a call."""

from collections.abc import Sequence
from typing import TypeVar

from sayso.events import ToolCall
from sayso.protocol import Json

Shape = TypeVar("Shape")
TEXT: Json = {"type": "string"}


class BadArguments(Exception):
    """A call does not fit its tool's schema."""


def object_of(required: Sequence[str], **properties: Json) -> Json:
    return {"type": "object", "properties": properties, "required": list(required)}


def list_of(items: Json) -> Json:
    return {"type": "array", "items": items}


def required_text(call: ToolCall, name: str) -> str:
    text = call.arguments.get(name)
    if not (isinstance(text, str) and text.strip()):
        raise BadArguments(f"{name} must be text that is not empty.")
    return text


def read_as(shape: type[Shape], value: object) -> Shape:
    """Arguments as a typed value. A null counts as absent."""
    from pydantic import TypeAdapter, ValidationError

    try:
        return TypeAdapter(shape).validate_python(_without_nulls(value))
    except ValidationError as error:
        fault = error.errors()[0]
        raise BadArguments(f"{'.'.join(map(str, fault['loc']))}: {fault['msg']}.") from None


def _without_nulls(value: object) -> object:
    if isinstance(value, dict):
        return {name: _without_nulls(part) for name, part in value.items() if part is not None}
    return list(map(_without_nulls, value)) if isinstance(value, list) else value
