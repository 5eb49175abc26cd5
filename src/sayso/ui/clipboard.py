"""The system's clipboard, through whichever of the usual programs works here."""

import asyncio
import subprocess
from contextlib import suppress

COPY_TEXT = (("pbcopy",), ("wl-copy",), ("xclip", "-selection", "clipboard"), ("xsel", "-ib"))
PASTE_IMAGE = (
    ("pngpaste", "-"),
    ("wl-paste", "--type", "image/png"),
    ("xclip", "-selection", "clipboard", "-target", "image/png", "-out"),
)
TIMEOUT_SECONDS = 3


async def copy_text(text: str) -> bool:
    """Whether a program took it."""
    data = text.encode(errors="replace")
    # These programs stay behind to serve the text, so a pipe from them would never close.
    return await asyncio.to_thread(_first_to_work, COPY_TEXT, data, subprocess.DEVNULL) is not None


async def pasted_image() -> bytes | None:
    return await asyncio.to_thread(_first_to_work, PASTE_IMAGE, b"", subprocess.PIPE)


def _first_to_work(commands: tuple[tuple[str, ...], ...], data: bytes, stdout: int) -> bytes | None:
    for command in commands:
        with suppress(OSError, subprocess.SubprocessError):
            run = subprocess.run(
                command,
                input=data,
                stdout=stdout,
                stderr=subprocess.DEVNULL,
                timeout=TIMEOUT_SECONDS,
                check=True,
            )
            return run.stdout or b""
    return None
