"""Follows the `@path` imports of an instruction file or a command."""

import os
import re
from pathlib import Path

from sayso.extensions.documents import Documents

CODE = re.compile(r"^[ \t]*(```|~~~).*?(?:^[ \t]*\1|\Z)|`[^`\n]*`", re.MULTILINE | re.DOTALL)
IMPORT = re.compile(r"(?<![^\s(*])@((?:\\ |[^\s#]){1,500})")
LIKE_A_PATH = re.compile(r"[.~]{0,2}/.*|.*\.md", re.IGNORECASE)  # and not @scope/package, or @name
MAX_DEPTH = 5
MAX_FILES = 100


class Imports:
    """Gathers texts by the name of their file. Each file comes once, so a circle ends."""

    def __init__(self, documents: Documents, seen: set[Path]) -> None:
        self.texts: dict[str, str] = {}
        self._documents, self._seen = documents, seen

    def add(self, path: Path, text: str, bounds: Path, depth: int = 0) -> None:
        """A file that has been read, and after it all that it imports."""
        real = self._documents.workspace.resolve(str(path))
        if text and real not in self._seen:
            self._seen.add(real)
            self.texts[self._documents.workspace.shown(path)] = text
            self.follow(text, real.parent, bounds, depth + 1)

    def follow(self, text: str, folder: Path, bounds: Path, depth: int = 1) -> None:
        documents = self._documents
        for name in imported_names(text):
            path = Path(os.path.normpath(folder / os.path.expanduser(name)))
            if not (os.path.isfile(path) or LIKE_A_PATH.fullmatch(name)) or os.path.isdir(path):
                continue
            if depth > MAX_DEPTH or len(self.texts) >= MAX_FILES:
                documents.skip("import", path, f"Imports go {MAX_DEPTH} deep, to {MAX_FILES} files")
            elif documents.workspace.resolve(str(path)) not in self._seen:
                self.add(path, documents.read(path, bounds, "import"), bounds, depth)


def imported_names(text: str) -> list[str]:
    names = (name.replace("\\ ", " ") for name in IMPORT.findall(CODE.sub("", text)))
    return list(dict.fromkeys(filter(None, (name.rstrip(".,;:!?)*") for name in names))))
