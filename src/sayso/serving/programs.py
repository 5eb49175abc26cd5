"""Which optional programs the server's machine has, for `sayso doctor`."""

import shutil
from importlib.util import find_spec

from sayso.protocol import Caller, Json
from sayso.runtime.gate import Gate

CHROMIUM = ("chromium", "chromium-browser", "google-chrome", "google-chrome-stable")


def programs(gate: Gate, caller: Caller) -> Json:
    return {
        "rg": shutil.which("rg"),
        "chromium": next(filter(None, map(shutil.which, CHROMIUM)), None),
        "playwright": find_spec("playwright") is not None,
    }
