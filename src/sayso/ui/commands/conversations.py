"""Commands that list, reopen and play back conversations."""

import asyncio
from argparse import Namespace
from collections.abc import Iterator
from datetime import datetime

from sayso.conversation.conversation import Conversation
from sayso.conversation.log import Damaged, Log, find_log, new_log, recent_logs
from sayso.conversation.rewinding import events_in_force
from sayso.events import AssistantMessage, Stored, UserMessage
from sayso.models.choose import choose_model
from sayso.protocol import MODES, Json, UsageError
from sayso.ui.choices import Choice
from sayso.ui.cli import NO_ID
from sayso.ui.context import Context
from sayso.ui.playback import play_back, show_so_far
from sayso.ui.text import counted, one_line
from sayso.ui.trace.timeline import read_timeline

PICKER_ROWS = 500
SEARCHED_CHARACTERS = 100_000  # of one conversation


async def sessions(context: Context, arguments: Namespace) -> int:
    logs = recent_logs(context.settings, context.frontend.note)
    for row in map(listed_row, logs):
        if arguments.json:
            context.frontend.say_json(row)
        else:
            context.frontend.say(_line(row))
    if not logs:
        context.frontend.note("This folder has no conversations yet.")
    return 0


async def resume(context: Context, arguments: Namespace) -> int:
    if wanted := arguments.id or await _pick(context):
        reopen(context, wanted, fork=False)
    return 0


async def fork(context: Context, arguments: Namespace) -> int:
    current = context.agent.conversation
    if not current.messages:
        raise UsageError("There is nothing to fork yet. Ask something first.")
    reopen(context, current.id, fork=True)
    return 0


async def clear(context: Context, arguments: Namespace) -> int:
    context.agent.switch_to(Conversation(Log.new(context.settings)))
    context.frontend.note("Started a new conversation. /resume goes back.")
    return 0


async def replay(context: Context, arguments: Namespace) -> int:
    play_back(read_timeline(find_log(context.settings, arguments.id)), context.frontend)
    return 0


async def open_as_flags_say(context: Context, arguments: Namespace) -> None:
    """Act on -c, -r, --fork and --session-id."""
    wanted, chosen_id = arguments.resume, arguments.session_id
    if wanted is None:
        context.agent.switch_to(Conversation(new_log(context.settings, chosen_id)))
    elif chosen_id is not None and not arguments.fork:
        raise UsageError("--session-id names a new conversation. With -c or -r, add --fork.")
    elif wanted == NO_ID and context.frontend.attended and chosen_id is None:
        context.frontend.start_with(["/resume", "/fork"] if arguments.fork else ["/resume"])
    else:
        if wanted == NO_ID and not (wanted := await _pick(context)):
            raise UsageError("No conversation was chosen.")
        reopen(context, wanted, arguments.fork, chosen_id)


def reopen(context: Context, wanted: str, fork: bool, copy_id: str | None = None) -> None:
    log = find_log(context.settings, wanted)
    is_other = log.id != context.agent.conversation.id
    if fork:
        log.require_readable()
        conversation = Conversation.copy(log.events(), new_log(context.settings, copy_id))
    else:
        conversation = Conversation.resume(log) if is_other else context.agent.conversation
    context.agent.switch_to(conversation)
    _restore_choices(context)
    while conversation.warnings:
        context.frontend.note(conversation.warnings.pop(0))
    if context.frontend.attended and is_other:
        show_so_far(events_in_force(conversation.log.events()), context.frontend)
    done = f"Forked {log.id} as" if fork else "Resumed"
    context.frontend.note(f"{done} {conversation.id}, after {counted(conversation.turns, 'turn')}.")
    if conversation.was_cut_off and context.frontend.attended and is_other:
        context.frontend.note("Its last turn was cut off. To finish it, type: continue")


def _restore_choices(context: Context) -> None:
    """A flag wins. A script's mode is the script's to say, and `full` must be asked for anew."""
    agent, settings = context.agent, context.settings
    model, mode = agent.conversation.last_model, agent.conversation.last_mode
    if model and agent.chosen_model and not agent.chosen_model.choice:
        agent.model = choose_model(settings, model)  # between turns, the old one is disconnected
    if settings.is_from_flag("mode") or mode not in MODES or mode == settings.mode:
        return
    if context.frontend.attended and mode != "full":
        agent.set_mode(mode)
    else:
        how = f"type /mode {mode}" if context.frontend.attended else f"pass --mode {mode}"
        context.frontend.note(
            f"The last turn ran in {mode} mode, and this run is in {settings.mode} mode. "
            f"To go on in {mode} mode, {how}."
        )


async def _pick(context: Context) -> str:
    current = context.agent.conversation.id
    logs = [log for log in recent_logs(context.settings) if log.id != current][:PICKER_ROWS]
    if not logs:
        raise UsageError("This folder has no other conversation.")
    if not context.frontend.can_ask:
        rows = "\n".join(_line(listed_row(log)) for log in logs[:20])
        raise UsageError(f"Name one by its id, such as {logs[0].id}:\n{rows}")
    choices = await asyncio.to_thread(lambda: [_choice(log) for log in logs])
    chosen = await context.frontend.choose("Resume which?", choices)
    return "" if chosen is None else logs[chosen].id


def _choice(log: Log) -> Choice:
    """A search finds a conversation by its prompts and its answers."""
    said = [
        event.text
        for event in _readable(log)
        if isinstance(event, AssistantMessage)
        or (isinstance(event, UserMessage) and not event.label)
    ]
    return Choice(_line(listed_row(log)), "\n".join(said)[:SEARCHED_CHARACTERS])


def listed_row(log: Log) -> Json:
    title = ""
    for event in _readable(log):
        if isinstance(event, Damaged):
            title = title or event.text
        elif isinstance(event, UserMessage) and not event.label:
            title = one_line(event.text, 60)
            break
    updated = datetime.fromtimestamp(log.path.stat().st_mtime).astimezone()
    return {"id": log.id, "updated": updated.isoformat(timespec="seconds"), "title": title}


def _readable(log: Log) -> Iterator[Stored]:
    """One log that cannot be opened must not stop a list of them all."""
    try:
        yield from log.events()
    except OSError as error:
        yield Damaged(str(error))


def _line(row: Json) -> str:
    return f"{row['id']}  {row['updated'][:16].replace('T', ' ')}  {row['title']}"
