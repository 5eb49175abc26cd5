"""Readies the process for a run: safe streams however it was started, and quicker imports."""

import gc
import io
import os
import sys

# New objects between two looks for garbage. Imports make many objects, and no garbage.
WHILE_LOADING, WHILE_WORKING = 50_000, 2000


def prepare_process() -> None:
    for name, mode in (("stdin", "r"), ("stdout", "w"), ("stderr", "w")):
        if getattr(sys, name) is None:  # closed: the next file that we open would take its place
            setattr(sys, name, open(os.devnull, mode))  # noqa: SIM115
    if isinstance(sys.stdout, io.TextIOWrapper):
        sys.stdout.reconfigure(errors="backslashreplace")  # for what the locale cannot spell

    # GNOME writes socks://, on which every httpx client fails: the tools', MCP's and the hub's.
    for name, value in list(os.environ.items()):
        if name.lower().endswith("_proxy") and value.startswith("socks://"):
            os.environ[name] = value.replace("socks://", "socks5://", 1)

    gc.set_threshold(WHILE_LOADING)
    # httpx would load its own command line, with rich and click: a third of its import time.
    sys.modules.setdefault("httpx._main", None)  # type: ignore[arg-type]


def finish_loading() -> None:
    """Each finished request stays in memory, with the whole history in it, until the next look."""
    if gc.get_threshold()[0] == WHILE_LOADING:
        gc.freeze()
        gc.set_threshold(WHILE_WORKING)
