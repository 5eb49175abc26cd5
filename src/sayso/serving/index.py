"""Builds the code index a step at a time, so that the agent can show progress and cancel."""

from sayso.protocol import Caller, Json, SaysoError
from sayso.runtime.call import ToolError
from sayso.runtime.gate import Gate
from sayso.runtime.index import Index


def step(gate: Gate, caller: Caller, first: bool = True, rebuild: bool = False) -> Json:
    """How many `files` there are, and how many are still `waiting`. Ask until none is."""
    index = gate.workspace.part(Index)
    if rebuild:
        index.discard()
    try:
        return vars(index.step(look=first))
    except ToolError as error:
        raise SaysoError(str(error)) from error
