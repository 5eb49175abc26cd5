"""`sayso -p`: one task, for scripts."""

import os
from argparse import Namespace
from contextlib import suppress

from sayso.events import Event, TurnEnded, TurnStatus
from sayso.protocol import SaysoError, UsageError
from sayso.ui import keyboard
from sayso.ui.cli import EXIT_STATUS
from sayso.ui.context import Context
from sayso.ui.frontend import Frontend
from sayso.ui.result import result_object
from sayso.ui.streams.input import piped_messages
from sayso.ui.streams.output import EventLines
from sayso.ui.terminal.choose import frontend_for_repl

PIPE_WAIT_SECONDS = 3


class JsonFrontend(Frontend):
    """Keeps stdout for JSON. With `lines`, each event is printed as it comes."""

    lines: EventLines | None = None

    def show(self, event: Event) -> None:
        for line in self.lines.of(event) if self.lines else ():
            self.say_json(line)
        super().show(event)

    def show_ending(self, ended: TurnEnded) -> None:
        if ended.reason:
            self.note(f"sayso: {ended.reason}")


def frontend_for(arguments: Namespace) -> Frontend:
    wants_json = arguments.output_format != "text" or arguments.json_schema is not None
    frontend: Frontend
    if arguments.command:
        frontend = JsonFrontend() if vars(arguments).get("json") else Frontend()
    elif arguments.prompt is not None:
        frontend = JsonFrontend() if wants_json else Frontend()
    elif wants_json:
        flag = "--output-format" if arguments.output_format != "text" else "--json-schema"
        raise UsageError(f"{flag} needs a task. Give one with -p, or pipe one to -p -.")
    else:
        frontend = frontend_for_repl(arguments.plain)
    frontend.verbose, frontend.permission_mode = arguments.verbose, arguments.permission_mode or ""
    return frontend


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
        ended = await context.turn(await _task(context, arguments.prompt))
        return _report(context, arguments, ended)
    status = 0
    async for message in piped_messages(context):
        if isinstance(message, UsageError):
            frontend.show_ending(ended := TurnEnded("misconfigured", reason=str(message)))
        else:
            for image in message.images:
                agent.attach("attachment", "An image", image)
            ended = await context.turn(message.text)
        status = _report(context, arguments, ended) or status
        if context.is_leaving:
            break
    return status


def _report(context: Context, arguments: Namespace, ended: TurnEnded) -> int:
    result = result_object(ended, context.agent.conversation.id)
    if ended.answer and context.settings.json_schema is not None:
        from sayso.loop.answer_format import structured

        result["structured_output"] = structured(ended.answer)
    if arguments.output_format != "text":
        context.frontend.say_json(result)
    elif "structured_output" in result:
        context.frontend.say_json(result["structured_output"])
    return EXIT_STATUS[ended.status]


def report_failure(arguments: Namespace, error: Exception) -> int:
    """Give the exit status. A script that asked for JSON gets it, though no turn has ended."""
    status: TurnStatus = "misconfigured" if isinstance(error, UsageError) else "failed"
    with suppress(OSError):  # writing may be what failed
        (frontend := Frontend()).note(f"sayso: {error}")
        if arguments.prompt is not None and arguments.output_format != "text":
            frontend.say_json(result_object(TurnEnded(status, reason=str(error)), ""))
    return EXIT_STATUS[status]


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
