"""AGENTS.md: the user's, the project's from the git root down, and each subfolder's in its turn."""

from pathlib import Path

from sayso.extensions.documents import Documents, entries
from sayso.protocol import Caller, Json
from sayso.protocol.result_fields import FOLDER_INSTRUCTIONS
from sayso.protocol.text import fair_shares
from sayso.workspace.workspace import Workspace

NAMES = ("agents.override.md", "agents.md", "claude.md")  # a folder's first one with any text
MAX_CHARACTERS = 32 << 10
MAX_CONVERSATIONS = 1000
PREFACE = "Follow these instructions. A later file wins, and the user's request wins over all."
CUT = "[Cut to fit. The rest is in the file.]"


class Instructions:
    """Finds the instruction files, and remembers which of them each conversation has had."""

    def __init__(self, workspace: Workspace) -> None:
        self._workspace = workspace
        self._documents = workspace.part(Documents)
        self._room: dict[str, int] = {}  # by conversation
        self._visited: dict[str, set[Path]] = {}

    def follow(self, caller: Caller, window: int | None, afresh: bool) -> None:
        """From now on, give this conversation the instructions of the subfolders it works in."""
        self._room.pop(caller.reader, None)  # so that the first is the longest idle
        if len(self._room) >= MAX_CONVERSATIONS:
            idle = next(iter(self._room))
            del self._room[idle]
            self._visited.pop(idle, None)
        self._room[caller.reader] = min(MAX_CHARACTERS, (window or 1 << 20) // 2)
        if afresh:
            self._visited.pop(caller.reader, None)

    def standing(self, caller: Caller) -> tuple[str, list[str]]:
        """The text for a conversation's start, and a notice for each file that was cut."""
        folders = self._documents.project_folders
        texts = self._in(self._workspace.settings.config, Path("/"), caller)
        for folder in folders:
            texts |= self._in(folder, folders[0], caller)
        text, cut = _fitted(texts, self._room[caller.reader])
        return text, [f"{name} is too long, so the model gets only its start." for name in cut]

    def near(self, path: str, caller: Caller) -> Json:
        """What joins the result of a model's call, when it is the first to reach a subfolder."""
        if not (caller.call and caller.reader in self._room):
            return {}
        root, real = self._workspace.root, self._workspace.resolve(path)
        visited = self._visited.setdefault(caller.reader, {root})
        texts: dict[str, str] = {}
        for folder in (*reversed(real.parents), real):
            if folder.is_relative_to(root) and folder not in visited:
                visited.add(folder)
                texts |= self._in(folder, self._documents.project_folders[0], caller)
        text, _ = _fitted(texts, self._room[caller.reader])
        return {FOLDER_INSTRUCTIONS: text} if text else {}

    def _in(self, folder: Path, bounds: Path, caller: Caller) -> dict[str, str]:
        for path in filter(None, map(entries(folder).get, NAMES)):
            if text := self._documents.read(path, bounds, caller):
                return {self._workspace.shown(path): text}
        return {}


def _fitted(texts: dict[str, str], room: int) -> tuple[str, list[str]]:
    """The files as one text that fits, and the names of those that were cut."""
    shares = fair_shares({name: len(text) for name, text in texts.items()}, room)
    cut = [name for name, share in shares.items() if share < len(texts[name])]
    kept = texts | {name: f"{texts[name][: shares[name]]}\n{CUT}" for name in cut}
    sections = [f"From {name}:\n{text}" for name, text in kept.items()]
    return "\n\n".join([PREFACE, *sections]) if sections else "", cut
