"""Turns a line of the REPL into a command, a shell command, or a turn."""

import difflib
import re
from argparse import ArgumentParser
from functools import partial
from typing import NoReturn

from sayso.events import CallStarted, OutputDelta, ToolCall
from sayso.protocol import MCP_PREFIX, Approval, SaysoError, UsageError
from sayso.protocol.builtin_calls import command_output, exit_status, run_command
from sayso.ui.cli import EXIT_STATUS, add_arguments, find_command
from sayso.ui.commands.table import COMMANDS
from sayso.ui.context import Context

COMMAND = re.compile(r"/([\w-]+(?::[\w.-]+)*)(?:\s|$)")  # so that a path can start a prompt
# What other agents call these.
ALIASES = {"cost": "context", "usage": "context", "new": "clear", "reset": "clear"}


class _SlashParser(ArgumentParser):
    """Raises on a mistake, since the REPL must go on."""

    def error(self, message: str) -> NoReturn:
        raise UsageError(f"{message}\n{self.format_usage().strip()}")


def is_exit(line: str) -> bool:
    return line.lower().removeprefix("/") in ("exit", "quit")


def is_prompt(line: str) -> bool:
    return not (is_exit(line) or COMMAND.match(line) or line.startswith("!"))


def runs_at_once(line: str) -> bool:
    found = COMMAND.match(line)
    command = found and find_command(found[1].lower())
    return bool(command and command.at_once)


async def handle_line(context: Context, line: str) -> int:
    """Give the exit status that the line earned. No error ends the REPL."""
    status = await context.interruptible(run_line(context, line))
    if status is None:
        context.frontend.note("Stopped.")
        return EXIT_STATUS["interrupted"]
    return status


async def run_line(context: Context, line: str) -> int:
    try:
        if found := COMMAND.match(line):
            return await _command(context, found[1].lower(), line)
        if line.startswith("!"):
            return await _shell(context, line[1:].strip())
        return EXIT_STATUS[(await context.turn(line)).status]
    except BrokenPipeError:
        raise
    except (SaysoError, OSError) as error:
        context.frontend.note(f"sayso: {error}")
        return EXIT_STATUS["misconfigured" if isinstance(error, UsageError) else "failed"]


async def _shell(context: Context, command: str) -> int:
    """Run the user's own command, through the gate. The model sees it with the next prompt."""
    if not command:
        raise UsageError("Put a command after the !, as in: !git status")
    agent = context.agent
    call = ToolCall("typed", *run_command(command), kind="command")
    context.frontend.show(CallStarted(call))

    def show(text: str) -> None:
        context.frontend.show(OutputDelta(call.id, text))

    send = partial(agent.client.call, call.name, call.arguments, context.caller, show)
    result = await send()
    if isinstance(result, Approval):
        result = await send(ticket=result.ticket)  # typing it was the yes
    if isinstance(result, Approval):
        raise SaysoError("The tool server restarted, so the command did not run. Type it again.")
    status = exit_status(result)
    output = "\n".join(filter(None, [command_output(result), f"(exit {status})" if status else ""]))
    context.frontend.say(output)
    agent.attach("command_run_by_user", f"$ {command}\n{output}")
    return 0


async def _command(context: Context, name: str, line: str) -> int:
    command = find_command(name)
    if not (command and command.slash):
        skills = await context.skills()
        bare = name.rpartition(":")[2]
        # An MCP server may not have listed its prompts yet.
        if name.startswith(MCP_PREFIX) or any(bare == own.rpartition(":")[2] for own in skills):
            return EXIT_STATUS[(await context.turn(line)).status]
        if name in ALIASES:
            return await _command(context, ALIASES[name], line)
        names = [*(c.name for c in COMMANDS if c.slash), *skills]
        near = difflib.get_close_matches(name, names, n=1)
        hint = f"Did you mean /{near[0]}?" if near else "/help lists them."
        raise UsageError(f"There is no command /{name}. {hint}")
    parser = _SlashParser(prog=f"/{name}", add_help=False)
    add_arguments(parser, command.arguments)
    flags = {flag for names, _ in command.arguments for flag in names}
    # With a space before it, the `--verbose` in a goal or a query is a word like any other.
    words = [
        f" {w}" if w[0] == "-" and w.partition("=")[0] not in flags else w for w in line.split()
    ]
    return await context.run_command(command, parser.parse_args(words[1:]))
