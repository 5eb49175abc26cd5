"""From a request to its calls. Values pass from call to call in code: the model retypes none.

Each step of a turn runs the chain from its start. A call that has been made gives its result, and
the first that has not stops the run, and becomes the reply.
"""

import re
from collections.abc import Sequence
from dataclasses import dataclass

from sayso.events import ToolCall, ToolResult
from sayso.models.guided.arguments import is_copied, read_arguments
from sayso.models.guided.menu import ToolMenu, closest, overlap, properties, required
from sayso.models.guided.schemas import plain
from sayso.models.guided.words import (
    BETWEEN_ITEMS,
    lists,
    quotations,
    stems,
    unexplained,
    vocabulary,
    without,
)
from sayso.protocol import Json, ToolSpec

MAX_CHAIN = 4  # calls that feed one another


@dataclass(frozen=True)
class FinishedCall:
    """A call that was made, with its result."""

    tool: ToolSpec
    arguments: Json
    result: ToolResult


class CallsNeeded(Exception):
    """The chain cannot go on until these calls are made."""

    def __init__(self, tool: ToolSpec, calls: list[Json]) -> None:
        self.tool, self.calls = tool, calls


class CannotServe(Exception):
    """The chain cannot go on at all. The message is for the user."""


class CallChain:
    """Works out the calls that one request needs, given those already `made`."""

    def __init__(self, menu: ToolMenu, made: Sequence[tuple[ToolCall, ToolResult]]) -> None:
        self.menu, self.made = menu, made

    async def run(self, request: str) -> list[FinishedCall]:
        """The outcomes that answer the request; none where it needs no tool."""
        menu = self.menu
        if not (tool := await menu.choose(request)):
            return []
        if tool not in menu.lookups:
            try:
                return await self._serve(tool, request)
            except CannotServe:
                if self.made or overlap(tool, request):
                    raise
                return []  # neither its words nor its arguments are there: it was a wrong guess
        # Lookups are much alike, and there the words are a better guide than the model.
        if tool not in (best := closest(menu.lookups, request)):
            tool = await menu.choose(request, best) or tool
        outcomes = await self._serve(tool, request)
        return await self._pass_on(outcomes[0], request) or outcomes

    def unheeded(self, request: str) -> str:
        """What the calls took no account of. A lookup gives today's day, even for "tomorrow"."""
        called = {call.name for call, _ in self.made}
        tools = [tool for tool in self.menu.tools if tool.name in called]
        if not any(tool in self.menu.lookups for tool in tools):
            return ""
        known = self.menu.lookup_words.union(*map(vocabulary, tools))
        used = str([call.arguments for call, _ in self.made])
        return unexplained(request, known, used).strip("?.!,")

    async def _serve(
        self, tool: ToolSpec, request: str, room: int = MAX_CHAIN
    ) -> list[FinishedCall]:
        arguments = await read_arguments(self.menu.asker, tool, request)
        looked_up = False
        for name in required(tool) if room else ():
            rest = _less_other_arguments(request, arguments, name)
            source = None if name in arguments else self.menu.source_of(name)
            if not source and not looked_up and tool not in self.menu.lookups:
                source = await self._lookup_meant(tool, name, arguments.get(name), rest)
                looked_up = source is not None
            if source:
                [outcome, *_] = await self._serve(source, rest, room - 1)
                arguments[name] = _value_for(tool, name, outcome)
        if missing := [name for name in required(tool) if name not in arguments]:
            raise CannotServe(
                f"The nearest tool is {tool.name}, but I found no {' or '.join(missing)} "
                "for it in your request."
            )
        return self._outcomes(tool, _fanned_out(tool, arguments, request))

    async def _lookup_meant(
        self, tool: ToolSpec, name: str, value: object, request: str
    ) -> ToolSpec | None:
        """The lookup that an argument only describes, as "the current month" does."""
        lookups, known = self.menu.lookups, self.menu.lookup_words
        hints = (stems(request) & known) - vocabulary(tool)
        if not hints or plain(properties(tool)[name], tool.parameters) != {"type": "string"}:
            return None
        text = str(value or "")
        words = stems(text) & stems(request)  # none, where the model made the value up
        if words and (
            text.strip() in quotations(request)
            or not re.fullmatch(r"[A-Za-z'’ ,?\n]+", text)
            or 2 * len(words & known) < len(stems(text))
        ):
            return None
        # In doubt, the model may say that the words are meant as they stand.
        in_doubt = len(hints) < 2 or not words <= known
        options = closest(lookups, " ".join(hints)) + ([tool] if in_doubt else [])
        chosen = await self.menu.choose(request, options)
        return None if chosen is tool else chosen

    async def _pass_on(self, outcome: FinishedCall, request: str) -> list[FinishedCall]:
        """Hand a lookup's value to one more tool, if the request has words left that ask for it."""
        value = lone_value(outcome)
        rest = unexplained(request, self.menu.lookup_words, str(outcome.arguments))
        if outcome.result.status != "ok" or value is None or not rest:
            return []
        tool = await self.menu.choose(further := f"{value} {rest}")
        if not tool or tool in self.menu.lookups:
            return []
        arguments = await read_arguments(self.menu.asker, tool, further)
        given = [str(arguments.get(name, "")).strip() for name in required(tool)]
        if str(value) not in given or "" in given or len(set(given)) < max(2, len(given)):
            return []
        return self._outcomes(tool, _fanned_out(tool, arguments, further))

    def _outcomes(self, tool: ToolSpec, calls: list[Json]) -> list[FinishedCall]:
        made = [
            FinishedCall(tool, call.arguments, result)
            for call, result in self.made
            if call.name == tool.name and call.arguments in calls
        ]
        if due := [call for call in calls if all(call != outcome.arguments for outcome in made)]:
            raise CallsNeeded(tool, due)
        return made


def lone_value(outcome: FinishedCall) -> object:
    """The one thing that a result tells, or None if it tells several."""
    result = outcome.result.result
    fields = [name for name in outcome.tool.returns if name in result] or list(result)
    news = [name for name in fields if name not in outcome.arguments]
    return result[news[0]] if len(news) == 1 else None


def failure(outcome: FinishedCall) -> str:
    return f"I could not do that. {outcome.tool.name} says: {outcome.result.result['error']}"


def _value_for(tool: ToolSpec, name: str, outcome: FinishedCall) -> object:
    if outcome.result.status != "ok":
        raise CannotServe(failure(outcome))
    value = outcome.result.result.get(name, lone_value(outcome))
    if value is None:
        raise CannotServe(f"{outcome.tool.name} gave no {name} to pass to {tool.name}.")
    is_text = plain(properties(tool)[name], tool.parameters) == {"type": "string"}
    return str(value) if is_text else value


def _less_other_arguments(request: str, arguments: Json, name: str) -> str:
    for other, value in arguments.items():
        if other != name and isinstance(value, str) and len(value.split()) == 1:
            request = without(request, value)
    return request


def _fanned_out(tool: ToolSpec, arguments: Json, request: str) -> list[Json]:
    """One call for each item, where the request lists several for an argument that takes one."""
    for items in lists(request):
        holders = [
            name
            for name, value in arguments.items()
            if is_copied(tool, name) and set(re.split(BETWEEN_ITEMS, str(value))) <= set(items)
        ]
        if holders:
            return [arguments | {holders[0]: item} for item in dict.fromkeys(items)]
    return [arguments]
