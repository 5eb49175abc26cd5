"""Real servers on loopback, each in a thread of the test's process."""

import threading
from contextlib import contextmanager

import httpx

from sayso.http.listening import http_server, listen, url_of
from sayso.protocol import Caller, Rule
from sayso.server import create_app
from sayso.settings import load_settings

TOKEN = "made-up-token"
THREADS = []  # no test waits for its server to stop, but the last one must before Python does


@contextmanager
def serving(app, wait=False):
    """Serve any ASGI app, and give its URL. With `wait`, it has stopped on leaving."""
    listener = listen("127.0.0.1", 0)
    server = http_server(app, quiet=True)
    thread = threading.Thread(target=server.run, args=([listener],))
    url = url_of(listener)
    thread.start()
    THREADS.append(thread)
    try:
        yield url
    finally:
        server.should_exit = True
        if wait:
            thread.join()


class Server:
    """A client of the real tool server, as curl would be."""

    def __init__(self, url, http, settings):
        self.url, self.http, self.settings = url, http, settings

    def post(self, tool, arguments=None, *, allow=(), deny=(), ask=(), headers=None, **caller):
        """The raw response. `caller` takes mode, conversation, turn and call."""
        lists = {"allow": allow, "deny": deny, "ask": ask}
        rules = tuple(Rule(effect, text, "the test") for effect in lists for text in lists[effect])
        headers = Caller(rules=rules, **caller).to_headers() | (headers or {})
        return self.http.post(f"/tools/{tool}", json=arguments or {}, headers=headers)

    def call(self, tool, arguments=None, *, mode="auto", **options):
        """The result of a call that must be let through."""
        response = self.post(tool, arguments, mode=mode, **options)
        assert response.status_code == 200, response.text
        return response.json()["result"]

    def approved(self, tool, arguments=None, *, headers=None, **options):
        """The result of a call that must ask first, and gets a yes."""
        asked = self.post(tool, arguments, headers=headers, **options)
        assert asked.status_code == 428, asked.text
        headers = {"Sayso-Ticket": asked.json()["ticket"]} | (headers or {})
        response = self.post(tool, arguments, headers=headers, **options)
        assert response.status_code == 200, response.text
        return response.json()["result"]

    def ask(self, operation, caller=None, /, **body):
        headers = (caller or Caller()).to_headers()
        response = self.http.post(f"/workspace/{operation}", json=body, headers=headers)
        assert response.status_code == 200, response.text
        return response.json()


@contextmanager
def tool_server(workspace, wait=False, **flags):
    settings = load_settings(workspace, **flags)
    headers = {"Authorization": f"Bearer {TOKEN}"}
    with (
        serving(create_app(settings, TOKEN), wait) as url,
        httpx.Client(
            base_url=url, headers=headers, timeout=60, trust_env=False, verify=False
        ) as http,
    ):
        yield Server(url, http, settings)
