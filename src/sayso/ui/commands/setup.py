"""Commands that show or change how sayso is set up."""

from argparse import Namespace
from dataclasses import replace

from sayso.http.identity import lasting_token
from sayso.protocol import MODES, UsageError
from sayso.protocol.operations.oversight import AddFolder
from sayso.settings.trust import remember
from sayso.settings.withheld import what_trust_allows
from sayso.ui.cli import build_parser
from sayso.ui.commands.table import COMMANDS
from sayso.ui.context import Context


async def token(context: Context, arguments: Namespace) -> int:
    context.frontend.say(lasting_token(context.settings))
    return 0


async def trust(context: Context, arguments: Namespace) -> int:
    settings = context.settings
    remember(settings)
    heading = f"Trusted {settings.folder}, until its configuration changes."
    context.frontend.say("\n  ".join([heading, *what_trust_allows(settings)]))
    return 0


async def completion(context: Context, arguments: Namespace) -> int:
    import shtab

    print(shtab.complete(build_parser(), arguments.shell))
    return 0


async def model(context: Context, arguments: Namespace) -> int:
    from sayso.models.choose import choose_model

    agent = context.agent
    if arguments.name:
        await agent.set_model(choose_model(context.settings, arguments.name))
    context.frontend.say(f"Model: {agent.model.description or agent.model.name}")
    return 0


async def add_dir(context: Context, arguments: Namespace) -> int:
    added = (await context.ask_server(AddFolder(arguments.path)))["added"]
    folders = ", ".join(added) or "none"
    if arguments.path:
        server = context.start_server()
        server.settings = replace(server.settings, add_dirs=tuple(added))  # for a restart
        context.agent.attach("environment", f"The user added a folder. Added folders: {folders}")
    context.frontend.say(f"Added folders: {folders}")
    return 0


async def mode(context: Context, arguments: Namespace) -> int:
    if arguments.name:
        if (name := arguments.name.lower()) not in MODES:
            raise UsageError(f"There is no mode {name!r}. Use one of: {', '.join(MODES)}.")
        context.agent.set_mode(name)
    context.frontend.say(f"Mode: {context.settings.mode}")
    return 0


async def show_help(context: Context, arguments: Namespace) -> int:
    lines = [f"/{command.name:<13}{command.help}" for command in COMMANDS if command.slash]
    lines += ["/SKILL        start one of your skills; Tab lists them"]
    lines += [
        "!COMMAND      run a command yourself",
        "@NAME         attach a file, folder or symbol",
    ]
    lines += ["exit          leave (quit and Ctrl-D too)", "", context.frontend.keys_help]
    context.frontend.say("\n".join(lines).rstrip())
    return 0
