"""Files that are not UTF-8. The caller names the encoding: it is never guessed."""

import codecs
from collections import Counter
from typing import Annotated

from pydantic import AfterValidator

from sayso.filesystem.text import decoded, encoded, is_binary, valid
from sayso.workspace.call import ToolError

EXAMPLES = "such as latin-1, cp1252, gbk or shift_jis"
_NOT_FOR_FILES = ("idna", "punycode", "undefined", "unicode-escape", "raw-unicode-escape")
_MARKS = {  # UTF-32's come first, since one of them begins as one of UTF-16's does
    codecs.BOM_UTF32_LE: "utf-32-le",
    codecs.BOM_UTF32_BE: "utf-32-be",
    codecs.BOM_UTF16_LE: "utf-16-le",
    codecs.BOM_UTF16_BE: "utf-16-be",
}


def _known_encoding(name: str) -> str:
    if not name.strip():
        return ""
    try:
        codec = codecs.lookup(name.strip()).name
        if codec not in _NOT_FOR_FILES:
            "".encode(codec)  # refuses base64 and the like
            return codec.removesuffix("-sig")  # a byte order mark is kept in any case
    except (LookupError, ValueError):
        pass
    raise ValueError(f"{name:.40} is no text encoding; use one {EXAMPLES}, or utf-16")


EncodingArgument = Annotated[str, AfterValidator(_known_encoding)]


def is_utf8(stored: str) -> bool:
    return valid(stored) == stored


def not_utf8(shown: str) -> str:
    return f"{shown} is not UTF-8. Give its encoding as `encoding`, {EXAMPLES}."


def require_text(data: bytes, shown: str) -> None:
    if marked := _marked_as(data):
        raise ToolError(
            f"{shown} is not UTF-8: it has the byte order mark of {marked.upper()}. "
            f'Read and Edit take it with encoding="{marked[:6]}".'
        )
    if is_binary(data):
        raise ToolError(
            f"{shown} is a binary file, or text that is not UTF-8. Use a command made for its "
            "format, or give Read an `encoding` such as utf-16-le."
        )


class Encoding:
    """Takes one file from its bytes to its stored form of text, and back."""

    def __init__(self, name: str, data: bytes, shown: str) -> None:
        self.name, self._shown = name, shown
        if name in ("utf-16", "utf-32"):  # with its byte order fixed, the mark stays as it is
            marked = _marked_as(data)
            self.name = marked if marked.startswith(name) else f"{name}-le"

    def decode(self, data: bytes) -> str:
        if self.name in ("", "utf-8"):
            return decoded(data)
        try:
            return data.decode(self.name)
        except UnicodeDecodeError as error:
            raise ToolError(
                f"{self._shown} is not {self.name}: byte {error.start} does not fit. "
                "Give another encoding."
            ) from None

    def encode(self, stored: str) -> bytes:
        if self.name in ("", "utf-8"):
            return encoded(stored)
        try:
            return stored.encode(self.name)
        except UnicodeEncodeError as error:
            character = stored[error.start]
            raise ToolError(
                f"Nothing was written: {self.name} has no {character} (U+{ord(character):04X}). "
                "Use another character, or an escape."
            ) from None

    def refuse_mixing(self, data: bytes, before: str, after: str) -> None:
        """ASCII is the same in all, but any other character must be in the file's own encoding."""
        if self.name == "utf-8":
            return
        if self.name and self.encode(before) != data:
            raise ToolError(
                f"Nothing was written: {self.name} would change other bytes of {self._shown} too. "
                "Use a command."
            )
        as_utf8 = decoded(data)
        if data.isascii() or is_binary(data) or is_utf8(as_utf8) != bool(self.name):
            return
        if _beyond_ascii(after) - _beyond_ascii(before):
            fix = (
                f"{self._shown} is UTF-8. Leave `encoding` out."
                if self.name
                else not_utf8(self._shown)
            )
            raise ToolError(f"Nothing was written, since it would mix two encodings. {fix}")


def _marked_as(data: bytes) -> str:
    return next((name for mark, name in _MARKS.items() if data.startswith(mark)), "")


def _beyond_ascii(text: str) -> Counter[str]:
    return Counter(character for character in text if character > "\x7f")
