"""Drives sayso as a user's program would. It imports none of sayso, so any release can be run."""

import itertools
import json
import re
import subprocess
import sys
import threading
from contextlib import contextmanager
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

SAYSO = [sys.executable, "-m", "sayso.main"]
_ids = itertools.count(1)


def call(tool, /, **arguments):
    function = {"name": tool, "arguments": json.dumps(arguments)}
    return {"index": 0, "id": f"call_{next(_ids)}", "type": "function", "function": function}


class ModelService(ThreadingHTTPServer):
    """A Chat Completions service on loopback. Each step of its script is text or a `call`."""

    def __init__(self):
        super().__init__(("127.0.0.1", 0), _Handler)
        self.steps, self.requests = [], []
        url = f"http://127.0.0.1:{self.server_port}/v1"
        self.variables = {"OPENAI_BASE_URL": url, "OPENAI_MODEL": "scripted"}
        threading.Thread(target=self.serve_forever, args=(0.01,), daemon=True).start()

    def script(self, *steps):
        self.steps += steps

    @property
    def last_sent(self):
        return json.dumps(self.requests[-1]["messages"])

    def __exit__(self, *_):
        self.shutdown()
        self.server_close()


class _Handler(BaseHTTPRequestHandler):
    def do_POST(self):
        body = json.loads(self.rfile.read(int(self.headers["Content-Length"])))
        if not (self.server.steps and self.path.endswith("/chat/completions")):
            self.send_error(400, "the script has run out")
            return
        self.server.requests.append(body)
        step = self.server.steps.pop(0)
        if isinstance(step, str):
            message, reason = {"role": "assistant", "content": step}, "stop"
        else:
            message, reason = {"role": "assistant", "tool_calls": [step]}, "tool_calls"
        streams = body.get("stream")
        choice = {"index": 0, "finish_reason": reason, "delta" if streams else "message": message}
        usage = {"prompt_tokens": 100, "completion_tokens": 10}
        reply = json.dumps({"choices": [choice], "usage": usage})
        self.send_response(200)
        self.send_header("Content-Type", "text/event-stream" if streams else "application/json")
        self.end_headers()
        self.wfile.write((f"data: {reply}\n\ndata: [DONE]\n\n" if streams else reply).encode())

    def log_message(self, *_):
        pass


def run(folder, *arguments, input="", status=0, program=SAYSO):
    """What the program printed. It has no terminal to ask on."""
    done = subprocess.run(
        [*program, *arguments],
        cwd=folder,
        input=input,
        capture_output=True,
        text=True,
        timeout=90,
        start_new_session=True,
    )
    assert done.returncode == status, done.stdout + done.stderr
    return done.stdout


def json_lines(text):
    return [json.loads(line) for line in text.splitlines()]


@contextmanager
def served(folder, *flags):
    """Run `sayso serve`, and give its URL."""
    command = [*SAYSO, "serve", "--port", "0", *flags]
    with subprocess.Popen(
        command, cwd=folder, stdout=subprocess.DEVNULL, stderr=subprocess.PIPE, text=True
    ) as server:
        try:
            urls = (re.search(r"http://[\d.]+:\d+", line) for line in server.stderr)
            yield next(filter(None, urls))[0]
        finally:
            server.terminate()
