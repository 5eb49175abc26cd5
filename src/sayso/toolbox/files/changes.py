"""Takes a file from its present bytes to new ones: checked, previewed, and only then written."""

import os
from functools import partial

from sayso.filesystem.atomic import replace_bytes
from sayso.filesystem.diffs import unified_diff
from sayso.filesystem.text import decoded, encoded, is_binary, valid
from sayso.protocol import Json
from sayso.toolbox.cuts import refuse_lost_text
from sayso.toolbox.files.access import MAX_FILE_BYTES, explaining, open_regular
from sayso.toolbox.files.seen import SeenFiles
from sayso.toolbox.files.syntax import syntax_warning
from sayso.workspace.call import Call, Proposal, ToolError

MAX_DIFF_CHARACTERS = 4000  # in a result; a preview is whole


class EditedFile:
    """A file that may be changed, as it stands now. `data` is None if it does not exist."""

    def __init__(self, call: Call, file_path: str) -> None:
        self.call, self.file_path = call, file_path
        self.path = call.workspace.resolve(file_path)
        self.shown = valid(call.workspace.shown(self.path))
        self._seen = call.workspace.part(SeenFiles)
        if file_path.endswith("/"):
            raise ToolError(f"{file_path} names a folder. Add the file's name.")
        self.data = self._load()
        reader = call.caller.reader
        if self.data is not None and self._seen.is_stale(reader, self.path, self.data):
            raise self._changed()

    def check_size(self, size: int) -> None:
        if size > MAX_FILE_BYTES:
            limit = f"{MAX_FILE_BYTES >> 20} MiB"
            raise ToolError(f"{self.shown} would be over {limit}. Use a command for such a file.")

    def propose(self, stored: str, **facts: object) -> Proposal:
        """Offer to make `stored` the file's text. The facts go into the result."""
        data = encoded(stored)
        self.check_size(len(data))
        before = None if self.data is None else decoded(self.data)
        if self.data and is_binary(self.data):
            before = f"(a binary file of {len(self.data):,} bytes)\n"
        refuse_lost_text(self.call, before or "", stored)
        diff = unified_diff(self.shown, before, stored)
        result = {"file_path": self.shown, **facts, "diff": _capped(diff)}
        return Proposal(diff, partial(self._apply, data, result))

    def _apply(self, data: bytes, result: Json) -> Json:
        if self.call.workspace.resolve(self.file_path) != self.path or self._load() != self.data:
            raise self._changed()
        if data != self.data:
            with explaining(self.shown):
                self.path.parent.mkdir(parents=True, exist_ok=True)
                replace_bytes(self.path, data)
        self._seen.note_write(self.call.caller.reader, self.path, data)
        warning = syntax_warning(self.path, self.data, data)
        return result | {"warning": warning} if warning else result

    def _load(self) -> bytes | None:
        with explaining(self.shown):
            try:
                file = open_regular(self.path, self.shown)
            except FileNotFoundError:
                return None
            with file:
                status = os.fstat(file.fileno())
                self.check_size(status.st_size)
                # The system lets root write to any file, but the mode still says what is meant.
                if not (status.st_mode & 0o222 and os.access(self.path, os.W_OK)):
                    raise ToolError(
                        f"{self.shown} is read-only. Ask the user before changing that."
                    )
                return file.read()

    def _changed(self) -> ToolError:
        return ToolError(f"{self.shown} changed since you last saw it. Read it again, then retry.")


def _capped(diff: str) -> str:
    if len(diff) <= MAX_DIFF_CHARACTERS:
        return diff
    kept = diff[: diff.rfind("\n", 0, MAX_DIFF_CHARACTERS) + 1]
    left = diff.count("\n", len(kept))
    return f"{kept}[diff cut: {left:,} more lines]\n"
