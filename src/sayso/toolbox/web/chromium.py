"""One headless Chromium, with a private session for each conversation."""

import asyncio
import os
from collections import deque
from collections.abc import AsyncIterator
from contextlib import asynccontextmanager
from typing import Any

from playwright import async_api as playwright

from sayso.policy.policy import Policy
from sayso.toolbox.web.addresses import bracketed
from sayso.toolbox.web.guard import HostGuard
from sayso.toolbox.web.proxy import SocksProxy
from sayso.workspace.call import Call, ToolError
from sayso.workspace.executables import CHROMIUM, find_program
from sayso.workspace.workspace import Workspace

MAX_SESSIONS = 8
MAX_ERRORS_KEPT = 20
ELEMENT_SECONDS = 5.0
LOAD_SECONDS = 30.0
CALL_SECONDS = 40.0
FLAGS = (
    "--disable-background-networking",
    "--disable-component-update",
    "--disable-sync",
    "--autofill-server-url=data:,",  # or it tells Google of each form that it meets
    # With no DNS and no UDP of its own, Chromium cannot go around the proxy.
    "--host-resolver-rules=MAP * ~NOTFOUND, EXCLUDE 127.0.0.1",
    "--disable-quic",
    "--webrtc-ip-handling-policy=disable_non_proxied_udp",
)


class BrowserSession:
    """A conversation's pages and cookies, and the sites that it may reach."""

    def __init__(self, call: Call) -> None:
        self.approved: set[tuple[str, int]] = set()  # hosts and ports that passed the gate
        self.errors: deque[str] = deque(maxlen=MAX_ERRORS_KEPT)
        self.proxy = SocksProxy(self._addresses)
        self.lock = asyncio.Lock()
        self._call = call

    async def start(self, chromium: playwright.Browser) -> None:
        proxy: Any = {"server": await self.proxy.start(), "bypass": "<-loopback>"}
        self._call.workspace.own_ports.add(int(proxy["server"].rpartition(":")[2]))
        self._context = await chromium.new_context(proxy=proxy, accept_downloads=False)
        self._context.set_default_timeout(ELEMENT_SECONDS * 1000)
        self._context.set_default_navigation_timeout(LOAD_SECONDS * 1000)
        self._context.on("console", self._note_message)
        self._context.on("weberror", lambda fault: self._note(f"Uncaught: {fault.error.message}"))

    @property
    def page(self) -> playwright.Page:
        """The newest one, so that a link which opens a tab is followed."""
        if not self._context.pages:
            raise ToolError("No page is open. Call open_page first.")
        return self._context.pages[-1]

    async def open(self, url: str) -> playwright.Response | None:
        """Load an address in a new page, since the old one may be stuck."""
        for page in self._context.pages:
            await page.close()
        self.errors.clear()
        self.proxy.failures.clear()
        page = await self._context.new_page()
        try:
            return await page.goto(url)
        except playwright.Error as error:
            if "ERR_SOCKS" in error.message and self.proxy.failures:
                raise ToolError(" ".join(self.proxy.failures.values())) from None
            raise

    async def serve(self, call: Call) -> None:
        """From now on, connections are judged by this call's mode and rules."""
        earlier, self._call = self._call.caller, call
        if (earlier.mode, earlier.rules) != (call.caller.mode, call.caller.rules):
            await self.proxy.disconnect()

    async def close(self) -> None:
        await self._context.close()
        await self.proxy.close()

    async def _addresses(self, host: str, port: int) -> list[str]:
        guard = HostGuard("open_page", self._call)
        guard.require_allowed(host, any(host == name for name, _ in self.approved))
        # A page in development often calls an API that runs in the sandbox beside it.
        is_approved = (host, port) in self.approved or guard.is_own_server(host, port)
        return await guard.addresses(host, loopback_approved=is_approved)

    def _note_message(self, message: playwright.ConsoleMessage) -> None:
        source = message.location["url"]
        # Chromium asks for an icon by itself, so a missing one is no fault of the page.
        if message.type == "error" and not source.endswith("/favicon.ico"):
            self._note(f"{message.text} ({source})" if source else message.text)

    def _note(self, error: str) -> None:
        self.errors.append(f"{error:.500}")


class Browser:
    """A workspace's Chromium, which starts with the first call, and its sessions."""

    def __init__(self, workspace: Workspace) -> None:
        self._root = workspace.root
        self._driver: playwright.Playwright | None = None
        self._chromium: playwright.Browser | None = None
        self._sessions: dict[str, BrowserSession] = {}  # the least recently used first
        self._starting = asyncio.Lock()

    @asynccontextmanager
    async def session(self, call: Call) -> AsyncIterator[BrowserSession]:
        """The caller's session, for one call at a time. Failures become ToolErrors."""
        try:
            # A cancelled start would leave a Chromium that nothing closes.
            session = await asyncio.shield(self._session_for(call))
            async with session.lock, asyncio.timeout(CALL_SECONDS):
                await session.serve(call)
                try:
                    yield session
                finally:
                    sites = (f"http://{bracketed(host)}:{port}" for host, port in session.approved)
                    browsed = call.workspace.part(Policy).browsed
                    browsed[call.caller.conversation] = [session.page.url, *sites]
        except TimeoutError:
            raise ToolError("The page does not respond. Call open_page to start afresh.") from None
        except playwright.Error as error:
            raise ToolError(f"{error.message:.1000}") from None

    async def close(self) -> None:
        async with self._starting:
            await self._stop()

    async def _session_for(self, call: Call) -> BrowserSession:
        async with self._starting:
            if not (self._chromium and self._chromium.is_connected()):
                await self._stop()
                self._chromium = await self._launch()
            session = self._sessions.pop(call.caller.conversation, None)
            if session is None:
                session = BrowserSession(call)
                await session.start(self._chromium)
            self._sessions[call.caller.conversation] = session
            if len(self._sessions) > MAX_SESSIONS:
                await self._sessions.pop(next(iter(self._sessions))).close()
            return session

    async def _launch(self) -> playwright.Browser:
        program = find_program(self._root, *CHROMIUM)
        if not program:
            raise ToolError("The browser tools need Chromium or Chrome on PATH. Install one.")
        self._driver = await playwright.async_playwright().start()
        return await self._driver.chromium.launch(
            executable_path=program,
            args=FLAGS,
            chromium_sandbox=os.geteuid() != 0,  # as root, it does not start with its sandbox
        )

    async def _stop(self) -> None:
        while self._sessions:
            await self._sessions.popitem()[1].proxy.close()
        if self._driver:
            await self._driver.stop()  # which closes Chromium
        self._driver = self._chromium = None
