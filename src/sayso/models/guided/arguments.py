"""A call's arguments. The model reads them out of the request, and what it invents is dropped."""

import re
from collections.abc import Callable
from itertools import permutations

from sayso.models.guided.asking import Asker, FewShotPrompt
from sayso.models.guided.menu import MAX_EXAMPLES, properties, required
from sayso.models.guided.schemas import described, plain
from sayso.models.guided.words import digits, first_sentence, quotations, spans, stems, vocabulary
from sayso.protocol import Json, ToolSpec

INSTRUCTION = "Give the function's arguments for the request, as JSON."
PROMPT = FewShotPrompt(
    f"{INSTRUCTION} Take the values from the request.",
    [
        (
            "Function: rent_van. Rent a van.\n"
            "- city (string): Where to pick it up.\n"
            "- days (integer): For how long.\n"
            "- discount (number, optional): As a fraction.\n"
            "- colour (string, optional): Its colour.\n"
            "Request: I need a van in Lyon for two days, at 15% off.",
            {"city": "Lyon", "days": 2, "discount": 0.15},
        )
    ],
)
MAX_TOKENS = 400
MAX_WORDS_TO_SPAN = 25
LONG_NUMBER = re.compile(r"(?<![\d.])\d{10,}(?!\.?\d)")  # more than a small model copies right


async def read_arguments(asker: Asker, tool: ToolSpec, request: str) -> Json:
    """The arguments that the request gives. One that is required may be missing."""
    fields = _fields(tool, request)
    needed = [name for name in required(tool) if name in fields]
    if not fields:
        return {}
    card = f"Function: {tool.name}. {first_sentence(tool.description)}"
    if tool.examples:
        examples = [
            (e.request, {name: e.arguments[name] for name in _shown(tool) if name in e.arguments})
            for e in tool.examples[:MAX_EXAMPLES]
        ]
        prompt, question = FewShotPrompt(f"{INSTRUCTION}\n{card}", examples), request
    else:
        lines = [
            described(name, fields[name], properties(tool)[name], name in needed) for name in fields
        ]
        prompt, question = PROMPT, "\n".join([card, *lines, f"Request: {request}"])
    given = await asker.ask(prompt, question, fields, needed, MAX_TOKENS)
    return _without_inventions(tool, given, request)


def _without_inventions(tool: ToolSpec, given: Json, request: str) -> Json:
    founded = {name for name, value in given.items() if _is_founded(tool, name, value, request)}
    # Made to choose among a request's words, a model that finds none picks the same ones again.
    copies = {name: f" {given[name]} " for name in given if is_copied(tool, name)}
    for (_, inner), (name, outer) in permutations(copies.items(), 2):
        if inner in outer and request.count(inner.strip()) < 2:
            founded.discard(name)
    # "USD" for "dollars" is no invention, if the request plainly gives the rest.
    needed = given.keys() & required(tool)
    if not tool.examples and 2 * len(founded & needed) > len(needed):
        founded |= {name for name in needed if type(given[name]) not in (int, float)}
    return {name: value for name, value in given.items() if name in founded}


def is_copied(tool: ToolSpec, name: str) -> bool:
    """Whether every example takes this argument from its request, word for word."""
    return _always(tool, name, lambda value, request: isinstance(value, str) and value in request)


def _always(tool: ToolSpec, name: str, holds: Callable[[object, str], bool]) -> bool:
    found = [holds(e.arguments[name], e.request) for e in tool.examples if name in e.arguments]
    return bool(found) and all(found)


def _shown(tool: ToolSpec) -> list[str]:
    """The required parameters first. Where there are examples, only the others that they use."""
    optional = [
        name
        for name in properties(tool)
        if not tool.examples or any(name in example.arguments for example in tool.examples)
    ]
    return list(dict.fromkeys([*required(tool), *optional]))


def _fields(tool: ToolSpec, request: str) -> Json:
    """A schema for each argument that the request could give, as narrow as is safe."""
    fields = {}
    phrases = spans(request) if len(request.split()) <= MAX_WORDS_TO_SPAN else []
    for name in _shown(tool):
        schema = plain(properties(tool)[name], tool.parameters)
        is_number = schema.get("type") in ("integer", "number")
        if is_number and name in required(tool) and not _may_give_number(tool, name, request):
            continue
        if schema.get("type") == "integer" and LONG_NUMBER.search(request):
            schema = {"enum": [int(number) for number in re.findall(r"-?\d{1,40}", request)]}
        elif "enum" not in schema and is_copied(tool, name) and phrases:
            schema = {"type": "string", "enum": phrases}
        fields[name] = schema
    return fields


def _may_give_number(tool: ToolSpec, name: str, request: str) -> bool:
    if _always(tool, name, lambda value, _: bool(LONG_NUMBER.fullmatch(str(value)))):
        return bool(LONG_NUMBER.search(request))
    return bool(digits(request))


def _is_founded(tool: ToolSpec, name: str, value: object, request: str) -> bool:
    if not tool.examples and isinstance(value, bool) and name not in required(tool):
        return bool(stems(name) & stems(request))
    if not tool.examples or type(value) in (int, float):
        return _echoes(value, request)
    if is_copied(tool, name) and value not in quotations(request):
        # In "What is the weather?", "weather" names the tool and not a city.
        own = stems(f"{tool.name} {name}") if name in required(tool) else vocabulary(tool)
        words = stems(str(value))
        return not (words and words <= own and re.fullmatch(r"[A-Za-z ]+", str(value)))
    # A value may be composed, as a pattern is. An optional one is often just an example's.
    return name in required(tool) or _echoes(value, request) or not _always(tool, name, _echoes)


def _echoes(value: object, request: str) -> bool:
    """Whether some of a value can be traced to the request."""
    match value:
        case bool():
            return True
        case int() | float():
            return bool(digits(str(value).partition("e")[0]) & digits(request))
        case list():
            return any(_echoes(part, request) for part in value)
        case dict():
            return _echoes(list(value.values()), request)
        case str() if value.strip():
            begun = [word for word in stems(value) if len(word) > 1]  # as "py" begins "Python"
            return bool(
                re.search(rf"(?<!\w){re.escape(value)}(?!\w)", request, re.IGNORECASE)
                or any(word.startswith(tuple(begun)) for word in stems(request))
                or (re.search(r"\d", value) and digits(value) & digits(request))
            )
    return False
