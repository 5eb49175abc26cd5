"""Goes back to before an earlier prompt: in the files, in the conversation, or in both."""

from argparse import Namespace
from asyncio import CancelledError
from typing import NamedTuple

from sayso.conversation.conversation import Conversation
from sayso.conversation.log import Log, recent_logs
from sayso.conversation.rewinding import events_in_force, first_prompts
from sayso.events import RewindCancelled, Rewound, UserMessage
from sayso.protocol import UsageError
from sayso.protocol.operations.changes import Redo, RestoreReport, Undo
from sayso.ui.choices import Choice
from sayso.ui.context import Context
from sayso.ui.restore_report import report_lines
from sayso.ui.text import counted, one_line


class RewindScope(NamedTuple):
    """What goes back."""

    files: bool
    chat: bool
    name: str


BOTH = RewindScope(True, True, "the files and the conversation")
FILES = RewindScope(True, False, "the files")
CHAT = RewindScope(False, True, "the conversation")
NOTHING_RESTORED: RestoreReport = {"turn": None}
INTERRUPTED = (
    "Interrupted, perhaps with only some files put back. Nothing is lost: "
    "if it had begun, the same command finishes it."
)


async def rewind(context: Context, arguments: Namespace) -> int:
    if arguments.files_only and arguments.chat_only:
        raise UsageError("Give --files-only or --chat-only, not both. Without them, both go back.")
    if not (log := _log_meant(context)):
        raise UsageError("There is nothing to rewind yet. /resume opens an earlier conversation.")
    _open(context, log)
    prompts = first_prompts(events_in_force(log.events()))
    starts = sorted(prompts, reverse=True)
    asks = arguments.turns is None and context.frontend.attended and bool(starts)
    count = 1 if arguments.turns is None else arguments.turns
    if asks and not (count := await _pick_count(context, [prompts[start] for start in starts])):
        return 0
    if not 1 <= count <= len(starts):
        raise UsageError(
            f"Cannot go back {count}: conversation {log.id} has {counted(len(starts), 'turn')}."
        )

    dropped = [prompts[start] for start in starts[:count]]
    scope: RewindScope | None = (
        FILES if arguments.files_only else CHAT if arguments.chat_only else BOTH
    )
    if asks and scope is BOTH:
        scope = await _pick_scope(context, dropped)
    if scope:
        report = await _take_back(context, scope, dropped, kept_turns=starts[count - 1])
        _tell(context, arguments, scope, dropped, report)
    return 0


async def cancel_rewind(context: Context) -> RestoreReport | None:
    """Take the last rewind back, if nothing has been said or undone since. None if not."""
    try:
        log = _log_meant(context)
        events = events_in_force(log.events()) if log else []
    except OSError:
        return None  # a log that cannot be read must not keep files from being redone
    if not (log and events and isinstance(rewound := events[-1], Rewound)):
        return None
    if turns := rewound.undone_turns:
        next_redo = await context.ask_server(Redo(preview=True))
        if (
            next_redo["turn"]
            and next_redo["turn"] not in turns
            and await _are_undone(context, turns)
        ):
            return None
    _open(context, log)
    report = NOTHING_RESTORED
    if turns:
        report = await ask_to_restore(
            context, Redo(turns=turns, remind_author=rewound.kept_turns is None)
        )
    _record(context, RewindCancelled())
    return report


async def ask_to_restore(context: Context, request: Undo | Redo) -> RestoreReport:
    try:
        return await context.ask_server(request)
    except CancelledError:
        context.frontend.note(INTERRUPTED)
        raise


async def _are_undone(context: Context, turns: tuple[str, ...]) -> bool:
    return bool((await context.ask_server(Redo(turns=turns, preview=True)))["turn"])


def _log_meant(context: Context) -> Log | None:
    """The open conversation's or, in a shell, the last one's."""
    if (own := context.agent.conversation.log).path.exists():
        return own
    return None if context.in_repl else next(iter(recent_logs(context.settings)), None)


def _open(context: Context, log: Log) -> None:
    """This fails if the conversation is open elsewhere, so it comes before any file changes."""
    if log is not context.agent.conversation.log:
        context.agent.switch_to(Conversation.resume(log))


def _record(context: Context, event: Rewound | RewindCancelled) -> None:
    log = context.agent.conversation.log
    log.append(event)
    log.close()
    context.agent.switch_to(Conversation.resume(Log(log.path)))


async def _pick_count(context: Context, newest_first: list[UserMessage]) -> int:
    choices = [Choice(one_line(prompt.text, 70), prompt.text) for prompt in newest_first]
    chosen = await context.frontend.choose("Go back to before which prompt?", choices)
    return 0 if chosen is None else chosen + 1


async def _pick_scope(context: Context, dropped: list[UserMessage]) -> RewindScope | None:
    scopes = [BOTH, CHAT, FILES]
    if not all(prompt.turn for prompt in dropped):
        scopes = [CHAT]
    elif (preview := await context.ask_server(Undo(turns=_ids(dropped), preview=True)))["turn"]:
        context.frontend.say(
            "\n".join(["Taking back the files would give:", *report_lines(preview)])
        )
    else:
        context.frontend.say("No file has to change.")
        scopes = [CHAT]
    choices = [Choice(scope.name.capitalize()) for scope in scopes]
    chosen = await context.frontend.choose("Take back what?", choices)
    return None if chosen is None else scopes[chosen]


def _ids(prompts: list[UserMessage]) -> tuple[str, ...]:
    return tuple(prompt.turn for prompt in prompts)


async def _take_back(
    context: Context, scope: RewindScope, dropped: list[UserMessage], kept_turns: int
) -> RestoreReport:
    report = NOTHING_RESTORED
    if scope.files:
        if not all(prompt.turn for prompt in dropped):
            raise UsageError(
                "An earlier sayso logged one of these turns, with no link to its changes. Use "
                "--chat-only, and `sayso undo` for each turn's files."
            )
        # A model that is to forget these turns need not hear that they were undone.
        report = await ask_to_restore(
            context, Undo(turns=_ids(dropped), remind_author=not scope.chat)
        )
    if scope.chat or report["turn"]:
        _record(
            context, Rewound(kept_turns if scope.chat else None, tuple(report.get("turns", ())))
        )
    return report


def _tell(
    context: Context,
    arguments: Namespace,
    scope: RewindScope,
    dropped: list[UserMessage],
    report: RestoreReport,
) -> None:
    prompt, turns = dropped[-1].text, counted(len(dropped), "turn")
    if arguments.json:
        facts = {"conversation": context.agent.conversation.id, "rewound": len(dropped)}
        context.frontend.say_json({**report, **facts, "prompt": prompt})
    elif not (scope.chat or report["turn"]):
        context.frontend.say(f"No file has to change to go back {turns}.")
    else:
        redo = f"{context.command_prefix}redo"
        lines = report_lines(report) if report["turn"] else []
        context.frontend.say(
            "\n".join([f"Rewound {scope.name} by {turns}. {redo} takes that back.", *lines])
        )
        if scope.chat:
            context.frontend.offer_to_edit(prompt)
