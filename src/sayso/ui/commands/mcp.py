"""`sayso mcp add|list|remove|login|logout`, in the forms that Claude Code takes."""

import json
import re
from argparse import ArgumentParser, Namespace
from pathlib import Path
from typing import NoReturn

from sayso.protocol import Json, UsageError
from sayso.protocol.operations.mcp import StartMcpServers
from sayso.settings import load_settings, trust
from sayso.settings.mcp import ServerEntry, is_turned_off, list_files
from sayso.settings.server_lists import read_list
from sayso.storage import write_private
from sayso.ui.commands.mcp_login import log_in, log_out
from sayso.ui.context import Context

USAGE = """\
sayso mcp                          serve sayso's tools on stdio
sayso mcp add [-s SCOPE] [-e NAME=VALUE]... NAME -- COMMAND [ARGUMENT]...
sayso mcp add [-s SCOPE] [-t http|sse] [-H 'Name: value']... NAME URL
              [--client-id ID] [--callback-port PORT]
sayso mcp add-json [-s SCOPE] NAME JSON
sayso mcp list [--json]
sayso mcp remove [-s SCOPE] NAME
sayso mcp login NAME               log in to a remote server, with OAuth
sayso mcp logout NAME
SCOPE is local (you, in this folder; the default), project (.mcp.json) or user (you, everywhere)."""


class _McpParser(ArgumentParser):
    def error(self, message: str) -> NoReturn:
        raise UsageError(f"{message}. The forms are:\n{USAGE}")


async def mcp(context: Context, arguments: Namespace) -> int:
    words = [word.strip() if word.startswith(" -") else word for word in arguments.words]
    cut = words.index("--") if "--" in words else len(words)
    parser, command = _parser(), words[cut + 1 :]
    options = parser.parse_intermixed_args(words[:cut])
    options.words += filter(None, [options.url])
    match options.words or ["list"]:
        case _ if options.help:
            context.frontend.say(USAGE)
        case ["list"]:
            await _list(context, options.json)
        case ["add", name, *rest] if rest or command:
            _add(context, options.scope, name, _entry(options, rest, command))
        case ["add-json", name, text]:
            try:
                _add(context, options.scope, name, json.loads(text))
            except (ValueError, RecursionError) as error:
                raise UsageError(f"That is not valid JSON: {error}.") from None
        case ["remove", name]:
            _remove(context, options.scope, name)
        case ["login", name]:
            await log_in(context, name)
        case ["logout", name]:
            await log_out(context, name)
        case _:
            parser.error("That is no mcp command")
    return 0


def _parser() -> _McpParser:
    parser = _McpParser(add_help=False, allow_abbrev=False)
    parser.add_argument("words", nargs="*")
    parser.add_argument("-s", "--scope", type=str.lower, choices=("local", "project", "user"))
    parser.add_argument("-t", "--transport", type=str.lower, choices=("stdio", "http", "sse"))
    parser.add_argument("-e", "--env", action="append", default=[])
    parser.add_argument("-H", "--header", action="append", default=[])
    parser.add_argument("--url")  # as Codex takes it
    parser.add_argument("--client-id")
    parser.add_argument("--callback-port", type=int)
    parser.add_argument("-h", "--help", action="store_true")
    parser.add_argument("--json", action="store_true")
    return parser


def _entry(options: Namespace, rest: list[str], command: list[str]) -> Json:
    while options.env and rest and re.match(r"\w+=", rest[0]):  # -e A=1 B=2
        options.env.append(rest.pop(0))
    target, *args = [*rest, *command] or [""]
    transport = options.transport or ("http" if re.match("https?://", target) else "stdio")
    if transport == "stdio" and not options.header:
        return {"type": "stdio", "command": target, "args": args, "env": _pairs(options.env, "=")}
    if transport == "stdio" or options.env or not re.match(r"https?://|\$\{", target):
        raise UsageError(f"A URL takes headers, and a command takes variables:\n{USAGE}")
    entry: Json = {"type": transport, "url": target, "headers": _pairs(options.header + args, ":")}
    given = {"clientId": options.client_id, "callbackPort": options.callback_port}
    oauth = {key: value for key, value in given.items() if value}
    return entry | {"oauth": oauth} if oauth else entry


