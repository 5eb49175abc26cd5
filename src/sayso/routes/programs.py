"""Which optional programs the server's machine has, for `sayso doctor`."""

from importlib.util import find_spec

from sayso.gate.gate import Gate
from sayso.protocol import Caller, Json
from sayso.workspace.executables import CHROMIUM, find_program


def programs(gate: Gate, caller: Caller) -> Json:
    root = gate.workspace.root
    chromium = find_program(root, *CHROMIUM) if find_spec("playwright") else None
    return {"rg": find_program(root, "rg"), "chromium": chromium}
