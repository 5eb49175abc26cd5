"""The REPL's front ends for a person at a terminal: a plain one, and one with colour."""

import os
import shutil
import sys

from sayso.ui.frontend import Frontend

NARROW_COLUMNS = 50


def frontend_for_repl(plain: bool) -> Frontend:
    if not (os.isatty(0) and os.isatty(1)):
        return Frontend()
    limited = os.environ.get("NO_COLOR") or os.environ.get("TERM", "dumb") in ("dumb", "unknown")
    narrow = shutil.get_terminal_size().columns < NARROW_COLUMNS
    if plain or limited or narrow or not sys.stdout.encoding.lower().startswith("utf"):
        from sayso.ui.terminal.plain import PlainTerminal

        return PlainTerminal()
    from sayso.ui.terminal.colour import ColourTerminal

    return ColourTerminal()
