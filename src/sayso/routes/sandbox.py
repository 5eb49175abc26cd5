"""Tells the agent whether commands can be sandboxed here."""

from sayso.gate.gate import Gate
from sayso.protocol import Caller, Json
from sayso.sandbox.sandbox import Sandbox


def status(gate: Gate, caller: Caller) -> Json:
    sandbox = gate.workspace.part(Sandbox)
    return {"available": not sandbox.problem, "name": sandbox.name, "problem": sandbox.problem}
