"""Commands that show, take back and remake what turns changed."""

from argparse import Namespace

from sayso.protocol.operations.changes import (
    DiffLastTurn,
    ListChanges,
    Redo,
    Undo,
)
from sayso.ui.commands.rewind import ask_to_restore, cancel_rewind
from sayso.ui.context import Context
from sayso.ui.restore_report import gap_lines, report_lines


async def undo(context: Context, arguments: Namespace) -> int:
    talking = bool(context.agent.conversation.messages)
    request = Undo(remind_caller=talking, paths=tuple(arguments.paths))
    done = "Undid part of" if request.paths else "Undid"
    return await _restore(context, arguments, request, done)


async def redo(context: Context, arguments: Namespace) -> int:
    if (report := await cancel_rewind(context)) is None:
        talking = bool(context.agent.conversation.messages)
        return await _restore(context, arguments, Redo(remind_caller=talking), "Redid")
    if arguments.json:
        context.frontend.say_json(report)
    else:
        lines = report_lines(report) if report["turn"] else []
        context.frontend.say("\n".join(["Took the rewind back.", *lines]))
    return 0


async def diff(context: Context, arguments: Namespace) -> int:
    if arguments.all and context.in_repl:  # the open conversation's, even if it changed nothing
        changes = await context.ask_server(ListChanges())
    else:
        changes = await context.ask_server(DiffLastTurn(whole_conversation=arguments.all))
    if arguments.json:
        context.frontend.say_json(changes)
        return 0
    if changes["files"]:
        context.frontend.say_diff("".join(file["diff"] for file in changes["files"]))
    if in_git := changes.get("git"):
        context.frontend.say(f"Changed in git: {', '.join(in_git)}.")
    if gaps := gap_lines(changes):
        context.frontend.say("\n".join(["Not shown, and undo cannot restore:", *gaps]))
    elif not (changes["files"] or in_git):
        context.frontend.note("No changes to show.")
    return 0


async def _restore(context: Context, arguments: Namespace, request: Undo | Redo, done: str) -> int:
    report = await ask_to_restore(context, request)
    if arguments.json:
        context.frontend.say_json(report)
    elif report["turn"] is None:
        context.frontend.say(f"Nothing to {request.route}.")
    else:
        owner = report["conversation"]
        whose = "" if owner in ("", context.agent.conversation.id) else f" of conversation {owner}"
        context.frontend.say("\n".join([f"{done} a turn{whose}.", *report_lines(report)]))
    return 0
