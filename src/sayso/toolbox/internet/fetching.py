"""WebFetch: a page as Markdown."""

import asyncio
from typing import Annotated

from pydantic import Field

from sayso.protocol import Example, Json
from sayso.runtime.call import Call
from sayso.runtime.network.addresses import with_scheme
from sayso.runtime.network.reach import Reach
from sayso.runtime.tool import Guide

MAX_CONTENT_LENGTH = 20_000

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
    from sayso.runtime.network.download import MAX_BYTES, download
    from sayso.toolbox.internet.markdown import as_text

    page = await download(with_scheme(url), Reach("WebFetch", call))
    text = await asyncio.to_thread(as_text, page)
    end = offset + MAX_CONTENT_LENGTH
    result: Json = {"url": page.url, "content": text[offset:end]}
    if end < len(text):
        result["next_offset"] = end
    elif page.is_cut:
        result["note"] = f"Only the first {MAX_BYTES >> 20} MiB of the page were read."
    return result
