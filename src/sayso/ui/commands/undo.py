"""Commands that show, take back and remake what turns changed."""

from argparse import Namespace

from sayso.protocol.operations.changes import (
    ChangedPath,
    Changes,
    DiffLastTurn,
    Redo,
    RestoreReport,
    SkippedPath,
    Undo,
)
from sayso.ui.context import Context

MAX_LISTED = 40  # of the paths that were restored, or are not covered; conflicts are all named
EFFECTS = {"created": "restored", "deleted": "removed", "modified": "restored", "mode": "mode"}


async def undo(context: Context, arguments: Namespace) -> int:
    return await _restore(context, arguments, Undo, "Undid")


async def redo(context: Context, arguments: Namespace) -> int:
    return await _restore(context, arguments, Redo, "Redid")


async def diff(context: Context, arguments: Namespace) -> int:
    changes = await context.ask_server(DiffLastTurn(whole_conversation=arguments.all))
    if arguments.json:
        context.frontend.say_json(changes)
        return 0
    if changes["files"]:
        context.frontend.say_diff("".join(file["diff"] for file in changes["files"]))
    if gaps := _gaps(changes):
        context.frontend.say("\n".join(["Not shown, and undo cannot restore:", *gaps]))
    elif not changes["files"]:
        context.frontend.note("No changes to show.")
    return 0


async def _restore(
    context: Context, arguments: Namespace, operation: type[Undo | Redo], done: str
) -> int:
    conversation = context.agent.conversation
    talking = bool(conversation.messages)
    report = await context.ask_server(operation(remind_caller=talking))
    if arguments.json:
        context.frontend.say_json(report)
    elif report["turn"] is None:
        context.frontend.say(f"Nothing to {operation.route}.")
    else:
        owner = report["conversation"]
        whose = "" if owner in ("", conversation.id) else f" of conversation {owner}"
        lines = [f"{done} a turn{whose}."]
        lines += _capped([f"  {EFFECTS[r['kind']]:<8}  {_name(r)}" for r in report["restored"]])
        if report["conflicts"]:
            lines += ["Conflicts, kept as they are:", *map(_with_reason, report["conflicts"])]
        if gaps := _gaps(report):
            lines += ["Not restored:", *gaps]
        context.frontend.say("\n".join(lines))
    return 0


def _gaps(report: Changes | RestoreReport) -> list[str]:
    paths = _capped([_with_reason(row) for row in report["uncovered"]])
    return paths + [f"  {caveat}" for caveat in report["caveats"]]


def _with_reason(row: ChangedPath | SkippedPath) -> str:
    return f"  {_name(row)} ({row['reason']})"


def _name(row: ChangedPath | SkippedPath) -> str:
    path = row["path"]
    return path if path.isprintable() else repr(path)


def _capped(lines: list[str]) -> list[str]:
    more = len(lines) - MAX_LISTED
    return lines if more <= 0 else [*lines[:MAX_LISTED], f"  and {more:,} more"]
