"""A scripted Chat Completions endpoint on loopback, for benchmarks of everything but the model."""

import json
import os
import sys
import threading
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from dataclasses import dataclass, field
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from pathlib import Path
from typing import Any

from sayso.settings.options import OPTIONS

SAYSO = str(Path(sys.executable).with_name("sayso"))
Calls = list[tuple[str, dict[str, Any]]]
Script = Callable[[int, bytes], Calls]  # from a request's number and body; no calls ends the turn


@dataclass
class ScriptedModel:
    script: Script
    url: str = ""
    times: list[float] = field(default_factory=list)
    sizes: list[int] = field(default_factory=list)

    def environment(self, home: Path) -> dict[str, str]:
        """Points sayso at this model, and at none of the user's own settings."""
        settings = {option.variable for option in OPTIONS.values()}
        return {name: value for name, value in os.environ.items() if name not in settings} | {
            "SAYSO_HOME": str(home),
            "CLAUDE_CONFIG_DIR": str(home),
            "OPENAI_BASE_URL": self.url,
            "OPENAI_MODEL": "scripted",
            "SAYSO_CONTEXT_WINDOW": "100000000",
        }

    def answer(self, body: bytes) -> bytes:
        number = len(self.times)
        self.times.append(time.perf_counter())
        self.sizes.append(len(body))
        calls = [
            {
                "index": index,
                "id": f"call_{number}_{index}",
                "type": "function",
                "function": {"name": name, "arguments": json.dumps(arguments)},
            }
            for index, (name, arguments) in enumerate(self.script(number, body))
        ]
        delta = {"role": "assistant"} | ({"tool_calls": calls} if calls else {"content": "Done."})
        choice = {"index": 0, "delta": delta, "finish_reason": "tool_calls" if calls else "stop"}
        return f"data: {json.dumps({'choices': [choice]})}\n\ndata: [DONE]\n\n".encode()


@contextmanager
def scripted_model(script: Script) -> Iterator[ScriptedModel]:
    model = ScriptedModel(script)

    class Handler(BaseHTTPRequestHandler):
        protocol_version = "HTTP/1.1"
        disable_nagle_algorithm = True
        wbufsize = -1

        def do_POST(self) -> None:
            length = int(self.headers["Content-Length"])
            if len(body := self.rfile.read(length)) == length:
                answer = model.answer(body)
                self.send_response(200)
                self.send_header("Content-Type", "text/event-stream")
                self.send_header("Content-Length", str(len(answer)))
                self.end_headers()
                self.wfile.write(answer)

        def log_message(self, *_: object) -> None:
            pass

    class Server(ThreadingHTTPServer):
        request_queue_size = 256

        def finish_request(self, *arguments: Any) -> None:
            with suppress(ConnectionError):  # the agent was killed
                super().finish_request(*arguments)

    with Server(("127.0.0.1", 0), Handler) as server:
        model.url = f"http://127.0.0.1:{server.server_port}/v1"
        threading.Thread(target=server.serve_forever, args=(0.01,), daemon=True).start()
        try:
            yield model
        finally:
            server.shutdown()
