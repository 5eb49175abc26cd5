"""Takes a file from its present bytes to new ones: checked, previewed, and only then written."""

import os
from functools import partial
from pathlib import Path

from sayso.filesystem.atomic import replace_bytes
from sayso.filesystem.diffs import unified_diff
from sayso.filesystem.text import SNIFFED_BYTES, valid
from sayso.protocol import Json
from sayso.toolbox.cuts import refuse_lost_text
from sayso.toolbox.files.access import MAX_FILE_BYTES, explaining, open_regular
from sayso.toolbox.files.encodings import Encoding, is_utf8
from sayso.toolbox.files.lookalikes import refuse_misspelt
from sayso.toolbox.files.syntax import syntax_warning
from sayso.workspace.call import Call, Proposal, ToolError
from sayso.workspace.seen import Familiarity, SeenFiles

MAX_DIFF_CHARACTERS = 4000  # in a result; a preview is whole


class EditedFile:
    """A file that may be changed, as it stands now. `data` is None if it does not exist."""

    def __init__(self, call: Call, file_path: str, encoding: str = "") -> None:
        self.call, self.file_path = call, file_path
        self.path = call.workspace.resolve(file_path)
        self.shown = valid(call.workspace.shown(self.path))
        self._seen = call.workspace.part(SeenFiles)
        if file_path.endswith("/"):
            raise ToolError(f"{file_path} names a folder. Add the file's name.")
        self.data = self._load()
        self.encoding = Encoding(encoding, self.data or b"", self.shown)
        self.stored = self.encoding.decode(self.data or b"")
        self.familiarity: Familiarity = "current"
        if self.data is not None:
            self.familiarity = self._seen.familiarity(call.caller.reader, self.path, self.data)
        if self.familiarity == "stale":
            raise self.changed()

    def require(self) -> bytes:
        if self.data is None:
            refuse_misspelt(self.call, self.path)
            raise ToolError(
                f"{self.shown} does not exist. Glob finds files, and Write creates one."
            )
        return self.data

    def check_size(self, size: int) -> None:
        if size > MAX_FILE_BYTES:
            limit = f"{MAX_FILE_BYTES >> 20} MiB"
            raise ToolError(f"{self.shown} would be over {limit}. Use a command for such a file.")

    def propose(self, stored: str, in_part: bool = True, **facts: object) -> Proposal:
        """Offer to make `stored` the file's text. The facts go into the result."""
        data = self.encoding.encode(stored)
        self.check_size(len(data))
        before = None if self.data is None else self._text_for_diff()
        if self.data and before == self.stored and (in_part or not is_utf8(stored)):
            self.encoding.refuse_mixing(self.data, self.stored, stored)
        refuse_lost_text(self.call, before or "", stored)
        diff = unified_diff(self.shown, before, stored)
        result = {"file_path": self.shown, **facts, "diff": _capped(diff)}
        follow_up = partial(_new_errors, self.call, self.path, self.data)
        return Proposal(diff, partial(self._apply, stored, data, in_part, result), follow_up)

    def propose_deleting(self) -> Proposal:
        self.require()
        if os.path.islink(self.call.workspace.root / self.file_path):
            raise ToolError(f"{self.file_path} is a link to {self.shown}. Use rm to remove a link.")
        diff = unified_diff(self.shown, self._text_for_diff(), None)

        def delete() -> Json:
            self._require_unchanged()
            with explaining(self.shown):
                self.path.unlink()
            return {"file_path": self.shown, "deleted": True, "diff": _capped(diff)}

        return Proposal(diff, delete)

    def _text_for_diff(self) -> str:
        if self.data and "\0" in self.stored[:SNIFFED_BYTES]:
            return f"(a binary file of {len(self.data):,} bytes)\n"
        return self.stored

    def _require_unchanged(self) -> None:
        if self.call.workspace.resolve(self.file_path) != self.path or self._load() != self.data:
            raise self.changed()

    def _apply(self, stored: str, data: bytes, in_part: bool, result: Json) -> Json:
        self._require_unchanged()
        if data != self.data:
            with explaining(self.shown):
                self.path.parent.mkdir(parents=True, exist_ok=True)
                replace_bytes(self.path, data)
        # To have changed a part is not to have seen the rest.
        is_whole = not in_part or self.familiarity == "current"
        self._seen.note_write(self.call.caller.reader, self.path, data, is_whole)
        warnings = [syntax_warning(self.path, self.data, data)]
        if is_utf8(stored) and not is_utf8(self.stored) and not stored.isascii():
            warnings.append("The file was not UTF-8, and now it is.")
        return result | {"warning": " ".join(warnings).strip()} if any(warnings) else result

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

    def changed(self) -> ToolError:
        return ToolError(f"{self.shown} changed since you last saw it. Read it again, then retry.")


async def _new_errors(call: Call, path: Path, before: bytes | None) -> Json:
    if not call.caller.is_model:
        return {}
    from sayso.toolbox.language.checking import LanguageServers

    return await call.workspace.part(LanguageServers).check_edit(call.caller, path, before)


def _capped(diff: str) -> str:
    if len(diff) <= MAX_DIFF_CHARACTERS:
        return diff
    kept = diff[: diff.rfind("\n", 0, MAX_DIFF_CHARACTERS) + 1]
    left = diff.count("\n", len(kept))
    return f"{kept}[diff cut: {left:,} more lines]\n"
