"""Lets the user change a text in their own editor."""

import asyncio
import os
import tempfile
from pathlib import Path

from sayso.protocol import UsageError


async def edit_text(text: str) -> str:
    editor = os.environ.get("VISUAL") or os.environ.get("EDITOR") or "vi"
    with tempfile.TemporaryDirectory() as folder:
        path = Path(folder, "sayso.md")
        path.write_text(text, "utf-8", "surrogateescape")
        # The variable may hold arguments, as in `code --wait`.
        process = await asyncio.create_subprocess_exec("sh", "-c", f'{editor} "$1"', "sh", path)
        if await process.wait():
            raise UsageError(f"The editor `{editor}` failed, so nothing changed. Check $EDITOR.")
        return path.read_text("utf-8-sig", "surrogateescape")
