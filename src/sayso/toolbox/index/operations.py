"""Builds the code index a step at a time, so that the agent can show progress and cancel."""

from sayso.protocol import Caller, SaysoError
from sayso.protocol.operations.status import IndexStatus, StepIndex
from sayso.workspace.call import ToolError
from sayso.workspace.workspace import Workspace


def step_index(request: StepIndex, workspace: Workspace, caller: Caller) -> IndexStatus:
    from sayso.toolbox.index.index import Index

    index = workspace.part(Index)
    if request.rebuild:
        index.discard()
    try:
        progress = index.step(look=request.first)
    except ToolError as error:
        raise SaysoError(str(error)) from error
    return {"files": progress.files, "waiting": progress.waiting}
