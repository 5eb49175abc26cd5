"""What sayso keeps of a project between conversations: notes, and summaries."""

import os
from collections.abc import Collection
from datetime import date

from sayso.protocol import SaysoError
from sayso.protocol.operations.memory import MemoryKind
from sayso.storage import workspace_state
from sayso.toolbox.memory.files import MemoryFile, blocks_of, require_room
from sayso.toolbox.memory.notes import Note, note_of
from sayso.toolbox.memory.places import Checkout
from sayso.toolbox.memory.summaries import Summaries, summary_of
from sayso.workspace.secrets import Secrets
from sayso.workspace.workspace import Workspace

MAX_NOTE_CHARACTERS = 2000


class Memory:
    """A repository's notes, and the summaries of one workspace in it."""

    def __init__(self, workspace: Workspace) -> None:
        self._workspace = workspace
        self._root = workspace.settings.copy_of or workspace.root
        self.summaries = Summaries(workspace.state / "memory" / "summaries.md", self._line)

    def checkout(self) -> Checkout:
        """Found at each use, since a turn may run `git init`, or delete a file."""
        return Checkout(self._root)

    def file(self, kind: MemoryKind) -> MemoryFile:
        if kind == "summaries":
            return self.summaries.file
        checkout, state = self.checkout(), self._workspace.settings.state
        own, top, shared = (
            MemoryFile(workspace_state(state, folder) / "memory" / "notes.md")
            for folder in (self._root, checkout.top, checkout.repository)
        )
        for file, folder in ((top, ""), (own, checkout.subfolder)):
            if file.path != shared.path and os.path.exists(file.path):
                _move_notes(file, folder, shared)
        return shared

    def as_note(self, text: str) -> str:
        """The text as it would be saved."""
        note = self._line(text, MAX_NOTE_CHARACTERS + 1)
        if not 0 < len(note) <= MAX_NOTE_CHARACTERS:
            raise SaysoError(f"A note is one fact, of 1 to {MAX_NOTE_CHARACTERS:,} characters.")
        return note

    def add_note(self, text: str, pinned: bool = False) -> None:
        """Saying it again makes it the newest."""
        folder = self.checkout().subfolder
        with self.file("notes").changing() as blocks:
            same = [block for block in blocks if text in " ".join(block.split())]
            same = [block for block in same if note_of(block).text == text]
            pinned = pinned or any(note_of(block).pinned for block in same)
            blocks[:] = [block for block in blocks if block not in same]
            blocks.append(Note(text, str(date.today()), pinned, _as_fact(folder)).block)
            require_room(blocks)

    def pin(self, texts: Collection[str], pinned: bool) -> None:
        with self.file("notes").changing() as blocks:
            for place, note in enumerate(map(note_of, blocks)):
                if note.text in texts and note.pinned != pinned:
                    blocks[place] = note._replace(pinned=pinned).block

    def forget(self, kind: MemoryKind, texts: Collection[str] | None) -> None:
        """Delete these entries, or all, from the file and from its backup."""
        file = self.file(kind)
        if texts is None:
            file.backup.path.unlink(missing_ok=True)
            if file.path.is_symlink():
                file.write("")
            else:
                file.path.unlink(missing_ok=True)
            return
        for copy in (file, file.backup):
            with copy.changing() as blocks:
                blocks[:] = [block for block in blocks if text_of(kind, block) not in texts]

    def _line(self, text: str, width: int) -> str:
        safe = self._workspace.part(Secrets).redact(text).encode(errors="replace").decode()
        line = " ".join(safe.split())
        return line if len(line) <= width else f"{line[: width - 3]}..."


def text_of(kind: MemoryKind, block: str) -> str:
    """What an entry says, less what sayso keeps beside it. It is how an entry is named."""
    return note_of(block).text if kind == "notes" else summary_of(block)


def _move_notes(source: MemoryFile, folder: str, shared: MemoryFile) -> None:
    """Notes that a subfolder or a worktree kept for itself join the repository's."""
    with shared.changing() as blocks:
        present = {note_of(block).text for block in blocks} - {""}
        for block in blocks_of(source.read()):
            if (note := note_of(block)).text not in present:
                moved = note._replace(folder=_as_fact(folder))
                blocks.append(moved.block if folder and note.text else block)
    source.path.unlink(missing_ok=True)  # only now that they are stored in their new place


def _as_fact(folder: str) -> str:
    return folder if folder.isprintable() and set(folder).isdisjoint(";<>,") else ""
