"""Readies the process for a run, however it was started."""

import io
import os
import sys

from sayso.ui.quick_imports import begin_loading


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
    begin_loading()
