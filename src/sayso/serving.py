"""The commands that make this process a server: `sayso serve`, and a bare `sayso mcp`."""

import signal
import sys
from argparse import Namespace

from sayso.http.identity import lasting_token
from sayso.http.listening import http_server, listen, url_of
from sayso.settings import Settings


async def serve(settings: Settings, arguments: Namespace) -> int:
    if arguments.command == "mcp":
        from sayso.routes.mcp_server import serve_stdio

        return await serve_stdio(settings)
    with listen(arguments.host, arguments.port) as listener:
        url, token = url_of(listener), lasting_token(settings)
        if arguments.chat:
            from sayso.ui.chat.app import create_chat_app

            app, hint = create_chat_app(settings, token), f"POST to {url}/chat"
        else:
            from sayso.server import create_app

            app, hint = create_app(settings, token, url), f"Try it at {url}/docs"
        print(f"Serving {settings.workspace} at {url}. {hint}", file=sys.stderr)
        server = http_server(app, quiet=False)
        if signal.getsignal(signal.SIGHUP) is not signal.SIG_IGN:  # as under nohup
            # A closed terminal or SSH connection ends it in good order, as Ctrl-C does.
            signal.signal(signal.SIGHUP, lambda *_: setattr(server, "should_exit", True))
        await server.serve([listener])
    return 0
