"""Turns a line of the REPL into a command, a shell command, or a turn."""

import difflib
import re
from argparse import ArgumentParser
from collections.abc import Collection
from functools import partial
from typing import NoReturn

from sayso.events import CallStarted, OutputDelta, ToolCall
from sayso.protocol import MCP_PREFIX, Approval, SaysoError, UsageError
from sayso.protocol.builtin_calls import command_output, exit_status, run_command
from sayso.ui.cli import EXIT_STATUS, add_arguments, find_command
from sayso.ui.commands.table import COMMANDS, Command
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
            if command := await _built_in(context, found[1].lower()):
                return await run_slash_command(context, command, line)
        elif line.startswith("!"):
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


async def command_in_task(context: Context, task: str) -> Command | None:
    """The command that the text of -p names. None if the text is for the model."""
    if not (found := COMMAND.match(task)):
        return None
    name, skills = found[1].lower(), await context.skills()
    if _is_users(name, skills):  # even over one of ours, as a script for another agent expects
        return None
    command = find_command(ALIASES.get(name, name))
    if not (command and command.slash):
        if task == found[0]:
            raise _unknown(name, skills)
        return None  # as in "/healthz gives a 500"
    if not command.as_task:
        fix = f"Run `sayso {command.name}`" if command.shell else "Type it in the REPL"
        raise UsageError(f"/{name} does not run under -p. {fix}, or start with another word.")
    return command


async def run_slash_command(context: Context, command: Command, line: str) -> int:
    parser = _SlashParser(prog=f"/{command.name}", add_help=False)
    add_arguments(parser, command.arguments)
    flags = {flag for names, _ in command.arguments for flag in names}
    # With a space before it, the `--verbose` in a goal or a query is a word like any other.
    words = [
        f" {word}" if word.startswith("-") and word.partition("=")[0] not in flags else word
        for word in line.split()[1:]
    ]
    return await context.run_command(command, parser.parse_args(words))


async def _built_in(context: Context, name: str) -> Command | None:
    """None for one of the user's own, which the server expands as a turn begins."""
    if (command := find_command(name)) and command.slash:
        return command
    skills = await context.skills()
    if _is_users(name, skills):
        return None
    if name in ALIASES:
        return find_command(ALIASES[name])
    raise _unknown(name, skills)


def _is_users(name: str, skills: Collection[str]) -> bool:
    if name.startswith(MCP_PREFIX):  # its server may not have listed its prompts yet
        return True
    return any(name.rpartition(":")[2] == own.rpartition(":")[2] for own in skills)


def _unknown(name: str, skills: Collection[str]) -> UsageError:
    names = [*(command.name for command in COMMANDS if command.slash), *skills]
    near = difflib.get_close_matches(name, names, n=1)
    hint = f"Did you mean /{near[0]}?" if near else "/help lists them."
    return UsageError(f"There is no command /{name}. {hint}")
