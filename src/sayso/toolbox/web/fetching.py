"""WebFetch: a page as Markdown."""

import asyncio
import sys
from asyncio.subprocess import DEVNULL, PIPE
from contextlib import suppress
from typing import Annotated

from pydantic import Field

from sayso.protocol import Example, Json
from sayso.toolbox.web.addresses import with_scheme
from sayso.toolbox.web.guard import HostGuard
from sayso.workspace.call import Call, ToolError
from sayso.workspace.tool import Guide

MAX_CONTENT_LENGTH = 20_000
CONVERSION_SECONDS = 20.0
CONVERTER = (sys.executable, "-P", "-m", "sayso.toolbox.web.markdown")

FETCH = Guide(
    (
        Example("What does example.com say?", {"url": "https://example.com/"}),
        Example(
            "Summarise https://peps.python.org/pep-0020/",
            {"url": "https://peps.python.org/pep-0020/"},
        ),
    ),
    returns=("url", "content"),
)


async def web_fetch(
    url: str,
    call: Call,
    prompt: str = "",  # models trained on Claude Code send one; the caller reads the page itself
    offset: Annotated[int, Field(ge=0)] = 0,
) -> Json:
    """Fetch a web page as Markdown. Go on from next_offset if it is cut."""
    from sayso.toolbox.web.download import MAX_BYTES, download

    page = await download(with_scheme(url), HostGuard("WebFetch", call))
    text = await _as_markdown(page.text, page.url) if page.is_html else page.text
    end = offset + MAX_CONTENT_LENGTH
    result: Json = {"url": page.url, "content": text[offset:end]}
    if end < len(text):
        result["next_offset"] = end
    elif page.is_cut:
        result["note"] = f"Only the first {MAX_BYTES >> 20} MiB of the page were read."
    return result


async def _as_markdown(html: str, url: str) -> str:
    process = await asyncio.create_subprocess_exec(
        *CONVERTER, url, stdin=PIPE, stdout=PIPE, stderr=DEVNULL
    )
    try:
        with suppress(TimeoutError):
            async with asyncio.timeout(CONVERSION_SECONDS):
                markdown, _ = await process.communicate(html.encode(errors="replace"))
            if process.returncode == 0:
                return markdown.decode()
        raise ToolError("The page is too intricate to turn into Markdown. Try open_page.")
    finally:
        if process.returncode is None:
            process.kill()
            await process.wait()
