"""sayso's entry point: the REPL, one task with -p, or a command.

Imports wait until they are needed, so that the tool server starts while the agent still loads.
"""

import sys
from argparse import Namespace
from contextlib import suppress
from typing import TYPE_CHECKING

from sayso.ui.cli import EXIT_STATUS, find_command, parse_arguments, settings_flags
from sayso.ui.process import prepare_process

if TYPE_CHECKING:
    from sayso.client.launcher import ToolServer
    from sayso.settings import Settings
    from sayso.ui.context import Context


async def repl(context: "Context") -> int:
    """Read a line and act on it, until the user leaves."""
    from sayso.ui.slash import handle_line, is_exit

    frontend, status, context.in_repl = context.frontend, 0, True
    async with frontend.conversing(context):
        while (line := await frontend.next_line()) is not None and not is_exit(line):
            outcome = await handle_line(context, line) if line else 0
            if outcome and not frontend.attended:  # a script learns of a failure from the status
                status = outcome
            if status == EXIT_STATUS["interrupted"]:
                break
    return status


async def run(arguments: Namespace, settings: "Settings", server: "ToolServer | None") -> int:
    from sayso.settings import load_settings
    from sayso.ui.context import Context
    from sayso.ui.frontend_choice import frontend_for
    from sayso.ui.headless import run_tasks
    from sayso.ui.signals import catch_signals
    from sayso.ui.trusting import offer_trust

    frontend = frontend_for(arguments)
    if await offer_trust(settings, frontend, arguments.command):
        settings = load_settings(**settings_flags(arguments))
    for notice in settings.notices:
        frontend.note(notice)
    if arguments.command == "serve" or (arguments.command == "mcp" and not arguments.words):
        from sayso.serving import serve

        return await serve(settings, arguments)

    context = Context(settings, frontend, server)
    catch_signals(context)
    try:
        if command := find_command(arguments.command):
            return await context.run_command(command, arguments)
        context.start_server(in_draft=arguments.draft and not arguments.attempts)
        if arguments.resume is not None or arguments.session_id is not None:
            from sayso.ui.commands.conversations import open_as_flags_say

            await open_as_flags_say(context, arguments)
        if arguments.prompt is not None:
            return await run_tasks(context, arguments)
        frontend.start_with([arguments.task] if arguments.task else [])
        return await repl(context)
    finally:
        await context.close()


def start(arguments: Namespace) -> int:
    """The server takes the longest to load, so it starts first, unless it must wait for trust."""
    from sayso.client.launcher import ToolServer
    from sayso.settings import load_settings

    settings = load_settings(**settings_flags(arguments))
    starts_now = settings.trusted and not (arguments.command or arguments.draft)
    server = ToolServer(settings) if starts_now else None

    import asyncio

    try:
        return asyncio.run(run(arguments, settings, server))
    except asyncio.CancelledError:
        return EXIT_STATUS["interrupted"]


def main(argv: list[str] | None = None) -> int:
    """Run sayso, and give its exit status."""
    prepare_process()
    arguments = parse_arguments(argv)
    if sys.platform == "win32":
        print("sayso does not run on native Windows. Use it inside WSL.", file=sys.stderr)
        return EXIT_STATUS["misconfigured"]
    from sayso.protocol import SaysoError

    try:
        return start(arguments)
    except KeyboardInterrupt:
        return EXIT_STATUS["interrupted"]
    except BrokenPipeError:  # as in `sayso audit | head`
        with suppress(BrokenPipeError):
            sys.stdout.close()
        return EXIT_STATUS["done"]
    except (SaysoError, OSError) as error:
        from sayso.ui.headless import report_failure

        return report_failure(arguments, error)


if __name__ == "__main__":
    sys.exit(main())
