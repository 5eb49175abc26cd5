"""Keeps values that a small model made up, or miscopied, out of its calls."""

import re
from collections.abc import Sequence
from difflib import get_close_matches

from sayso.models.guided.history import Exchange, ModelMove
from sayso.models.guided.menu import suppliers
from sayso.models.guided.regions import terms_in
from sayso.protocol import Json, ToolSpec

NUMBER = re.compile(r"\d+(?:[.,]\d+)*")


def grounded(
    move: ModelMove, tools: Sequence[ToolSpec], exchanges: Sequence[Exchange]
) -> ModelMove:
    """The move as it should be made."""
    tool, exchange = next(tool for tool in tools if tool.name == move.name), exchanges[-1]
    arguments = dict(move.arguments)
    if not tool.examples:  # which would have shown it when to fill in an option
        texts = {name: value for name, value in arguments.items() if isinstance(value, str)}
        invented = unheard_of(tool, texts, exchange) - set(tool.parameters["required"])
        arguments = {name: value for name, value in arguments.items() if name not in invented}
    seen = " ".join((*(earlier.request for earlier in exchanges[:-1]), text_seen(exchange)))
    for name in arguments.keys() & suppliers(tools):  # one that is left out will be supplied
        if given := _given_like(arguments.pop(name), seen):
            arguments[name] = given[0]
    return ModelMove(move.name, arguments)


def _given_like(value: object, seen: str) -> list[object]:
    """The value as it was given, if it was. A long number is often copied a digit short."""
    if type(value) is int:
        numbers = re.findall(r"-?\d{1,100}", seen)
        return [int(close) for close in get_close_matches(str(value), numbers, 1, cutoff=0.8)]
    return [value] if str(value) in seen else []


def text_seen(exchange: Exchange) -> str:
    results = (str(move.result.result) for move in exchange.moves if move.result)
    return " ".join((exchange.request, *(each.text for each in exchange.context), *results))


def unheard_of(tool: ToolSpec, arguments: Json, exchange: Exchange) -> set[str]:
    """The arguments whose number or text is in nothing that the model was given."""
    seen = text_seen(exchange)
    terms, numbers = terms_in(seen), set(map(digits_of, NUMBER.findall(seen)))

    def is_heard_of(value: object) -> bool:
        match value:
            case str():
                return bool(terms_in(value) & terms)
            case int() | float() if not isinstance(value, bool):
                return digits_of(str(value)) in numbers
            case [_, *_]:
                return any(map(is_heard_of, value))
        return True

    fields = tool.parameters["properties"].items()
    free = (name for name, field in fields if not (isinstance(field, dict) and "enum" in field))
    return {name for name in free if not is_heard_of(arguments.get(name))}


def digits_of(number: str) -> str:
    """The same for 0.05 and 5%, and for 12000 and 12,000."""
    return re.sub(r"\D", "", number.partition("e")[0]).strip("0")
