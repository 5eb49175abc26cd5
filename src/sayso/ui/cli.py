"""The command line. It imports next to nothing, so that `--help` is instant."""

import os
import re
import sys
from argparse import REMAINDER, SUPPRESS, Action, ArgumentParser, Namespace
from typing import Any, NoReturn

from sayso.ui.commands.table import COMMANDS, Argument, Command, argument, switch
from sayso.ui.words import normalised, split_rules

EXIT_STATUS = {"done": 0, "failed": 1, "misconfigured": 2, "blocked": 3, "interrupted": 130}
EPILOG = """Exit status: 0 done; 1 the model or the server failed; 2 usage or configuration;
3 blocked by an approval that nobody could give, a limit or no progress; 130 interrupted."""

# Claude Code's modes, and ours under its names.
PERMISSION_MODES = {"default": "ask", "manual": "ask", "acceptEdits": "ask", "dontAsk": "ask"}
PERMISSION_MODES |= {"plan": "plan", "auto": "auto", "bypassPermissions": "full"}
MAX_ATTEMPTS = 20
NO_ID = "\0"  # what -r holds when no id follows it
NO_TEXT = "\0"  # what -p holds when no text follows it


class _KeepEachModel(Action):
    """The last is the model. `sayso eval` compares them all, as `models`."""

    def __call__(
        self, parser: ArgumentParser, namespace: Namespace, values: Any, option_string: Any = None
    ) -> None:
        namespace.model, namespace.models = values, [*getattr(namespace, "models", ()), values]


