"""The browser tools. Playwright is an extra, and loads with the first call."""

import asyncio
import base64
from contextlib import AbstractAsyncContextManager
from importlib.util import find_spec
from typing import TYPE_CHECKING, Annotated

from pydantic import Field

from sayso.protocol import Example, Json
from sayso.toolbox.web.addresses import host_and_port, with_scheme
from sayso.workspace.call import Call, ToolError
from sayso.workspace.tool import Guide

if TYPE_CHECKING:
    from playwright.async_api import Locator

    from sayso.toolbox.web.chromium import BrowserSession

MAX_OUTLINE_LENGTH = 12_000
SETTLE_SECONDS = 0.1
INLINE_PAGE = "data:text/html,"

Selector = Annotated[
    str, Field(description='CSS, text=Save, or from the outline: role=button[name="Save"].')
]

OPEN = Guide(
    (
        Example(
            "Show a form with a name field and a Save button.",
            {"url": INLINE_PAGE + "<input id=name><button>Save</button>"},
        ),
        Example("Try my dev server on port 5173.", {"url": "http://localhost:5173/"}),
    ),
    returns=("url", "title", "outline"),
)


async def open_page(url: str, call: Call) -> Json:
    """Open a web address in the browser, such as a dev server that runs in the background."""
    url = with_scheme(url)
    site = None if url.startswith(INLINE_PAGE) else host_and_port(url)
    async with _session(call) as session:
        if site:
            session.approved.add(site)
        response = await session.open(url)
        status = {"status": response.status} if response else {}
        return await _report(session) | status | await _outline(session.page.locator(":root"))


CLICK = Guide(
    (
        Example("Press the Save button.", {"selector": 'role=button[name="Save"]'}),
        Example("Follow the Pricing link.", {"selector": "text=Pricing"}),
    ),
    returns=("url", "title"),
)


async def click(selector: Selector, call: Call) -> Json:
    """Click an element of the open page."""
    async with _session(call) as session:
        await session.page.locator(selector).click()
        return await _report(session)


TYPE = Guide(
    (
        Example("Put Ada in the name field.", {"selector": "#name", "text": "Ada"}),
        Example("Search the page for tea.", {"selector": "role=searchbox", "text": "tea\n"}),
    ),
    returns=("url", "title"),
)


async def type_text(selector: Selector, text: str, call: Call) -> Json:
    """Replace the text of a field, or choose from a list. A closing newline presses Enter."""
    async with _session(call) as session:
        field = session.page.locator(selector)
        if await field.evaluate("element => element.localName") == "select":
            await field.select_option(text.strip())
        else:
            await field.fill(text.removesuffix("\n"))
            if text.endswith("\n"):
                await field.press("Enter")
        return await _report(session)


SCREENSHOT = Guide(
    (Example("Show me how the page looks."), Example("Is the layout broken?")),
    returns=("url", "title", "image"),
)


async def screenshot(call: Call) -> Json:
    """A picture of the open page."""
    async with _session(call) as session:
        report = await _report(session)
        picture = await session.page.screenshot(timeout=0)  # the call's own limit is enough
        data = base64.b64encode(picture).decode()
        return report | {"image": {"media_type": "image/png", "data": data}}


INSPECT = Guide(
    (
        Example("What is on the page, and did any script fail?"),
        Example("List the entries of the menu.", {"selector": "nav"}),
    ),
    returns=("url", "title", "outline", "console_errors"),
)


async def inspect_dom(call: Call, selector: Selector = "") -> Json:
    """An accessibility outline of the open page or a part of it, and its console errors."""
    async with _session(call) as session:
        report = await _report(session)
        return report | await _outline(session.page.locator(selector or ":root").first)


def _session(call: Call) -> AbstractAsyncContextManager["BrowserSession"]:
    if not find_spec("playwright"):
        raise ToolError("The browser tools need Playwright. Install sayso with its browser extra.")
    from sayso.toolbox.web.chromium import Browser

    return call.workspace.part(Browser).session(call)


async def _report(session: "BrowserSession") -> Json:
    # A handler's error, or a new tab, shows up a moment after the action that caused it.
    await asyncio.sleep(SETTLE_SECONDS)
    page = session.page
    await page.wait_for_load_state("domcontentloaded")
    report = {"url": f"{page.url:.2000}", "title": f"{await page.title():.200}"}
    blocked = {"not_reached": dict(session.proxy.failures)} if session.proxy.failures else {}
    return report | {"console_errors": list(session.errors)} | blocked


async def _outline(part: "Locator") -> Json:
    outline = await part.aria_snapshot()
    if len(outline) > MAX_OUTLINE_LENGTH:
        outline = outline[:MAX_OUTLINE_LENGTH] + "\n[Cut. Give inspect_dom a selector.]"
    return {"outline": outline}