def _pairs(texts: list[str], sign: str) -> dict[str, str]:
    if not all(re.match(rf"\s*[\w.-]+\s*{sign}", text) for text in texts):
        raise UsageError(f"Write each variable or header as NAME{sign}VALUE.")
    return {name.strip(): value.strip() for name, value in (t.split(sign, 1) for t in texts)}


def _add(context: Context, scope: str | None, name: str, entry: Json) -> None:
    if not re.fullmatch(r"[A-Za-z0-9][A-Za-z0-9_-]*", name):
        raise UsageError(f"Name the server with letters, digits, - and _, and not {name!r}.")
    if not is_turned_off(entry):
        ServerEntry.from_json(entry)
    _require_lists_here(context)
    scopes = [scope or "local"]
    if scope == "project" and not load_settings(context.settings.folder).trusted:
        # The rest of the folder stays untrusted, so this entry works through the user's own list.
        scopes.append("local")
    files = list_files(context.settings)
    documents = {files[each]: read_list(files[each]) for each in scopes}
    for path, document in documents.items():
        if name in document["mcpServers"]:
            raise UsageError(f"{path} has {name!r} already. Run `sayso mcp remove {name}` first.")
    for path, document in documents.items():
        document["mcpServers"][name] = entry
        _save(context, path, document)
        context.frontend.say(f"Added {name} to {path}. It takes effect when sayso next starts.")


def _remove(context: Context, scope: str | None, name: str) -> None:
    _require_lists_here(context)
    files = [path for each, path in list_files(context.settings).items() if scope in (None, each)]
    documents = {path: read_list(path) for path in files}
    holding = {path: held for path, held in documents.items() if name in held["mcpServers"]}
    if not holding:
        raise UsageError(
            f"sayso's lists have no MCP server {name!r}. To turn off one of Claude Code's, run: "
            f"""sayso mcp add-json {name} '{{"disabled": true}}'"""
        )
    for path, document in holding.items():
        del document["mcpServers"][name]
        _save(context, path, document)
        context.frontend.say(f"Removed {name} from {path}.")


def _require_lists_here(context: Context) -> None:
    if context.settings.server_url and context.start_server().serves_elsewhere():
        raise UsageError(
            f"This cannot change the lists of the tool server at {context.settings.server_url}, "
            "which works in another folder or on another machine. Run this command there."
        )


def _save(context: Context, path: Path, document: Json) -> None:
    """The user's own edit keeps a folder trusted. It never makes one so, even with --trust."""
    folder = context.settings.folder
    is_projects = path == folder / ".mcp.json"
    if is_projects and not path.resolve().is_relative_to(folder):
        raise UsageError(f"{path} is a link that leaves the folder. Edit that file yourself.")
    before = load_settings(folder)
    mode = path.stat().st_mode if path.exists() else 0o600
    text = json.dumps(document, indent=2, ensure_ascii=False) + "\n"
    write_private(path.resolve(), text.encode(errors="surrogateescape"))
    path.chmod(mode)
    if is_projects:
        trust.keep_through_edit(before, load_settings(folder))


async def _list(context: Context, as_json: bool) -> None:
    frontend, answer = context.frontend, await context.ask_server(StartMcpServers(wait=True))
    for mistake in answer["mistakes"]:
        frontend.note(mistake)
    for server in answer["servers"]:
        if as_json:
            frontend.say_json(server)
        else:
            lists = {"prompts": server.get("prompts"), "resources": server.get("resources")}
            extras = "".join(f", {name}: {len(items)}" for name, items in lists.items() if items)
            state = server["problem"] or f"connected, tools: {len(server['tools'])}{extras}"
            frontend.say(f"{server['name']} ({server['scope']}, {server['transport']}): {state}")
    left_out = {} if as_json else answer.get("left_out", {})
    for name, reason in left_out.items():
        frontend.say(f"{name} (not started): {reason}.")
    if not (answer["servers"] or left_out or as_json):
        frontend.say("There are no MCP servers. Add one with `sayso mcp add NAME -- COMMAND`.")
