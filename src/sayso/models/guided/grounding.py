"""Keeps values that a small model made up, or miscopied, out of its calls."""

import re
from collections.abc import Sequence
from difflib import get_close_matches

from sayso.models.guided.client import Asker, NarrowQuestion
from sayso.models.guided.history import Exchange, ModelMove
from sayso.models.guided.regions import terms_in
from sayso.protocol import Json, ToolSpec

IS_GIVEN = NarrowQuestion("You say whether a request gives a value, in any words: yes or no.")


def grounded(move: ModelMove, tools: Sequence[ToolSpec], exchange: Exchange) -> ModelMove:
    """The move as it should be made, or the one that must come before it."""
    tool = next(tool for tool in tools if tool.name == move.name)
    results = [earlier.result.result for earlier in exchange.moves if earlier.result]
    arguments = move.arguments
    if tool.kind == "other":
        arguments = {name: _unquoted(value) for name, value in arguments.items()}
    if not tool.examples:  # which would have shown it when to fill in an option
        texts = {name: value for name, value in arguments.items() if isinstance(value, str)}
        invented = _unheard_of(tool, texts, exchange) - set(tool.parameters["required"])
        arguments = {name: value for name, value in arguments.items() if name not in invented}
    # A value that a tool gives for the asking, such as the time, comes from the user or that tool.
    for source in (tool for tool in tools if not tool.parameters["required"]):
        for name in arguments.keys() & set(source.returns):
            values = [result[name] for result in results if name in result]
            values += _given_like(arguments[name], exchange.request)
            if not values:
                return ModelMove(source.name, {})
            arguments[name] = values[-1]
    return ModelMove(move.name, arguments)


async def lacks_a_value(
    asker: Asker, move: ModelMove, tools: Sequence[ToolSpec], exchange: Exchange
) -> bool:
    """A number that is not in the user's words may still follow from them, as 2 does from "two"."""
    tool = next(tool for tool in tools if tool.name == move.name)
    if tool.examples or tool.kind != "other":
        return False
    required = {name: move.arguments.get(name) for name in tool.parameters["required"]}
    numbers = {name: value for name, value in required.items() if not isinstance(value, str)}
    for name in sorted(_unheard_of(tool, numbers, exchange)):
        question = f"Request: {exchange.request}\n\nDoes the request give the {name}?"
        if not await asker.affirms(IS_GIVEN, question):
            return True
    return False


def _given_like(value: object, request: str) -> list[object]:
    """The value as the user wrote it, if they did. A long number is often copied a digit short."""
    if type(value) is int:
        numbers = re.findall(r"-?\d{1,100}", request)
        return [int(close) for close in get_close_matches(str(value), numbers, 1, cutoff=0.8)]
    return [value] if str(value) in request else []


def _unquoted(value: object) -> object:
    """A small model copies the user's quotation marks too."""
    quoted = isinstance(value, str) and re.fullmatch(r"(['\"])([^'\"]+)\1", value)
    return quoted[2] if quoted else value


def _unheard_of(tool: ToolSpec, arguments: Json, exchange: Exchange) -> set[str]:
    """The arguments whose number or text is in nothing that the model was given."""
    results = (str(move.result.result) for move in exchange.moves if move.result)
    seen = " ".join((exchange.request, *(each.text for each in exchange.context), *results))
    terms, numbers = terms_in(seen), set(map(_digits, re.findall(r"\d[\d.,]*", seen)))

    def is_heard_of(value: object) -> bool:
        match value:
            case str():
                return bool(terms_in(value) & terms)
            case int() | float() if not isinstance(value, bool):
                return _digits(str(value)) in numbers
            case [_, *_]:
                return any(map(is_heard_of, value))
        return True

    fields = tool.parameters["properties"].items()
    free = (name for name, field in fields if not (isinstance(field, dict) and "enum" in field))
    return {name for name in free if not is_heard_of(arguments.get(name))}


def _digits(number: str) -> str:
    """The same for 0.05 and 5%, and for 12000 and 12,000."""
    return re.sub(r"\D", "", number.partition("e")[0]).strip("0")
