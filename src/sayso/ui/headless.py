"""`sayso -p`: one task, for scripts."""

import os
from argparse import Namespace
from contextlib import suppress

from sayso.events import Event, TurnEnded, TurnStatus, Waiting
from sayso.protocol import SaysoError, UsageError
from sayso.ui import keyboard
from sayso.ui.cli import EXIT_STATUS
from sayso.ui.context import Context
from sayso.ui.frontend import Frontend
from sayso.ui.result import result_object
from sayso.ui.terminal.choose import frontend_for_repl

PIPE_WAIT_SECONDS = 3


class JsonFrontend(Frontend):
    """Keeps stdout for JSON: with `streamed`, one event a line."""

    def __init__(self, streamed: bool) -> None:
        super().__init__()
        self._streamed = streamed

    def show(self, event: Event) -> None:
        if self._streamed and not isinstance(event, Waiting):
            self.say_json(event)
        super().show(event)

    def show_ending(self, ended: TurnEnded) -> None:
        if ended.reason:
            self.note(f"sayso: {ended.reason}")


def frontend_for(arguments: Namespace) -> Frontend:
    if arguments.command:
        return JsonFrontend(streamed=False) if vars(arguments).get("json") else Frontend()
    if arguments.output_format == "text":
        return frontend_for_repl(arguments.plain) if arguments.prompt is None else Frontend()
    if arguments.prompt is None:
        raise UsageError("--output-format needs a task. Give one with -p, or pipe one to -p -.")
    return JsonFrontend(streamed=arguments.output_format == "stream-json")


async def run_once(context: Context, prompt: str) -> int:
    agent = context.agent  # loads before any wait on the pipe
    with suppress(SaysoError):  # the turn reports it, if it needs a model
        if agent.model.notice:
            context.frontend.note(agent.model.notice)
    ended = await context.turn(await _task(context, prompt))
    if isinstance(context.frontend, JsonFrontend):
        context.frontend.say_json(result_object(ended, agent.conversation.id))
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
