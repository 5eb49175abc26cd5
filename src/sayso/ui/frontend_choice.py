"""Chooses the front end, by the flags and by what the terminal can do."""

import os
import shutil
import sys
from argparse import Namespace

from sayso.protocol import UsageError
from sayso.ui.frontend import Frontend
from sayso.ui.json_frontend import JsonFrontend

NARROW_COLUMNS = 50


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
        frontend = _for_repl(arguments.plain)
    frontend.verbose, frontend.permission_mode = arguments.verbose, arguments.permission_mode or ""
    return frontend


def _for_repl(plain: bool) -> Frontend:
    if not (os.isatty(0) and os.isatty(1)):
        return Frontend()
    limited = os.environ.get("NO_COLOR") or os.environ.get("TERM", "dumb") in ("dumb", "unknown")
    narrow = shutil.get_terminal_size().columns < NARROW_COLUMNS
    if plain or limited or narrow or not sys.stdout.encoding.lower().startswith("utf"):
        from sayso.ui.terminal.plain import PlainTerminal

        return PlainTerminal()
    from sayso.ui.terminal.colour import ColourTerminal

    return ColourTerminal()
