"""The real calls behind a small model's move: its own, and those that the runtime adds to it."""

from collections.abc import Sequence

from sayso.events import Notice, ToolResult
from sayso.models.guided.client import Asker
from sayso.models.guided.editing import EditWish, rewritten
from sayso.models.guided.history import Exchange, ModelMove
from sayso.models.guided.locating import is_known, is_unnamed_test, pick_file, untouched_files
from sayso.models.guided.menu import CHANGE_FILE, real_name, suppliers
from sayso.models.guided.regions import excerpt
from sayso.models.guided.splicing import fenced, smallest_edit
from sayso.models.guided.transcript import (
    HITS_SHOWN,
    RESULT_ROOM,
    as_text,
    outcome,
    without_numbers,
)
from sayso.protocol import ToolSpec
from sayso.protocol.builtin_calls import EDIT, GLOB, GREP, READ, SEARCH_CODE, BuiltinCall

SEARCH_RESULTS = 10
MAX_QUERY = 1000  # characters


def first_call(
    move: ModelMove, exchanges: Sequence[Exchange], tools: Sequence[ToolSpec]
) -> BuiltinCall:
    if move.name == CHANGE_FILE.name:
        path = move.arguments["file_path"]
        is_guess = not (is_known(path, exchanges) or is_unnamed_test(path, exchanges))
        if is_guess and _can_search(tools):
            return _search(exchanges[-1])
        return BuiltinCall(READ, move.arguments)  # so that no file is ever written unread
    name = real_name(move.name, tools)
    if name == GREP != move.name:
        return BuiltinCall(name, move.arguments | {"output_mode": "content", "-i": True})
    return _completed(move, exchanges[-1], tools)


def _completed(move: ModelMove, exchange: Exchange, tools: Sequence[ToolSpec]) -> BuiltinCall:
    """The call with the values that other tools supply, or else the call that gets one."""
    name, arguments = real_name(move.name, tools), dict(move.arguments)
    required = next(tool for tool in tools if tool.name == name).parameters.get("required", ())
    results = [result for earlier in exchange.moves for _, result in earlier.made]
    for value, supplier in suppliers(tools).items():
        if value in required and value not in arguments:
            if not (supplied := [each.result for each in results if each.name == supplier]):
                return BuiltinCall(supplier, {})
            arguments[value] = supplied[-1].get(value)
    return BuiltinCall(name, arguments)


async def next_call(
    asker: Asker, exchanges: Sequence[Exchange], tools: Sequence[ToolSpec], varied: bool
) -> BuiltinCall | None:
    """What the last move still needs, before the model is asked for another."""
    exchange = exchanges[-1]
    if not exchange.moves or not (result := exchange.moves[-1].result):
        return None
    move = exchange.moves[-1]
    if result.status not in ("ok", "failed"):
        return None
    if result.name != move.name and result.name in suppliers(tools).values():
        return _completed(move, exchange, tools)
    if move.name != CHANGE_FILE.name:
        if result.name == GREP and _found_nothing(result) and (named := untouched_files(exchanges)):
            return BuiltinCall(READ, {"file_path": named[0]})
        has_searched = any(r.name == SEARCH_CODE for m in exchange.moves for _, r in m.made)
        may_search = _can_search(tools) and not has_searched
        return _search(exchange) if may_search and _found_nothing(result) else None
    if result.name == SEARCH_CODE:
        found = result.result.get("results", ())
        hits = [hit for hit in found if not is_unnamed_test(hit["path"], exchanges)][:HITS_SHOWN]
        path = await pick_file(asker, exchange.request, hits, move.arguments["file_path"])
        return BuiltinCall(READ, {"file_path": path})
    if result.name != READ:
        return None
    if is_unnamed_test(path := move.arguments["file_path"], exchanges):
        if len(move.made) == 1 and _can_search(tools):  # its text leads to the code that it tests
            return _search(exchange, _text_of(result)[: MAX_QUERY // 2])
        asker.emit(Notice(f"{path} is a test. To have it written, name it in your request."))
        return None
    return await _edit(asker, exchange, result, varied)


def _can_search(tools: Sequence[ToolSpec]) -> bool:
    return any(tool.name == SEARCH_CODE and tool.kind == "search" for tool in tools)


def _search(exchange: Exchange, hint: str = "") -> BuiltinCall:
    # On one line, or the search would look for a traceback's message and nothing else.
    query = " ".join(f"{hint} {exchange.request} {_last_output(exchange)}".split())
    return BuiltinCall(SEARCH_CODE, {"query": query[:MAX_QUERY], "limit": SEARCH_RESULTS})


def _found_nothing(result: ToolResult) -> bool:
    is_empty = [] in (result.result.get("files"), result.result.get("matches"))
    return result.name in (READ, GREP, GLOB) and (is_empty or result.status == "failed")


async def _edit(
    asker: Asker, exchange: Exchange, read: ToolResult, varied: bool
) -> BuiltinCall | None:
    *earlier, move = exchange.moves
    path = move.arguments["file_path"]
    lines = _text_of(read).split("\n") if read.result.get("content") else []
    wish = EditWish(
        path,
        lines,
        exchange.request,
        evidence="\n\n".join(filter(None, (_other_file(exchange, path), _last_output(exchange)))),
        varied=varied or any(move.is_like(other) for other in earlier),
    )
    if (new := await rewritten(asker, wish)) is None:
        return None
    # With no text to replace, Edit makes a file, and refuses if one is there.
    old_text, new_text = smallest_edit(lines, new) if lines else ("", "\n".join(new) + "\n")
    return BuiltinCall(EDIT, {"file_path": path, "old_string": old_text, "new_string": new_text})


def _text_of(read: ToolResult) -> str:
    return without_numbers(read.result.get("content", ""))


def _other_file(exchange: Exchange, path: str) -> str:
    """The last that was read, and not in order to be changed."""
    for move in reversed(exchange.moves):
        for call, result in () if move.changed_a_file else move.made:
            other = call.arguments.get("file_path")
            if call.name == READ and result.status == "ok" and other != path:
                shown = excerpt(_text_of(result), exchange.request, RESULT_ROOM)
                return f"{other}:\n{fenced(shown)}"
    return ""


def _last_output(exchange: Exchange) -> str:
    """Of a command or a check."""
    for move in reversed(exchange.moves):
        if move.objections:
            return as_text(move.objections[-1], exchange.request)
        if move.made and move.made[-1][0].kind == "command":
            return outcome(move, exchange.request)
    return ""
