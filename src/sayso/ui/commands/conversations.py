"""Commands that list, reopen and play back conversations."""

from argparse import Namespace
from datetime import datetime

from sayso.conversation.conversation import Conversation
from sayso.conversation.log import Log, find_log, recent_logs
from sayso.events import AssistantMessage, UserMessage
from sayso.protocol import Json, UsageError
from sayso.ui.context import Context
from sayso.ui.playback import play_back
from sayso.ui.text import counted, one_line
from sayso.ui.trace.timeline import read_timeline

PICKER_ROWS = 20


async def sessions(context: Context, arguments: Namespace) -> int:
    logs = recent_logs(context.settings)
    for row in map(_row, logs):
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


def reopen(context: Context, wanted: str, fork: bool) -> None:
    log = find_log(context.settings, wanted)
    if fork:
        conversation = Conversation.copy(log.events(), Log.new(context.settings))
    elif log.id == context.agent.conversation.id:
        conversation = context.agent.conversation
    else:
        conversation = Conversation.resume(log)
    context.agent.switch_to(conversation)
    while conversation.warnings:
        context.frontend.note(conversation.warnings.pop(0))
    done = f"Forked {log.id} as" if fork else "Resumed"
    context.frontend.note(f"{done} {conversation.id}, after {counted(conversation.turns, 'turn')}.")
    if context.frontend.attended and not fork:
        context.frontend.note(_last_exchange(conversation))


def _last_exchange(conversation: Conversation) -> str:
    asked = answered = ""
    for message in conversation.messages:
        if isinstance(message, UserMessage) and not message.label:
            asked, answered = f"> {message.text}", ""
        elif isinstance(message, AssistantMessage):
            answered = message.text
    return f"{one_line(asked, 200)}\n{one_line(answered, 400)}".strip()


async def _pick(context: Context) -> str:
    current = context.agent.conversation.id
    logs = [log for log in recent_logs(context.settings) if log.id != current][:PICKER_ROWS]
    if not logs:
        raise UsageError("This folder has no other conversation.")
    rows = "\n".join(f"{n:>2}  {_line(_row(log))}" for n, log in enumerate(logs, 1))
    if not context.frontend.can_ask:
        raise UsageError(f"Name one, as in /resume {logs[0].id}:\n{rows}")
    typed = (await context.frontend.ask("Resume which? (Enter for none) ", rows) or "").strip()
    return {str(number): log.id for number, log in enumerate(logs, 1)}.get(typed, typed)


def _row(log: Log) -> Json:
    prompts = (e.text for e in log.events() if isinstance(e, UserMessage) and not e.label)
    updated = datetime.fromtimestamp(log.path.stat().st_mtime).astimezone()
    title = one_line(next(prompts, ""), 60)
    return {"id": log.id, "updated": updated.isoformat(timespec="seconds"), "title": title}


def _line(row: Json) -> str:
    return f"{row['id']}  {row['updated'][:16].replace('T', ' ')}  {row['title']}"
