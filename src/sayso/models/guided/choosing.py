"""Asks a small model for its next move, among those that can still do any good."""

import json
import re
from collections.abc import Sequence
from contextlib import suppress
from itertools import takewhile

from pydantic_core import from_json

from sayso.events import Emit, Event, Notice, TextDelta
from sayso.models.base import ModelError
from sayso.models.guided.client import Asker, ChatLine, GuidedQuestion
from sayso.models.guided.grounding import grounded, lacks_a_value
from sayso.models.guided.history import Exchange, ModelMove
from sayso.models.guided.intent import is_unasked
from sayso.models.guided.locating import read_first
from sayso.models.guided.menu import CHANGE_FILE, REPLY, call_schema
from sayso.models.guided.transcript import refusal_lines
from sayso.protocol import ToolKind, ToolSpec

MAX_TOKENS = 500
MAX_MOVES = 8  # for one request, or since a check last failed
MAX_VAIN_CHANGES = 2
UNASKED = "You did not seem to ask for that, so it was not done. If you did, say so in plain words."
ADDRESS = re.compile(r"://|\w\.[a-z]{2,}\b|localhost")


async def next_move(
    asker: Asker,
    fixed: Sequence[ChatLine],
    lines: Sequence[ChatLine],
    tools: Sequence[ToolSpec],
    exchanges: Sequence[Exchange],
) -> ModelMove:
    """A move that would be in vain is not made: the model is asked again, without that tool."""
    exchange = exchanges[-1]
    offered = {tool.name: tool for tool in _still_useful(tools, exchange)}
    while True:
        tools = list(offered.values())
        chosen = await _ask(asker, GuidedQuestion(fixed, lines, MAX_TOKENS, call_schema(tools)))
        tool = offered.pop(chosen.name, None)
        if not (tool and chosen.arguments.keys() >= set(tool.parameters["required"])):
            raise _ignores_schemas(asker)
        if tool is REPLY:
            return chosen
        if await is_unasked(asker, chosen, tool.kind, exchanges):
            asker.emit(Notice(f"The model chose {tool.name}. {UNASKED}"))
            lines = [*lines, *refusal_lines(chosen, exchange.request)]
            continue
        move = grounded(chosen, tools, exchange)
        if tool is CHANGE_FILE:
            move = read_first(move.arguments["file_path"], exchange) or move
        is_repeat = _is_repeat(move, exchange.moves)
        if not (is_repeat or await lacks_a_value(asker, move, tools, exchange)):
            return move


async def _ask(asker: Asker, question: GuidedQuestion) -> ModelMove:
    """A reply's words are shown as they come."""
    words = ReplyWords(asker.emit)
    reply = await asker.ask(question, words.take)
    reply.show()
    if words.shown:
        return ModelMove(REPLY.name, {"text": words.shown})
    if reply.ending == "length":
        raise ModelError(
            f"{asker.client.endpoint.model} did not finish its call, so nothing ran. "
            "Ask for less at once, or use a larger model."
        )
    with suppress(ValueError):
        match json.loads(reply.text):
            case {"name": str(name), "arguments": dict(arguments)}:
                return ModelMove(name, arguments)
    raise _ignores_schemas(asker)


def _ignores_schemas(asker: Asker) -> ModelError:
    return ModelError(
        f"{asker.client.endpoint.host} did not keep to the JSON schema that it was given. "
        "The guided method needs a server that enforces one, such as llama.cpp or Ollama."
    )


def _still_useful(tools: Sequence[ToolSpec], exchange: Exchange) -> Sequence[ToolSpec]:
    moves = exchange.moves
    recent = list(takewhile(lambda move: not move.objections, reversed(moves)))
    last = moves[-1].result if moves else None
    if len(recent) >= MAX_MOVES or (last and last.status in ("denied", "refused")):
        return [REPLY]
    barred: set[ToolKind] = set()
    if not ADDRESS.search(exchange.request):  # or it would make one up
        barred.add("fetch")
    vain = [move for move in recent if move.name == CHANGE_FILE.name and not move.changed_a_file]
    if len(vain) >= MAX_VAIN_CHANGES:
        barred.add("edit")
    return [tool for tool in tools if tool.kind not in barred]


def _is_repeat(move: ModelMove, moves: Sequence[ModelMove]) -> bool:
    """Whether the same move was made, and nothing since could have changed its result."""
    for earlier in reversed(moves):
        if earlier.objections:
            return False
        if move.is_like(earlier):
            return True
        if earlier.changed_a_file and move.name != earlier.name:
            return False
    return False


class ReplyWords:
    """Reads a call as it arrives, and shows its words if it is a reply."""

    def __init__(self, emit: Emit) -> None:
        self.shown = self._written = ""
        self._emit = emit

    def take(self, event: Event) -> None:
        if not isinstance(event, TextDelta):
            return
        self._written += event.text
        with suppress(ValueError):
            match from_json(self._written, allow_partial="trailing-strings"):
                case {"name": REPLY.name, "arguments": {"text": str(text)}} if text != self.shown:
                    self._emit(TextDelta(text.removeprefix(self.shown)))
                    self.shown = text
