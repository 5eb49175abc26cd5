"""The command line. It imports next to nothing, so that `--help` is instant."""

import re
import sys
from argparse import SUPPRESS, Action, ArgumentParser, Namespace
from typing import Any, NoReturn

from sayso.ui.commands.table import COMMANDS, Argument, Command, argument, switch

EXIT_STATUS = {"done": 0, "failed": 1, "misconfigured": 2, "blocked": 3, "interrupted": 130}
EPILOG = """Exit status: 0 done; 1 the model or the server failed; 2 usage or configuration;
3 blocked by an approval that nobody could give, a limit or no progress; 130 interrupted."""

# These become settings, and may stand before or after a command.
# fmt: off
SETTINGS_FLAGS = (
    argument("--model", metavar="NAME",
             help="a model, a profile, local (the embedded model) or local:PATH_OR_REPO"),
    argument("--mode", metavar="MODE", help="plan, ask (the default), auto or full"),
    argument("--allowedTools", dest="allow", action="append", metavar="RULE",
             help="allow calls without asking, such as 'Bash(git log *)'; repeatable"),
    argument("--disallowedTools", dest="deny", action="append", metavar="RULE",
             help="deny calls in every mode, such as 'Edit(src/**)'; repeatable"),
    argument("--max-steps", metavar="N", help="the most steps that a turn may take"),
    argument("--max-cost", metavar="USD", help="stop when the conversation has cost this much"),
    argument("--check", metavar="COMMAND", help="a command that must pass before a turn ends"),
    argument("--reasoning-effort", metavar="LEVEL", help="such as low, medium or high"),
    switch("--trust", "trust this folder's configuration for this run"),
)
RUN_FLAGS = (
    argument("-p", "--print", dest="prompt", metavar="TEXT", nargs="?", const="-",
             help="do one task and exit; piped input is attached, or with - it is the task"),
    argument("--output-format", choices=("text", "json", "stream-json"), default="text",
             help="what -p prints"),
    argument("-c", "--continue", dest="resume", action="store_const", const="",
             help="continue this folder's last conversation"),
    argument("-r", "--resume", metavar="ID", help="resume a conversation"),
    switch("--fork", "with -c or -r: go on in a copy"),
    switch("--plain", "no colour and no redrawing, as for a screen reader"),
)
# fmt: on


class _PrintVersion(Action):
    """Looks the version up only when it is asked for, since that is slow."""

    def __call__(self, parser: ArgumentParser, *_: Any, **__: Any) -> None:
        from importlib.metadata import version

        print("sayso", version("sayso"))
        parser.exit()


class _CommandLineParser(ArgumentParser):
    """Reports a mistake in two lines, without the whole usage."""

    def error(self, message: str) -> NoReturn:
        if unknown := re.match(r"argument COMMAND: invalid choice: (.*) \(choose", message, re.S):
            message = f'{unknown[1]} is not a command. A task goes after -p, as in: sayso -p "TASK"'
        self.exit(EXIT_STATUS["misconfigured"], f"sayso: {message}\nSee `{self.prog} --help`.\n")


def parse_arguments(argv: list[str] | None) -> Namespace:
    words = list(sys.argv[1:] if argv is None else argv)
    for index, word in enumerate(words[1:]):
        if words[index] in ("-p", "--print") and re.match(r"-[\d(.]", word):
            words[index + 1] = f" {word}"  # -5+3 is a task, not a flag
    return build_parser().parse_args(words)


def build_parser() -> ArgumentParser:
    parser = _CommandLineParser(
        prog="sayso",
        description="A terminal agent. With no command and no -p, it starts a conversation.",
        epilog=EPILOG,
        allow_abbrev=False,
    )
    parser.add_argument("--version", action=_PrintVersion, nargs=0, help="print the version")
    add_arguments(parser, RUN_FLAGS + SETTINGS_FLAGS)
    commands = parser.add_subparsers(dest="command", metavar="COMMAND", title="commands")
    for command in COMMANDS:
        if command.shell:
            own = commands.add_parser(
                command.name, help=command.help, description=command.help, allow_abbrev=False
            )
            add_arguments(own, command.arguments)
            add_arguments(own.add_argument_group("settings"), SETTINGS_FLAGS, default=SUPPRESS)
    return parser


def add_arguments(parser: Any, arguments: tuple[Argument, ...], **overrides: object) -> None:
    for names, options in arguments:
        parser.add_argument(*names, **options | overrides)


def settings_flags(arguments: Namespace) -> dict[str, Any]:
    """The flags as `load_settings` takes them."""
    names = [o.get("dest", flags[0][2:].replace("-", "_")) for flags, o in SETTINGS_FLAGS]
    given = {name: vars(arguments).get(name) for name in (*names, "max_mode")}
    return {"trust_folder": given.pop("trust"), **given}


def find_command(name: str) -> Command | None:
    return next((command for command in COMMANDS if command.name == name), None)
