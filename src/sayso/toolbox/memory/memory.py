"""What sayso keeps of a project between conversations: notes, and summaries."""

from datetime import date

from sayso.protocol import SaysoError
from sayso.toolbox.memory.files import MemoryFile, as_block, entry_of
from sayso.workspace.secrets import Secrets
from sayso.workspace.workspace import Workspace

MAX_NOTE_CHARACTERS = 2000
REQUEST_CHARACTERS = 200
ANSWER_CHARACTERS = 300
MAX_SUMMARIES = 100
LATEST_TURNS = 3  # a summary keeps these, and the first


class Memory:
    """A workspace's two memory files, and the form of what goes into each."""

    def __init__(self, workspace: Workspace) -> None:
        self._workspace = workspace
        self.notes = MemoryFile(workspace.state / "memory" / "notes.md")
        self.summaries = MemoryFile(workspace.state / "memory" / "summaries.md")
        self.pages = {"notes": self.notes, "summaries": self.summaries}

    def as_note(self, text: str) -> str:
        """The text as it would be saved."""
        note = self._line(text, MAX_NOTE_CHARACTERS + 1)
        if not 0 < len(note) <= MAX_NOTE_CHARACTERS:
            raise SaysoError(f"A note is one fact, of 1 to {MAX_NOTE_CHARACTERS:,} characters.")
        return note

    def add_note(self, note: str) -> None:
        with self.notes.changing() as blocks:
            if note not in map(entry_of, blocks):
                blocks.append(as_block(note))

    def add_turn(self, conversation: str, request: str, answer: str, changed: list[str]) -> None:
        """Add a line to the conversation's summary, which becomes the newest."""
        name = f", conversation {self._line(conversation, 80)}"
        turn = f"Asked: {self._line(request, REQUEST_CHARACTERS)}"
        turn += f" | Answered: {self._line(answer, ANSWER_CHARACTERS)}"
        if changed:
            turn += f" | Changed: {self._line(', '.join(changed), ANSWER_CHARACTERS)}"
        with self.summaries.changing() as blocks:
            own = next((b for b in blocks if b.partition("\n")[0].rstrip().endswith(name)), "")
            if own:
                blocks.remove(own)
            turns = [*entry_of(own).split("\n")[1:], turn]
            del turns[1:-LATEST_TURNS]
            blocks.append(as_block("\n".join([f"{date.today()}{name}", *turns])))
            del blocks[:-MAX_SUMMARIES]

    def _line(self, text: str, width: int) -> str:
        safe = self._workspace.part(Secrets).redact(text).encode(errors="replace").decode()
        line = " ".join(safe.split())
        return line if len(line) <= width else f"{line[: width - 3]}..."
