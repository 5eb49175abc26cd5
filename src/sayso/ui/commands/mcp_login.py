"""`sayso mcp login` and `logout`. The browser is here, and the tokens stay with the tool server."""

import asyncio
import re
import threading
import webbrowser
from contextlib import suppress
from urllib.parse import parse_qsl, urlsplit

from sayso.http.listening import listen
from sayso.protocol import SaysoError
from sayso.protocol.operations.mcp import BeginMcpLogin, FinishMcpLogin, McpLogout, StartMcpServers
from sayso.ui.context import Context

LOGIN_SECONDS = 300
REPLY = (
    b"HTTP/1.1 200 OK\r\nContent-Type: text/plain\r\nConnection: close\r\n\r\n"
    b"You can close this page, and go back to sayso.\n"
)


async def log_in(context: Context, name: str) -> None:
    servers = (await context.ask_server(StartMcpServers()))["servers"]
    port = next((row.get("callback_port", 0) for row in servers if row["name"] == name), 0)
    redirects: asyncio.Queue[dict[str, str]] = asyncio.Queue()

    async def answer(reader: asyncio.StreamReader, writer: asyncio.StreamWriter) -> None:
        with suppress(OSError, EOFError, asyncio.LimitOverrunError):
            if request := re.match(rb"GET /callback\?(\S+)", await reader.readuntil(b"\r\n\r\n")):
                redirects.put_nowait(dict(parse_qsl(request[1].decode(errors="replace"))))
            writer.write(REPLY)
        writer.close()

    listener = listen("127.0.0.1", port)
    # A client that was registered by hand has this address, as Claude Code gives it.
    host = "localhost" if port else "127.0.0.1"
    redirect_uri = f"http://{host}:{listener.getsockname()[1]}/callback"
    receiver = await asyncio.start_server(answer, sock=listener)
    try:
        url = (await context.ask_server(BeginMcpLogin(name, redirect_uri)))["url"]
        query = await _visit(context, url, redirects)
    finally:
        receiver.close()
    if "code" not in query:
        reason = query.get("error_description") or query.get("error", "no reason was given")
        raise SaysoError(f"The login was refused: {reason:.200}.")
    server = await context.ask_server(FinishMcpLogin(name, query))
    context.frontend.say(
        server["problem"] or f"Logged in to {name}. Tools: {len(server['tools'])}."
    )


async def _visit(
    context: Context, url: str, redirects: asyncio.Queue[dict[str, str]]
) -> dict[str, str]:
    """Send the user to `url`, and give the query with which their browser comes back."""
    if urlsplit(url).scheme not in ("http", "https"):
        raise SaysoError(f"The server's login page is no web address: {url!r:.200}.")
    context.frontend.say(f"Log in with your browser, at:\n{url}")
    threading.Thread(target=webbrowser.open, args=(url,), daemon=True).start()
    state = dict(parse_qsl(urlsplit(url).query)).get("state")
    try:
        async with asyncio.timeout(LOGIN_SECONDS):
            while (query := await redirects.get()).get("state") != state:
                pass  # from an earlier try, or from another page
    except TimeoutError:
        raise SaysoError(f"Nobody logged in within {LOGIN_SECONDS} s. Try again.") from None
    return query


async def log_out(context: Context, name: str) -> None:
    revoked = (await context.ask_server(McpLogout(name)))["revoked"]
    outcome = "revoked" if revoked else "deleted here; the server did not revoke it"
    context.frontend.say(f"Logged out of {name}. Its token is {outcome}.")
