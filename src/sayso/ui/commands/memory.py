"""Commands that show and change what sayso remembers of a project."""

import difflib
from argparse import Namespace
from collections.abc import Sequence
from typing import get_args

from sayso.events import Waiting
from sayso.models.base import ModelError, NoModel
from sayso.protocol import UsageError
from sayso.protocol.operations.memory import (
    AddNote,
    Forget,
    ListEntries,
    MemoryEntry,
    MemoryKind,
    PinNotes,
    ReadMemory,
    RewriteMemory,
)
from sayso.ui.context import Context
from sayso.workflow.compressing import as_list, compressed, lost_names

KINDS: tuple[MemoryKind, ...] = get_args(MemoryKind)


async def remember(context: Context, arguments: Namespace) -> int:
    pinned = arguments.pin or arguments.note[-1:] == ["--pin"]
    words = arguments.note[:-1] if arguments.note[-1:] == ["--pin"] else arguments.note
    if not words:
        raise UsageError("Say what to remember, as in: /remember tests run with `make check`")
    saved = await context.ask_server(AddNote(" ".join(words), pinned))
    context.frontend.say(f"Saved to memory: {saved['remembered']}")
    return 0


async def memory(context: Context, arguments: Namespace) -> int:
    actions = {
        "list": _list,
        "search": _search,
        "pin": _pin,
        "unpin": _pin,
        "edit": _edit,
        "compress": _compress,
        "delete": _delete,
        "forget": _delete,
    }
    await actions[arguments.action](context, arguments)
    return 0


async def _list(context: Context, arguments: Namespace) -> None:
    kinds = _kinds(arguments.which or KINDS)
    entries = [entry for entry in await _entries(context) if entry["kind"] in kinds]
    _show(context, entries, arguments.json)
    if not entries:
        context.frontend.note("Nothing is remembered yet. /remember saves a note.")


async def _search(context: Context, arguments: Namespace) -> None:
    if not (query := " ".join(arguments.which).strip()):
        raise UsageError("Say what to look for, as in: sayso memory search releases")
    _show(context, entries := await _entries(context, query), arguments.json)
    if not entries:
        context.frontend.note("Nothing matches.")


def _show(context: Context, entries: list[MemoryEntry], as_json: bool) -> None:
    for entry in entries:
        if as_json:
            context.frontend.say_json(entry)
            continue
        facts = [
            entry["date"],
            "pinned" if entry["pinned"] else "",
            entry["folder"] and f"saved in {entry['folder']}",
            entry["gone"] and f"gone: {entry['gone']}",
        ]
        text = entry["text"].replace("\n", "\n       ")
        listed = "; ".join(filter(None, facts))
        context.frontend.say(f"{entry['number']:>3}  {text}" + (listed and f"  ({listed})"))


async def _pin(context: Context, arguments: Namespace) -> None:
    notes = [entry for entry in await _entries(context) if entry["kind"] == "notes"]
    advice = f"Name the notes to {arguments.action}, by their numbers in `memory list`."
    texts = [entry["text"] for entry in _numbered(notes, arguments.which, advice)]
    await context.ask_server(PinNotes(texts, pinned=arguments.action == "pin"))
    for text in texts:
        context.frontend.say(f"{arguments.action.capitalize()}ned: {text}")


async def _edit(context: Context, arguments: Namespace) -> None:
    for kind in _kinds(arguments.which or ["notes"]):
        was = (await context.ask_server(ReadMemory()))[kind]["text"]
        text = await context.frontend.edit(was)
        await context.ask_server(RewriteMemory(kind, was, text, backup=False))
        context.frontend.say(f"The {kind} are {'unchanged' if text == was else 'saved'}.")


async def _delete(context: Context, arguments: Namespace) -> None:
    which = KINDS if arguments.which == ["all"] else arguments.which
    if which and set(which) <= set(KINDS):
        for kind in _kinds(which):
            await context.ask_server(Forget(kind))
            context.frontend.say(f"Deleted all the {kind}.")
        return
    advice = "Name what to delete: numbers from `memory list`, notes, summaries or all."
    for entry in _numbered(await _entries(context), which, advice):
        await context.ask_server(Forget(entry["kind"], [entry["text"]]))
        context.frontend.say(f"Deleted: {entry['text']}")


async def _compress(context: Context, arguments: Namespace) -> None:
    frontend = context.frontend
    for kind in _kinds(arguments.which or ["notes"]):
        was = (await context.ask_server(ReadMemory()))[kind]["text"]
        entries = [entry for entry in await _entries(context) if entry["kind"] == kind]
        texts = [entry["text"] for entry in entries if not entry["pinned"]]
        before = as_list(texts)
        after = await _shorten(context, kind, texts) if texts else before
        if len(after) >= len(before):
            frontend.say(f"The {kind} could not be made shorter, and are unchanged.")
            continue
        lines = before.split("\n"), after.split("\n")
        frontend.say_diff("\n".join(difflib.unified_diff(*lines, "before", "after", lineterm="")))
        if lost := ", ".join(lost_names(before, after)):
            if not frontend.can_ask:
                raise ModelError(
                    f"The {kind} are unchanged: the model's version loses {lost:.500}."
                )
            frontend.note(f"This version loses {lost:.500}.")
        if not frontend.can_ask or await frontend.confirm(f"Replace the {kind}?"):
            done = await context.ask_server(RewriteMemory(kind, was, after, backup=True))
            frontend.say(f"Compressed the {kind}. The old ones are in {done['backup']}.")


async def _shorten(context: Context, kind: MemoryKind, texts: list[str]) -> str:
    distinct = as_list(dict.fromkeys(texts))
    try:
        model = context.agent.model
    except NoModel:
        context.frontend.note("No model is configured, so only exact repeats are removed.")
        return distinct
    context.frontend.show(Waiting(f"Compressing the {kind}"))
    try:
        return await compressed(model, kind, distinct)
    except ModelError as error:
        raise ModelError(f"The {kind} are unchanged. {error}") from error


async def _entries(context: Context, query: str = "") -> list[MemoryEntry]:
    return (await context.ask_server(ListEntries(query)))["entries"]


def _numbered(entries: list[MemoryEntry], numbers: Sequence[str], advice: str) -> list[MemoryEntry]:
    by_number = {str(entry["number"]): entry for entry in entries}
    if not numbers or not set(numbers) <= set(by_number):
        raise UsageError(advice)
    return [by_number[number] for number in dict.fromkeys(numbers)]


def _kinds(names: Sequence[str]) -> list[MemoryKind]:
    if not set(names) <= set(KINDS):
        raise UsageError("Name notes, summaries or both.")
    return [kind for name in names for kind in KINDS if kind == name]
