"""`sayso -p`: one task, for scripts."""

import os
from argparse import Namespace
from contextlib import suppress
from typing import get_args

from sayso.events import TurnEnded, TurnStatus
from sayso.protocol import SaysoError, UsageError
from sayso.ui import keyboard
from sayso.ui.cli import EXIT_STATUS
from sayso.ui.commands.table import Command
from sayso.ui.context import Context
from sayso.ui.frontend import Frontend
from sayso.ui.json_frontend import JsonFrontend
from sayso.ui.result import result_object
from sayso.ui.slash import command_in_task, run_slash_command
from sayso.ui.streams.input import piped_messages
from sayso.ui.streams.output import EventLines

PIPE_WAIT_SECONDS = 3
STATUS_OF_EXIT: dict[int | None, TurnStatus] = {
    EXIT_STATUS[name]: name for name in get_args(TurnStatus)
}


async def run_tasks(context: Context, arguments: Namespace) -> int:
    """The one task, or each that comes on stdin. Gives the status of the last that failed."""
    agent, frontend = context.agent, context.frontend  # it loads before any wait on the pipe
    with suppress(SaysoError):  # the turn reports it, if it needs a model
        if agent.model.notice:
            frontend.note(agent.model.notice)
    if arguments.output_format == "stream-json" and isinstance(frontend, JsonFrontend):
        frontend.lines = EventLines(context)
    if arguments.attempts:
        from sayso.ui.drafts.attempts import run_attempts

        task = await _task(context, arguments.prompt)
        return _report(context, arguments, await run_attempts(context, task, arguments))
    if arguments.input_format == "text":
        ended = await _do(context, await _task(context, arguments.prompt))
        return _report(context, arguments, ended)
    status = 0
    async for message in piped_messages(context):
        if isinstance(message, UsageError):
            frontend.show_ending(ended := _ending_of(message))
        else:
            for image in message.images:
                agent.attach("attachment", "An image", image)
            ended = await _do(context, message.text)
        status = _report(context, arguments, ended) or status
        if context.is_leaving:
            break
    return status


async def _do(context: Context, task: str) -> TurnEnded:
    """Take a turn, or run the command that the task names, such as /compact."""
    try:
        if command := await command_in_task(context, task):
            return await _run_command(context, command, task)
    except SaysoError as error:
        context.frontend.show_ending(ended := _ending_of(error))
        return ended
    return await context.turn(task)


async def _run_command(context: Context, command: Command, task: str) -> TurnEnded:
    """Give how it ended, as if it were a turn whose answer is what it printed."""
    if context.settings.json_schema is not None:
        raise UsageError(f"--json-schema is for a model's answer. Drop it for /{command.name}.")
    frontend = context.frontend
    said: list[str] = []
    if isinstance(frontend, JsonFrontend):
        frontend.said, frontend.last_ending = said, None
    exit_status = await context.interruptible(run_slash_command(context, command, task))
    if isinstance(frontend, JsonFrontend) and frontend.last_ending:  # it took a turn, as /init does
        return frontend.last_ending
    status = STATUS_OF_EXIT.get(exit_status, "interrupted")
    reason = "" if status == "done" else f"/{command.name} did not finish."
    return TurnEnded(status, "\n".join(said), reason)


def _report(context: Context, arguments: Namespace, ended: TurnEnded) -> int:
    result = result_object(ended, context.agent.conversation.id)
    if ended.answer and context.settings.json_schema is not None:
        from sayso.loop.answer_format import structured

        result["structured_output"] = structured(ended.answer)
    if ended.status == "blocked" and ended.refused and not ended.draft:
        # -c alone would lose this run's mode and rules.
        resume = f"-r {context.agent.conversation.id}"
        context.frontend.note(f"To go on from here, keep this run's flags, and add {resume}.")
    if arguments.output_format != "text":
        context.frontend.say_json(result)
    elif "structured_output" in result:
        context.frontend.say_json(result["structured_output"])
    return EXIT_STATUS[ended.status]


def report_failure(arguments: Namespace, error: Exception) -> int:
    """Give the exit status. A script that asked for JSON gets it, though no turn has ended."""
    ended = _ending_of(error)
    with suppress(OSError):  # writing may be what failed
        (frontend := Frontend()).note(f"sayso: {error}")
        if arguments.prompt is not None and arguments.output_format != "text":
            frontend.say_json(result_object(ended, ""))
    return EXIT_STATUS[ended.status]


def _ending_of(error: Exception) -> TurnEnded:
    status: TurnStatus = "misconfigured" if isinstance(error, UsageError) else "failed"
    return TurnEnded(status, reason=str(error))


async def _task(context: Context, prompt: str) -> str:
    if prompt == "-":
        if os.isatty(0):
            context.frontend.note("Type the task, and end it with Ctrl-D.")
        prompt = await keyboard.read_piped(None) or ""
    elif not os.isatty(0):
        piped = await keyboard.read_piped(PIPE_WAIT_SECONDS)
        if piped is None:
            context.frontend.note(
                f"No piped input came in {PIPE_WAIT_SECONDS} s, so none is attached. "
                "To wait for it, use -p -. To skip this wait, add </dev/null."
            )
        elif piped.strip():
            context.agent.attach("piped_input", piped)
    if not prompt.strip():
        raise UsageError('The task is empty. Give one, as in: sayso -p "Explain main.py"')
    return prompt.strip()