# These become settings, and may stand before or after a command.
# fmt: off
SETTINGS_FLAGS = (
    argument("-C", "--cd", dest="folder", metavar="DIR", help="work in this folder"),
    argument("-m", "--model", dest="model", metavar="NAME", action=_KeepEachModel,
             help="a model, a profile, local (the embedded model) or local:PATH_OR_REPO"),
    argument("--mode", metavar="MODE", help="plan, ask (the default), auto or full"),
    argument("--permission-mode", choices=tuple(PERMISSION_MODES), metavar="MODE",
             help="the mode by Claude Code's name: " + ", ".join(PERMISSION_MODES)),
    argument("--dangerously-skip-permissions", dest="mode", action="store_const", const="full",
             help="the same as --mode full"),
    argument("--allowedTools", "--allowed-tools", dest="allow", metavar="RULES",
             action="extend", type=split_rules,
             help="allow calls without asking, such as 'Edit,Bash(git log *)'; repeatable"),
    argument("--disallowedTools", "--disallowed-tools", dest="deny", metavar="RULES",
             action="extend", type=split_rules,
             help="deny calls in every mode, such as 'Edit(src/**)'; repeatable"),
    argument("--add-dir", dest="add_dirs", action="append", metavar="PATH",
             help="work in one more folder, with the same rules and undo; repeatable"),
    argument("--pass-env", action="append", metavar="NAME",
             help="give commands a secret variable, from the environment or .env; repeatable"),
    argument("--max-steps", "--max-turns", metavar="N", help="the most steps that a turn may take"),
    argument("--max-cost", "--max-budget-usd", metavar="USD",
             help="stop when the conversation has cost this much"),
    argument("--check", metavar="COMMAND", help="a command that must pass before a turn ends"),
    argument("--reasoning-effort", metavar="LEVEL", help="such as low, medium or high"),
    argument("--tools", action="extend", type=split_rules, metavar="NAMES",
             help="give the model only these of sayso's tools, such as Read,Grep; '' for none"),
    argument("--system-prompt", metavar="TEXT", help="replace sayso's system prompt"),
    argument("--append-system-prompt", metavar="TEXT", help="add to the system prompt"),
    argument("--mcp-config", action="append", metavar="FILE",
             help="more MCP servers for this run, in a file or as JSON; repeatable"),
    switch("--trust", "trust this folder's configuration for this run"),
)
RUN_FLAGS = (
    argument("-p", "--print", dest="prompt", metavar="TEXT", nargs="?", const=NO_TEXT,
             help="do one task and exit; piped input is attached, or with - it is the task"),
    argument("--output-format", choices=("text", "json", "stream-json"), default="text",
             help="what -p prints"),
    argument("--input-format", choices=("text", "stream-json"), default="text",
             help="with stream-json, each line of stdin is a message of one conversation"),
    argument("--json-schema", metavar="SCHEMA",
             help="the answer must be JSON that fits this schema, given as JSON or a file"),
    argument("-c", "--continue", dest="resume", action="store_const", const="",
             help="continue this folder's last conversation"),
    argument("-r", "--resume", metavar="ID", nargs="?", const=NO_ID,
             help="resume a conversation; with no id, choose it from a list"),
    argument("--fork", "--fork-session", action="store_true", help="with -c or -r: use a copy"),
    argument("--session-id", metavar="UUID", help="the id that the new conversation gets"),
    switch("--draft", "work in a private copy of the folder; see `sayso drafts`"),
    argument("--attempts", type=int, metavar="N",
             help="with --check: try the task in N drafts, and apply the best that passes"),
    switch("--verbose", "show each call's whole output"),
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
        self.exit(EXIT_STATUS["misconfigured"], f"sayso: {message}\nSee `{self.prog} --help`.\n")


def parse_arguments(argv: list[str] | None) -> Namespace:
    """The first word that is no flag is a command or a task, and each has its own parser."""
    words = normalised(sys.argv[1:] if argv is None else argv)
    parser = _flags_parser(add_help=False)
    parser.add_argument("rest", nargs=REMAINDER)
    start, flags_left = parser.parse_known_args(words)
    command = find_command(start.rest[0]) if start.rest and start.prompt is None else None
    if (command and command.shell) or {"-h", "--help"} & set(flags_left):
        arguments = build_parser().parse_args(words)
    else:
        arguments = _parse_task(words)
    if arguments.permission_mode and arguments.mode:
        parser.error("--permission-mode and --mode both set the mode. Give one of them.")
    if arguments.draft and arguments.command:
        parser.error(f"--draft is for a conversation. In one, use /{arguments.command}.")
    if arguments.attempts is not None and (problem := _attempts_problem(arguments)):
        parser.error(f"--attempts {problem}")
    return arguments


def _attempts_problem(arguments: Namespace) -> str:
    if not 1 <= arguments.attempts <= MAX_ATTEMPTS:
        return f"takes a number from 1 to {MAX_ATTEMPTS}."
    if arguments.command or arguments.prompt is None or arguments.input_format != "text":
        return 'needs one task, as in: sayso --attempts 3 --check pytest "TASK"'
    if arguments.resume is not None or arguments.session_id is not None:
        return "starts a new conversation for each, so it takes no -c, -r or --session-id."
    return ""


def _parse_task(words: list[str]) -> Namespace:
    parser = _flags_parser()
    parser.set_defaults(command=None, task=None)
    arguments, rest = parser.parse_known_args(words)
    flags = rest[: rest.index("--")] if "--" in rest else rest
    rest = [word for word in rest if word != "--"]
    if unknown := next((word for word in flags if re.fullmatch(r"--?[A-Za-z]\S*", word)), None):
        known = [name for names, _ in RUN_FLAGS + SETTINGS_FLAGS for name in names]
        parser.error(f"There is no flag {unknown.partition('=')[0]}.{_suggestion(unknown, known)}")
    if arguments.prompt is None and rest and re.fullmatch(r"[A-Za-z][\w-]*", rest[0], re.ASCII):
        near = _suggestion(rest[0], [command.name for command in COMMANDS if command.shell])
        advice = 'A task needs quotes, and one of a single word needs -p: sayso -p "TASK"'
        parser.error(f"{rest[0]!r} is not a command.{near} {advice}")
    if len(rest) > (arguments.prompt in (None, NO_TEXT)):
        parser.error(f"{rest[-1]!r:.100} is one word too many. Put the whole task in quotes.")
    # The lines of `git diff | sayso "Review this"` must not be taken for prompts.
    is_scripted = arguments.output_format != "text" or arguments.json_schema is not None
    is_scripted = is_scripted or arguments.attempts is not None
    if rest and not arguments.prompt and os.isatty(0) and os.isatty(1) and not is_scripted:
        arguments.task = rest[0]
    elif rest or arguments.prompt == NO_TEXT:
        arguments.prompt = rest[0] if rest else "-"
    if arguments.input_format == "stream-json":
        if arguments.prompt not in (None, "-"):
            parser.error(
                "With --input-format stream-json, the tasks come on stdin. Give none here."
            )
        arguments.prompt = "-"
    return arguments


def _suggestion(word: str, known: list[str]) -> str:
    import difflib

    near = difflib.get_close_matches(word.lower(), known, n=1, cutoff=0.7)
    return f" Did you mean {near[0]}?" if near else ""


def _flags_parser(**options: Any) -> ArgumentParser:
    parser = _CommandLineParser(prog="sayso", allow_abbrev=False, **options)
    parser.add_argument("--version", action=_PrintVersion, nargs=0, help="print the version")
    add_arguments(parser, RUN_FLAGS + SETTINGS_FLAGS)
    return parser


def build_parser() -> ArgumentParser:
    """With every command, as --help and the completion scripts show it."""
    parser = _flags_parser(
        usage='sayso [FLAG ...] ["TASK" | COMMAND ...]',
        description="A terminal agent. With no command and no -p, it starts a conversation.",
        epilog=EPILOG,
    )
    commands = parser.add_subparsers(
        prog="sayso", dest="command", metavar="COMMAND", title="commands"
    )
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
    given = {name: vars(arguments).get(name) for name in (*names, "max_mode", "json_schema")}
    if permission_mode := given.pop("permission_mode"):
        given["mode"] = PERMISSION_MODES[permission_mode]
    if permission_mode == "acceptEdits":
        given["allow"] = [*(given["allow"] or ()), "Edit"]
    if given["tools"] == ["default"]:
        given["tools"] = None
    return {"trust_folder": given.pop("trust"), **given}


def find_command(name: str) -> Command | None:
    return next((command for command in COMMANDS if command.name == name), None)
