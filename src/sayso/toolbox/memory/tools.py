"""Saves, looks up and deletes notes about the project, for later conversations."""

from typing import Annotated

from pydantic import Field

from sayso.protocol import Example, Json, SaysoError
from sayso.protocol.result_fields import RECALLED, REMEMBERED
from sayso.toolbox.memory.files import as_block
from sayso.toolbox.memory.matching import search
from sayso.toolbox.memory.memory import Memory
from sayso.toolbox.memory.notes import Note, note_of, notes_in
from sayso.workspace.call import Call, Proposal, ToolError
from sayso.workspace.tool import Guide

REMEMBER = Guide(
    (
        Example("Keep in mind that releases are on Tuesdays.", {"note": "Releases: Tuesdays."}),
        Example("For next time: we indent with tabs.", {"note": "We indent with tabs."}),
    ),
    returns=(REMEMBERED,),
)
SEARCH_MEMORY = Guide(
    (Example("What do the notes say of releases?", {"query": "releases"}),), returns=(RECALLED,)
)
FORGET = Guide(
    (Example("Drop the note on Tuesday releases.", {"note": "Releases: Tuesdays."}),),
    returns=("forgotten",),
)
MAX_FOUND_CHARACTERS = 8000
MAX_FOUND_SUMMARIES = 3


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
        return {REMEMBERED: note}

    return Proposal(f"Remember: {note}", save)


def search_memory(call: Call, query: str = "", offset: Annotated[int, Field(ge=0)] = 0) -> Json:
    """Look up saved notes and past conversations by words. With no query, list all the notes."""
    memory = call.workspace.part(Memory)
    notes = _notes_of(memory)
    texts = search(query, list(notes)) if query.strip() else list(notes)
    checkout, shown, room = memory.checkout(), [], MAX_FOUND_CHARACTERS
    for text in texts[offset:]:
        if room <= 0:
            break
        shown.append(checkout.checked(notes[text]).block)
        room -= len(shown[-1])
    result: Json = {RECALLED: "".join(shown)}
    if query.strip() and not offset:
        past = search(query, memory.summaries.read()[::-1])[:MAX_FOUND_SUMMARIES]
        result |= {"past_conversations": "".join(map(as_block, past))} if past else {}
    if (seen := offset + len(shown)) < len(texts):
        result["note"] = f"{len(texts) - seen} more notes match. For those, use offset={seen}."
    elif not texts:
        result["note"] = f"None of the {len(notes)} notes matches. An empty query lists them."
    return result


def forget(note: str, call: Call) -> Proposal:
    """Delete a saved note that is wrong or out of date, given its text."""
    memory = call.workspace.part(Memory)
    notes, wanted = _notes_of(memory), note_of(note).text
    found = [wanted] if wanted in notes else [text for text in notes if wanted and wanted in text]
    if len(found) != 1:
        raise ToolError(f"{len(found)} notes hold that text. Give one as search_memory shows it.")
    if notes[found[0]].pinned:
        raise ToolError("The user pinned that note. Ask them to run `sayso memory delete`.")

    def delete() -> Json:
        try:
            memory.forget("notes", found)
        except OSError as error:
            raise ToolError(f"The note was not deleted: {error}") from error
        return {"forgotten": found[0]}

    return Proposal(f"Forget: {found[0]}", delete)


def _notes_of(memory: Memory) -> dict[str, Note]:
    try:
        return {note.text: note for note in notes_in(memory.file("notes").read())}
    except OSError as error:
        raise ToolError(str(error)) from error
