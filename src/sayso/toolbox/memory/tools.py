"""Saves a note about the project, for later conversations."""

from sayso.protocol import Example, Json, SaysoError
from sayso.toolbox.memory.memory import Memory
from sayso.workspace.call import Call, Proposal, ToolError
from sayso.workspace.tool import Guide

REMEMBER = Guide(
    (
        Example("Keep in mind that releases are on Tuesdays.", {"note": "Releases: Tuesdays."}),
        Example("For next time: we indent with tabs.", {"note": "We indent with tabs."}),
    ),
    returns=("remembered",),
)


def remember(note: str, call: Call) -> Proposal:
    """Save one lasting fact or preference about this project, for later conversations."""
    memory = call.workspace.part(Memory)
    try:
        note = memory.as_note(note)
    except SaysoError as error:
        raise ToolError(str(error)) from error

    def save() -> Json:
        try:
            memory.add_note(note)
        except OSError as error:
            raise ToolError(f"The note was not saved: {error}") from error
        return {"remembered": note}

    return Proposal(f"Remember: {note}", save)
