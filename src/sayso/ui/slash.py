"""Turns a line of the REPL into a command, a shell command, or a turn."""

import difflib
import re
from argparse import ArgumentParser
from typing import NoReturn

from sayso.protocol import SaysoError, UsageError
from sayso.ui.cli import EXIT_STATUS, add_arguments, find_command
from sayso.ui.commands import COMMANDS
from sayso.ui.context import Context

COMMAND = re.compile(r"/([\w-]+)(?:\s|$)")  # so that a path can start a prompt


class _Parser(ArgumentParser):
    def error(self, message: str) -> NoReturn:
        raise UsageError(f"{message}\n{self.format_usage().strip()}")


async def handle_line(context: Context, line: str) -> int:
    """Give the exit status that the line earned. No error ends the REPL."""
    try:
        if found := COMMAND.match(line):
            status = await context.interruptible(_command(context, found[1].lower(), line))
            return EXIT_STATUS["interrupted"] if status is None else status
        return EXIT_STATUS[(await context.turn(line)).status]
    except (SaysoError, OSError) as error:
        context.front.note(f"sayso: {error}")
        return 2 if isinstance(error, UsageError) else 1


async def _command(context: Context, name: str, line: str) -> int:
    command = find_command(name)
    if not (command and command.slash):
        near = difflib.get_close_matches(name, [c.name for c in COMMANDS if c.slash], n=1)
        hint = f"Did you mean /{near[0]}?" if near else "/help lists them."
        raise UsageError(f"There is no command /{name}. {hint}")
    parser = _Parser(prog=f"/{name}", add_help=False)
    add_arguments(parser, command.arguments)
    return await context.run_command(command, parser.parse_args(line.split()[1:]))
