"""What is pasted into the input. Long text and images stand in it as short placeholders."""

import base64
import os
import re
import shlex
from urllib.parse import unquote, urlsplit

from sayso.protocol import Json, UsageError
from sayso.protocol.images import MAX_IMAGE_BYTES, image_type
from sayso.ui.text import counted

FOLD_LINES, FOLD_CHARACTERS = 8, 1000
MAX_DROPPED_CHARACTERS = 10_000
IMAGE_NAME = re.compile(r".*\.(png|jpe?g|gif|webp)", re.IGNORECASE)
PLACEHOLDER = re.compile(r"\[(?:Image \d+|Paste \d+: [\d,]+ \w+)\]")


class Pastes:
    """Keeps what each placeholder stands for, so that a draft can be put aside and come back."""

    def __init__(self) -> None:
        self._texts: dict[str, str] = {}
        self._images: dict[str, Json] = {}

    def take(self, pasted: str) -> str:
        """What to put into the input."""
        text = pasted.replace("\r\n", "\n").replace("\r", "\n")
        if paths := _dropped_images(text):
            return " ".join(self.add_image(_read(path), path) for path in paths)
        lines = len(text.splitlines())
        if lines <= FOLD_LINES and len(text) <= FOLD_CHARACTERS:
            return text
        size = counted(lines, "line") if lines > 1 else counted(len(text), "character")
        placeholder = f"[Paste {len(self._texts) + 1}: {size}]"
        self._texts[placeholder] = text
        return placeholder

    def add_image(self, data: bytes, name: str) -> str:
        if not (media_type := image_type(data)):
            raise UsageError(f"{name} is not a PNG, JPEG, GIF or WebP image. It is not attached.")
        if len(data) > MAX_IMAGE_BYTES:
            raise UsageError(f"{name} is over {MAX_IMAGE_BYTES:,} bytes. Use a smaller copy.")
        placeholder = f"[Image {len(self._images) + 1}]"
        encoded = base64.b64encode(data).decode()
        self._images[placeholder] = {"media_type": media_type, "data": encoded}
        return placeholder

    def unfolded(self, draft: str) -> str:
        return PLACEHOLDER.sub(lambda found: self._texts.get(found[0], found[0]), draft)

    def images_in(self, line: str) -> dict[str, Json]:
        found = PLACEHOLDER.findall(line)
        return {name: self._images[name] for name in found if name in self._images}

    def placeholder_ending(self, text: str) -> str:
        """The placeholder that `text` ends with, if any."""
        last = text[text.rfind("[") :]
        return last if last in self._texts or last in self._images else ""


def _dropped_images(text: str) -> list[str]:
    """A terminal pastes dropped files as paths: bare, quoted, escaped or as file: URLs."""
    if len(text) > MAX_DROPPED_CHARACTERS or "\0" in text:
        return []
    try:
        words = shlex.split(text)
    except ValueError:
        words = []
    for names in (words, text.strip().splitlines()):
        paths = [_path_of(name) for name in names]
        if paths and all(map(_is_image_file, paths)):
            return paths
    return []


def _path_of(name: str) -> str:
    return unquote(urlsplit(name).path) if name.startswith("file:///") else os.path.expanduser(name)


def _is_image_file(path: str) -> bool:
    return os.path.isabs(path) and bool(IMAGE_NAME.fullmatch(path)) and os.path.isfile(path)


def _read(path: str) -> bytes:
    try:
        with open(path, "rb") as file:
            return file.read(MAX_IMAGE_BYTES + 1)
    except OSError as error:
        raise UsageError(f"Cannot read {path}: {error.strerror}. It is not attached.") from None
