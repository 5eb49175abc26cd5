"""Builds the code index a step at a time, so that the agent can show progress and cancel."""

from sayso.gate.gate import Gate
from sayso.protocol import Caller, Json, SaysoError
from sayso.toolbox.index.index import Index
from sayso.workspace.call import ToolError


def step(gate: Gate, caller: Caller, first: bool = True, rebuild: bool = False) -> Json:
    """How many `files` there are, and how many are still `waiting`. Ask until none is."""
    index = gate.workspace.part(Index)
    if rebuild:
        index.discard()
    try:
        return vars(index.step(look=first))
    except ToolError as error:
        raise SaysoError(str(error)) from error
