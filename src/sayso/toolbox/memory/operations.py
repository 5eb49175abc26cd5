"""What the agent, and the user's own commands, ask of the project's memory."""

from sayso.protocol import Caller, SaysoError
from sayso.protocol.operations.base import Nothing
from sayso.protocol.operations.memory import (
    AddNote,
    AddSummary,
    Forget,
    ListedEntries,
    ListEntries,
    MemoryEntry,
    MemoryKind,
    MemoryText,
    PinNotes,
    ReadMemory,
    Remembered,
    RewriteMemory,
    Rewritten,
    SavedNote,
)
from sayso.toolbox.memory.files import blocks_of
from sayso.toolbox.memory.matching import search
from sayso.toolbox.memory.memory import Memory, text_of
from sayso.toolbox.memory.notes import Note, note_of, notes_in
from sayso.workspace.workspace import Workspace


def read_memory(request: ReadMemory, workspace: Workspace, caller: Caller) -> Remembered:
    def read(kind: MemoryKind) -> MemoryText:
        text = workspace.part(Memory).file(kind).read()
        return {"text": text, "entries": list(_by_text(kind, blocks_of(text)))}

    return {"notes": read("notes"), "summaries": read("summaries")}


def list_entries(request: ListEntries, workspace: Workspace, caller: Caller) -> ListedEntries:
    memory = workspace.part(Memory)
    checkout = memory.checkout()
    notes = notes_in(memory.file("notes").read())
    entries = [*notes, *map(Note, memory.summaries.read())]
    numbers = list(range(1, len(entries) + 1))
    if request.query:
        by_text = {entry.text: number for number, entry in enumerate(entries, 1)}
        numbers = [by_text[text] for text in search(request.query, list(by_text))]

    def described(number: int) -> MemoryEntry:
        is_note, entry = number <= len(notes), entries[number - 1]
        return {
            "number": number,
            "kind": "notes" if is_note else "summaries",
            "text": entry.text,
            "date": entry.date,
            "pinned": entry.pinned,
            "folder": entry.folder,
            "gone": checkout.checked(entry).gone if is_note else "",
        }

    return {"entries": list(map(described, numbers))}


def add_note(request: AddNote, workspace: Workspace, caller: Caller) -> SavedNote:
    memory = workspace.part(Memory)
    note = memory.as_note(request.text)
    memory.add_note(note, request.pinned)
    return {"remembered": note}


def pin_notes(request: PinNotes, workspace: Workspace, caller: Caller) -> Nothing:
    workspace.part(Memory).pin(request.entries, request.pinned)
    return {}


def add_summary(request: AddSummary, workspace: Workspace, caller: Caller) -> Nothing:
    summaries = workspace.part(Memory).summaries
    summaries.add_turn(caller, request.request, request.answer, request.changed)
    return {}


def forget(request: Forget, workspace: Workspace, caller: Caller) -> Nothing:
    workspace.part(Memory).forget(request.kind, request.entries)
    return {}


def rewrite_memory(request: RewriteMemory, workspace: Workspace, caller: Caller) -> Rewritten:
    """A merge of three versions: what the user began with, their text, and the file now."""
    kind, file = request.kind, workspace.part(Memory).file(request.kind)
    before = _by_text(kind, blocks_of(request.was))
    with file.changing() as blocks:
        now = _by_text(kind, blocks)
        deleted = before.keys() - now.keys()
        rewritten = blocks_of(request.text)
        if request.backup:
            if deleted:  # the shorter text may hold it in other words
                raise SaysoError(
                    f"The {kind} changed meanwhile, and are not compressed. Try again."
                )
            file.backup.write("".join(blocks))
            rewritten = _with_facts(rewritten, blocks) if kind == "notes" else rewritten
        blocks.clear()
        for block in rewritten:
            if (text := text_of(kind, block)) not in deleted:
                blocks.append(now[text] if block == before.get(text) else block)
        known = before.keys() | _by_text(kind, blocks).keys()
        blocks += [block for text, block in now.items() if text not in known]
    return {"backup": str(file.backup.path)} if request.backup else {}


def _with_facts(compressed: list[str], blocks: list[str]) -> list[str]:
    """Pinned notes stay as they are. A merged note is as old as the newest that it may hold."""
    old = {note.text: note for note in map(note_of, blocks) if note.text}
    newest = max((note.date for note in old.values() if not note.pinned), default="")
    texts = [note.text for note in old.values() if note.pinned]
    texts += [note_of(block).text for block in compressed]
    return [old.get(text, Note(text, newest)).block for text in dict.fromkeys(texts)]


def _by_text(kind: MemoryKind, blocks: list[str]) -> dict[str, str]:
    return {text: block for block in blocks if (text := text_of(kind, block))}
