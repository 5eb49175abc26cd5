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
    talking = bool(context.agent.conversation.messages)
    request = Undo(remind_caller=talking, paths=tuple(arguments.paths))
    done = "Undid part of" if request.paths else "Undid"
    return await _restore(context, arguments, request, done)


async def redo(context: Context, arguments: Namespace) -> int:
    talking = bool(context.agent.conversation.messages)
    return await _restore(context, arguments, Redo(remind_caller=talking), "Redid")


async def diff(context: Context, arguments: Namespace) -> int:
    changes = await context.ask_server(DiffLastTurn(whole_conversation=arguments.all))
    if arguments.json:
        context.frontend.say_json(changes)
        return 0
    if changes["files"]:
        context.frontend.say_diff("".join(file["diff"] for file in changes["files"]))
    if in_git := changes.get("git"):
        context.frontend.say(f"Changed in git: {', '.join(in_git)}.")
    if gaps := _gaps(changes):
        context.frontend.say("\n".join(["Not shown, and undo cannot restore:", *gaps]))
    elif not (changes["files"] or in_git):
        context.frontend.note("No changes to show.")
    return 0


async def _restore(context: Context, arguments: Namespace, request: Undo | Redo, done: str) -> int:
    report = await context.ask_server(request)
    if arguments.json:
        context.frontend.say_json(report)
    elif report["turn"] is None:
        context.frontend.say(f"Nothing to {request.route}.")
    else:
        owner = report["conversation"]
        whose = "" if owner in ("", context.agent.conversation.id) else f" of conversation {owner}"
        context.frontend.say("\n".join([f"{done} a turn{whose}.", *report_lines(report)]))
    return 0


def report_lines(report: RestoreReport) -> list[str]:
    lines = _capped([f"  {EFFECTS[row['kind']]:<8}  {_name(row)}" for row in report["restored"]])
    lines += _capped([f"  {'in git':<8}  {what}" for what in report.get("git", ())])
    if report["conflicts"]:
        lines += ["Conflicts, kept as they are:", *map(_with_reason, report["conflicts"])]
    if gaps := _gaps(report):
        lines += ["Not restored:", *gaps]
    if copies := report.get("copies"):
        lines.append(f"The versions that could not be put back are in {copies}")
    return lines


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
