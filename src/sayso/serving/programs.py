"""Which optional programs the server's machine has, for `sayso doctor`."""

import shutil

from sayso.protocol import Caller, Json
from sayso.runtime.gate import Gate


def programs(gate: Gate, caller: Caller) -> Json:
    return {"rg": shutil.which("rg"), "chromium": _chromium()}


def _chromium() -> str | None:
    try:
        from sayso.runtime.browser import PROGRAMS
    except ImportError:  # playwright is an extra
        return None
    return next(filter(None, map(shutil.which, PROGRAMS)), None)
