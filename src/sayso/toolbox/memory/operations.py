"""What the agent, and the user's own commands, ask of the project's memory."""

from sayso.protocol import Caller
from sayso.protocol.operations.base import Nothing
from sayso.protocol.operations.memory import (
    AddNote,
    AddSummary,
    Forget,
    MemoryText,
    ReadMemory,
    Remembered,
    RewriteMemory,
    Rewritten,
    SavedNote,
)
from sayso.toolbox.memory.files import MemoryFile, blocks_of, entries_of, entry_of
from sayso.toolbox.memory.memory import Memory
from sayso.workspace.workspace import Workspace


def read_memory(request: ReadMemory, workspace: Workspace, caller: Caller) -> Remembered:
    memory = workspace.part(Memory)
    return {"notes": _text_of(memory.notes), "summaries": _text_of(memory.summaries)}


def add_note(request: AddNote, workspace: Workspace, caller: Caller) -> SavedNote:
    memory = workspace.part(Memory)
    note = memory.as_note(request.text)
    memory.add_note(note)
    return {"remembered": note}


def add_summary(request: AddSummary, workspace: Workspace, caller: Caller) -> Nothing:
    memory = workspace.part(Memory)
    memory.add_turn(caller.conversation, request.request, request.answer, request.changed)
    return {}


def rewrite_memory(request: RewriteMemory, workspace: Workspace, caller: Caller) -> Rewritten:
    page = workspace.part(Memory).pages[request.kind]
    with page.changing() as blocks:
        if request.backup:
            _backup_of(page).write("".join(blocks))
        seen = {"", *entries_of(request.was)}
        saved_meanwhile = [block for block in blocks if entry_of(block) not in seen]
        blocks[:] = [*blocks_of(request.text), *saved_meanwhile]
    return {"backup": str(_backup_of(page).path)} if request.backup else {}


def forget(request: Forget, workspace: Workspace, caller: Caller) -> Nothing:
    page = workspace.part(Memory).pages[request.kind]
    for copy in (page, _backup_of(page)):
        if request.entries is None:
            copy.path.unlink(missing_ok=True)
            continue
        with copy.changing() as blocks:
            blocks[:] = [block for block in blocks if entry_of(block) not in request.entries]
    return {}


def _text_of(page: MemoryFile) -> MemoryText:
    text = page.read()
    return {"text": text, "entries": entries_of(text)}


def _backup_of(page: MemoryFile) -> MemoryFile:
    return MemoryFile(page.path.with_suffix(".before-compress.md"))
